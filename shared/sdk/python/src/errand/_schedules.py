"""The schedules of a client's scope."""

import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar, Unpack

from ._decode import decode
from ._encode import encode, join_object, milliseconds
from ._errors import Duration, Problem
from ._http import Transport, key_header
from ._line import Json
from ._models import ProgramName, Task
from ._program import AttemptOptions, Program, format_time, request_fields

In = TypeVar("In")


class ScheduleOptions(AttemptOptions, total=False):
    """When a schedule ticks, and the options of its tasks. It needs either cron or every."""

    cron: str
    time_zone: str
    """An IANA zone, for cron. Default UTC."""
    every: Duration
    overlap: Literal["skip", "allow", "queue"]
    catch_up: Duration
    """How old a tick may be and still run after an outage. Default one hour."""
    jitter: Duration
    correlation_key: str


@dataclass(frozen=True, kw_only=True)
class ScheduledTask:
    """What each tick starts. A list of schedules leaves out the data."""

    queue: str
    program: ProgramName
    data: Any = None


@dataclass(frozen=True, kw_only=True)
class Tick:
    """One nominal time of a schedule, with the task that it started."""

    scheduled_for: datetime
    task_id: str
    state: str | None = None


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A schedule at one moment."""

    name: str
    task: ScheduledTask
    cron: str | None = None
    time_zone: str | None = None
    every_ms: int | None = None
    overlap: str = "skip"
    paused: bool = False
    next: list[datetime] = field(default_factory=list)
    latest: list[Tick] = field(default_factory=list)
    skipped: int = 0
    missed: int = 0


class Schedules:
    """What Client.schedules is."""

    def __init__(self, transport: Transport, scope: Mapping[str, str]) -> None:
        self._transport, self._scope = transport, scope

    def put(self, name: str, program: Program[In, Any], data: In, **options: Unpack[ScheduleOptions]) -> Schedule:
        """Creates or replaces a schedule. A paused one stays paused."""
        task = {"queue": "default", **request_fields(program, options, ScheduleOptions)}
        timing: Json = {option: task.pop(option) for option in ("cron", "time_zone", "overlap") if option in task}
        timing |= {f"{option}_ms": milliseconds(task.pop(option)) for option in ("every", "catch_up", "jitter") if option in task}
        return _schedule(
            self._request("PUT", name, "", join_object(timing, task=join_object(task, data=encode(data, f"the data for {program}"))))
        )

    def get(self, name: str) -> Schedule:
        """Returns a schedule with its next times and its latest tasks."""
        return _schedule(self._request("GET", name))

    def list(self) -> Iterator[Schedule]:
        """Yields the scope's schedules."""
        return map(_schedule, self._transport.items("/v1/schedules", self._scope))

    def delete(self, name: str) -> None:
        """Deletes a schedule. Tasks that it has started go on."""
        self._request("DELETE", name)

    def pause(self, name: str) -> Schedule:
        """Stops a schedule's ticks."""
        return _schedule(self._request("POST", name, "/pause"))

    def resume(self, name: str) -> Schedule:
        """Ends a pause."""
        return _schedule(self._request("POST", name, "/resume"))

    def run(self, name: str, *, idempotency_key: str | None = None) -> Task:
        """Starts the schedule's task now."""
        started = self._request("POST", name, "/run", headers=key_header(str(uuid.uuid4()) if idempotency_key is None else idempotency_key))
        task: Task = decode(started, Task, "the service's reply")
        return task

    def backfill(self, name: str, start: datetime, end: datetime) -> int:
        """Starts the tasks of up to 1,000 ticks from start to end inclusive, and returns how many had none before."""
        started: int = self._request("POST", name, "/backfill", encode({"from": format_time(start), "to": format_time(end)}))["started"]
        return started

    def _request(self, method: str, name: str, action: str = "", body: bytes | None = None, headers: dict[str, str] | None = None) -> Json:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,128}", name) or name in (".", ".."):  # Other text could name another route.
            raise Problem(400, "invalid_input", f"a schedule's name is 1 to 128 letters, digits, '.', '_' and '-', not {name!r:.200}")
        return self._transport.request(method, f"/v1/schedules/{name}{action}", body, query=self._scope, headers=headers).body


def _schedule(fields: Json) -> Schedule:
    schedule: Schedule = decode(fields, Schedule, "the service's reply")
    return schedule
