"""The calls that an attempt makes under its lease."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from ._encode import join_array, join_object
from ._http import Transport

Json = dict[str, Any]


class Line(Protocol):
    """What an attempt needs from the service. Module errand.testing has one that needs no service."""

    def beat(self, **encoded: bytes) -> None:
        """Stores a checkpoint or progress, and returns once it is durable."""

    def report_progress(self, progress: Json) -> None:
        """Has progress sent within a second, and does not wait for that."""

    def store_steps(self, entries: list[bytes]) -> list[Json]:
        """Stores steps, and returns each as it is stored."""

    def more_steps(self, cursor: str) -> Iterator[Json]:
        """Yields the steps that did not fit the claim."""

    def members(self, step: str) -> Iterator[Json]:
        """Yields the members of a step's fan-out."""

    def fan_out(self, fields: Mapping[str, object], items: list[bytes]) -> bytes:
        """Returns a fan-out as JSON, and uploads its items if they are too large for that."""


class ProgressSink(Protocol):
    """Sends progress with the beats of a lease."""

    def progress(self, lease: str, progress: Json) -> None:
        """Notes the latest progress."""


class HttpLine:
    """The Line to a real service."""

    def __init__(self, transport: Transport, sink: ProgressSink, claim: Json) -> None:
        self._transport, self._sink = transport, sink
        self._lease: str = claim["lease"]
        self._task_id: str = claim["dispatch"]["workflow_id"]

    def beat(self, **encoded: bytes) -> None:
        self._transport.request("POST", "/v1/work/heartbeat", join_object({"lease": self._lease}, **encoded))

    def report_progress(self, progress: Json) -> None:
        self._sink.progress(self._lease, progress)

    def store_steps(self, entries: list[bytes]) -> list[Json]:
        body = join_object({"lease": self._lease}, steps=join_array(entries))
        # A step's work is done again if its result is not stored, so this waits out a short outage.
        stored: list[Json] = self._transport.request("POST", "/v1/work/steps", body, patience=60).body["steps"]
        return stored

    def more_steps(self, cursor: str) -> Iterator[Json]:
        return self._list("steps", cursor=cursor)

    def members(self, step: str) -> Iterator[Json]:
        return self._list("members", step=step)

    def fan_out(self, fields: Mapping[str, object], items: list[bytes]) -> bytes:
        return self._transport.fan_out(fields, items)

    def _list(self, noun: str, **query: str) -> Iterator[Json]:
        return self._transport.items(f"/v1/tasks/{self._task_id}/{noun}", {"limit": 1000, **query}, {"Errand-Lease": self._lease})
