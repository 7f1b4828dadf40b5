"""The client, for programs that block."""

import contextlib
import logging
import math
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Generic, Self, TypedDict, TypeVar, Unpack, overload

from ._base_job import read_member
from ._decode import decode
from ._encode import encode, join_array, join_object, seconds
from ._errors import Duration, PayloadError, Problem, TaskFailed, WaitTimeout
from ._http import Reply, Transport, key_header, split
from ._line import Json
from ._models import Member, Step, Submitted, Task
from ._program import In, Out, Program, SubmitFanOutOptions, SubmitOptions, format_time, request_fields
from ._schedules import Schedules

T = TypeVar("T")

TaskRef = str | Task | Submitted[Any]
"""A task's id, or something that has one."""

log = logging.getLogger("errand")

_MAX_BATCH_ITEMS = 500
_MAX_POLL = 20.0
_MIN_POLL = 0.25  # keeps a wait from spinning while the service stops, when it answers at once


class Submission(Generic[Out]):
    """One item of a batch. It takes the arguments of Client.submit."""

    def __init__(self, program: Program[In, Out], data: In, **options: Unpack[SubmitOptions]) -> None:
        self.program: Program[Any, Out] = program
        self.data: object = data
        self.options = options


class TaskFilter(TypedDict, total=False):
    """What a list of tasks is narrowed by."""

    state: str
    queue: str
    program: str
    """An id, or id@version."""
    correlation_key: str
    parent_id: str
    schedule: str
    since: datetime
    until: datetime


def _path_of(task: TaskRef) -> str:
    task_id = task if isinstance(task, str) else task.task_id
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", task_id):  # Other text could name another route.
        raise Problem(404, "not_found", f"there is no task {task_id!r:.80}: a task's id is a UUID in lower case")
    return f"/v1/tasks/{task_id}"


def _why_unfinished(task: Task) -> str:
    match task.wait_reason:
        case "worker":
            return f'no worker has claimed it from the queue "{task.queue}"; is one serving that queue?'
        case "unknown_program":
            return f'the workers of the queue "{task.queue}" have no handler for {task.program}'
        case None:
            return f"it is {task.state}"
    latest = f"; its latest attempt failed: {task.error.message}" if task.error else ""
    return f"it is {task.state} ({' '.join([task.wait_reason, *task.waiting_for])}){latest}"


class Client:
    """Submits and operates the tasks of one tenant and namespace. Threads may share it.

    The arguments default to ERRAND_URL, ERRAND_TOKEN, ERRAND_TENANT_ID and ERRAND_NAMESPACE, and then to the scope
    "default" of a local `errand dev`. A request that fails for a passing reason is repeated for about 15 seconds.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, tenant_id: str | None = None, namespace: str | None = None
    ) -> None:
        self._transport = Transport(url, token)
        self._scope = {
            "tenant_id": os.environ.get("ERRAND_TENANT_ID") or "default" if tenant_id is None else tenant_id,
            "namespace": os.environ.get("ERRAND_NAMESPACE") or "default" if namespace is None else namespace,
        }
        self._has_warned = False
        self.schedules = Schedules(self._transport, self._scope)

    def close(self) -> None:
        """Closes the connections that are kept alive."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(
        self, program: Program[In, Out], data: In, *, traceparent: str | None = None, **options: Unpack[SubmitOptions]
    ) -> Submitted[Out]:
        """Submits a task. An equal submission, or one with the same idempotency key, gets the same task.

        traceparent is a W3C trace context, which handlers get as the label errand.traceparent.
        """
        body, beside = self._submission(program, data, options)
        headers = key_header(beside.pop("idempotency_key", None)) | {"Prefer": "return=minimal"}
        if traceparent:
            headers["traceparent"] = traceparent
        return self._submitted(self._transport.request("POST", "/v1/tasks", body, query=beside, headers=headers), program)

    def _submission(self, program: Program[Any, Any], data: object, options: SubmitOptions) -> tuple[bytes, Json]:
        """Returns a submission as JSON, and the options that travel beside it."""
        fields = {"queue": "default", **self._scope, **request_fields(program, options, SubmitOptions)}
        beside: Json = {name: fields.pop(name) for name in ("idempotency_key", "run_at", "priority") if name in fields}
        return join_object(fields, data=encode(data, f"the data for {program}")), beside

    def submit_batch(self, submissions: Iterable[Submission[Out]]) -> list[Submitted[Out] | Problem]:
        """Submits any number of tasks, 500 a request. A refused one has a Problem in its place, and does not affect the others."""
        submissions = list(submissions)
        results: dict[int, Submitted[Out] | Problem] = {}
        items: dict[int, bytes] = {}
        for index, submission in enumerate(submissions):
            try:
                body, beside = self._submission(submission.program, submission.data, submission.options)
                items[index] = join_object(beside, task=body)
            except PayloadError as error:
                results[index] = Problem(400, "invalid_input", str(error), f"/items/{index}")
        indexes = iter(items)
        for batch in split(items.values(), _MAX_BATCH_ITEMS):
            for answer, index in zip(self._send_batch(batch), indexes, strict=False):
                if problem := answer.get("problem"):
                    pointer = f"/items/{index}" + re.sub(r"^/items/\d+", "", problem.get("pointer", ""))
                    results[index] = Problem(answer["status"], problem["code"], problem["detail"], pointer)
                else:
                    results[index] = self._submitted(Reply(answer["status"], answer["task"]), submissions[index].program)
        return [results[index] for index in range(len(submissions))]

    def _send_batch(self, batch: list[bytes]) -> list[Json]:
        try:
            status, reply = self._transport.request("POST", "/v1/tasks/batch", join_object({}, items=join_array(batch)))
        except Problem as problem:
            if problem.code == "too_large" and len(batch) == 1:
                return [{"status": problem.status, "problem": vars(problem)}]
            raise
        answers: list[Json] = reply.get("items", [])
        if len(answers) != len(batch):
            raise self._transport.unexpected(status, reply)
        return answers

    def fan_out(self, program: Program[In, Any], items: Iterable[In], **options: Unpack[SubmitFanOutOptions]) -> Submitted[None]:
        """Submits a task that runs program on each of up to 100,000 items. Read the results with members."""
        fields = {"queue": "default", **self._scope, **request_fields(program, options, SubmitFanOutOptions)}
        headers, query = key_header(fields.pop("idempotency_key", None)), {"priority": fields.pop("priority", None)}
        body = self._transport.fan_out(fields, [encode(item, f"item {index}") for index, item in enumerate(items)])
        reply = self._transport.request("POST", "/v1/fanouts", body, query=query, headers=headers)
        return self._submitted(reply, Program(program.id, program.version))

    def run(self, program: Program[In, Out], data: In, *, timeout: Duration | None = None, **options: Unpack[SubmitOptions]) -> Out:
        """Submits a task and returns its result."""
        return self.result(self.submit(program, data, **options), timeout=timeout)

    def get(self, task: TaskRef) -> Task:
        """Returns a task as it is now, with its payloads."""
        return self._task(self._transport.request("GET", _path_of(task)))

    def find(self, idempotency_key: str) -> Task | None:
        """Returns the task that was submitted with this key, without its payloads, or None."""
        found = self._transport.items("/v1/tasks", {**self._scope, "idempotency_key": idempotency_key})
        return next((self._task(Reply(200, fields)) for fields in found), None)

    def tasks(self, **filters: Unpack[TaskFilter]) -> Iterator[Task]:
        """Yields the scope's tasks, newest first and without their payloads."""
        query = {name: format_time(value) if isinstance(value, datetime) else value for name, value in filters.items()}
        return (self._task(Reply(200, fields)) for fields in self._transport.items("/v1/tasks", {**self._scope, **query}))

    def wait(self, task: TaskRef, *, timeout: Duration | None = None) -> Task:
        """Returns a task once it has ended, in whatever state. After timeout it raises WaitTimeout, which says why the task has not."""
        give_up_at = self._deadline(timeout)
        while not (current := self._poll(task, give_up_at)).ended:
            pass
        return current

    def watch(self, task: TaskRef, *, timeout: Duration | None = None) -> Iterator[Task]:
        """Yields a task whenever it has new progress, and once more when it has ended."""
        give_up_at, seen = self._deadline(timeout), 0
        while not (current := self._poll(task, give_up_at, seen)).ended:
            if current.progress_sequence != seen:
                seen = current.progress_sequence
                yield current
        yield current

    @staticmethod
    def _deadline(timeout: Duration | None) -> float:
        return math.inf if timeout is None else time.monotonic() + seconds(timeout)

    def _poll(self, task: TaskRef, give_up_at: float, after_progress: int | None = None, longest: float = _MAX_POLL) -> Task:
        """Holds one request open until the task ends or has new progress."""
        asked_at = time.monotonic()
        wait = max(min(longest, give_up_at - asked_at), 0)
        query = {"wait": f"{math.ceil(wait * 1000)}ms", "after_progress": after_progress}
        current = self._task(self._transport.request("GET", _path_of(task), query=query))
        if current.ended or after_progress not in (None, current.progress_sequence):
            return current
        if time.monotonic() >= give_up_at:
            raise WaitTimeout(f"task {current.task_id} has not ended: {_why_unfinished(current)}")
        if current.wait_reason in ("worker", "unknown_program") and not current.attempt and not self._has_warned:
            self._has_warned = True
            log.warning("still waiting for task %s: %s", current.task_id, _why_unfinished(current))
        time.sleep(max(min(wait, _MIN_POLL) - (time.monotonic() - asked_at), 0))
        return current

    @overload
    def result(self, task: Submitted[Out], *, timeout: Duration | None = None) -> Out: ...
    @overload
    def result(self, task: TaskRef, *, returns: type[T], timeout: Duration | None = None) -> T: ...
    @overload
    def result(self, task: str | Task, *, timeout: Duration | None = None) -> Any: ...
    def result(self, task: TaskRef, *, returns: object = None, timeout: Duration | None = None) -> Any:
        """Waits for a task and returns its result, as returns or as its program's type. It raises TaskFailed if there is none."""
        return self._result_of(self.wait(task, timeout=timeout), task, returns)

    @staticmethod
    def _result_of(ended: Task, task: TaskRef, returns: object) -> Any:
        if ended.state != "succeeded" or "result" in ended.missing_payloads:
            raise TaskFailed(ended)
        shape = returns or (task.program.returns if isinstance(task, Submitted) else Any)
        return decode(ended.result, shape, f"the result of task {ended.task_id} ({ended.program})")

    def signal(self, task: TaskRef, name: str, data: object = None, *, idempotency_key: str | None = None) -> None:
        """Sends a signal to a task. It may come before the task waits for it."""
        body = join_object({"name": name}, data=encode(data, f'the data of the signal "{name}"'))
        # With a key, a request that is repeated after a lost reply does not send a second signal.
        headers = key_header(str(uuid.uuid4()) if idempotency_key is None else idempotency_key)
        self._transport.request("POST", _path_of(task) + "/signals", body, headers=headers)

    def cancel(self, task: TaskRef) -> Task:
        """Ends a task at once. One that has ended is returned unchanged."""
        return self._task(self._transport.request("POST", _path_of(task) + "/cancel"))

    def retry(self, task: TaskRef, *, fresh: bool = False, from_step: str | None = None, versions: Mapping[str, str] | None = None) -> Task:
        """Starts a new run of a task that failed or was cancelled.

        It keeps the checkpoint and the steps, unless fresh or from_step says otherwise. versions maps program ids to versions.
        """
        run_id = (task if isinstance(task, Task) else self.get(task)).run_id
        fields = {"run_id": run_id, "fresh": fresh, "from_step": from_step, "versions": versions}
        body = encode({name: value for name, value in fields.items() if value})
        return self._task(self._transport.request("POST", _path_of(task) + "/retry", body))

    def undo(self, task: TaskRef) -> Task:
        """Runs the undos that a failed task holds."""
        return self._task(self._transport.request("POST", _path_of(task) + "/undo"))

    def steps(self, task: TaskRef) -> Iterator[Step]:
        """Yields the steps of a task's current run, oldest first."""
        return (decode(fields, Step, "the service's reply") for fields in self._transport.items(_path_of(task) + "/steps", {"limit": 1000}))

    def members(
        self, task: TaskRef, *, state: str | None = None, step: str | None = None, returns: type[Out] | None = None
    ) -> Iterator[Member[Out]]:
        """Yields the members of a task's latest fan-out, or of the one with that step name, in order."""
        found = self._transport.items(_path_of(task) + "/members", {"limit": 1000, "state": state, "step": step})
        return (read_member(fields, returns or Any) for fields in found)

    def _task(self, reply: Reply) -> Task:
        with contextlib.suppress(PayloadError):
            task: Task = decode(reply.body, Task, "the service's reply")
            return task
        raise self._transport.unexpected(*reply)

    def _submitted(self, reply: Reply, program: Program[Any, Out]) -> Submitted[Out]:
        return Submitted(self._task(reply), reply.status == 201, program)
