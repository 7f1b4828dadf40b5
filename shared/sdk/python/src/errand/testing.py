"""Runs a handler in a unit test, with no service. Sleeps, timeouts and retry delays take no time."""

import asyncio
import contextlib
import json
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar

from ._attempt import Attempt
from ._decode import decode
from ._encode import encode
from ._handler import Handler
from ._line import Json
from ._memory_steps import MemorySteps
from ._models import Progress, Step
from ._worker import Worker

__all__ = ["Run", "StartedTask", "run"]

In = TypeVar("In")
Out = TypeVar("Out")

_MAX_CLAIMS = 10_000


@dataclass(frozen=True)
class StartedTask:
    """A child, a detached task or an undo, as the handler asked for it. program is id@version."""

    step: str
    program: str
    data: Any


@dataclass(frozen=True, kw_only=True)
class Run(Generic[Out]):
    """What became of a task."""

    state: str
    """succeeded, failed, continued, or waiting if the task needs a signal that it was not given."""
    result: Out | None
    error: str | None
    continued_with: Any
    attempts: int
    """How many attempts were spent. Waits and snoozes spend none."""
    elapsed: timedelta
    """How long the sleeps, timeouts, snoozes and retry delays would have taken."""
    steps: dict[str, Step]
    started: list[StartedTask]
    """The children and detached tasks, in order."""
    undos: list[StartedTask]
    """The undos that would run after a Final, or be held after another failure, in their order."""
    checkpoint: Any
    progress: Progress | None


def run(
    handler: Handler[In, Out],
    data: In,
    *,
    signals: Mapping[str, Sequence[object]] | None = None,
    steps: Mapping[str, object] | None = None,
    children: Mapping[str, object] | None = None,
    worker: Worker | None = None,
    max_attempts: int = 3,
) -> Run[Out]:
    """Runs a task to its end. The handler is called again after each wait, as it would be by a worker.

    signals holds, for each name, the data of the signals that have been sent. steps and children stand in, by step name, for
    a step's function and for a child: give a result, or an exception to fail it, or for a fan-out a list of those. Any other
    child or member is run by its handler in worker. Detached tasks and undos are listed, and not run.
    """

    def run_task(step: str, call: Json, index: int | None) -> Json:
        stand_ins: Mapping[str, Any] = children or {}
        if step in stand_ins:
            stand_in = stand_ins[step] if index is None else stand_ins[step][index]
            error, result = (str(stand_in), None) if isinstance(stand_in, Exception) else (None, stand_in)
        else:
            child_handler = worker.handlers.get((call["program"]["id"], call["program"]["version"])) if worker else None
            if child_handler is None:
                raise LookupError(f'nothing runs {_started(step, call).program} for the step "{step}"; pass children= or worker=')
            budget = call.get("retry_policy", {}).get("max_attempts", 3)
            child = run(child_handler, call["data"], children=children, worker=worker, max_attempts=budget)
            if child.state not in ("succeeded", "failed"):
                raise LookupError(f'the child of the step "{step}" is {child.state}; give its result in children=')
            error, result = child.error, child.result
        return {"result": _through_json(result)} if error is None else {"error": {"code": "failed", "message": error}}

    line = MemorySteps({name: _through_json(list(sent)) for name, sent in (signals or {}).items()}, run_task)
    for name, stand_in in (steps or {}).items():
        line.add(
            {"name": name, "error": str(stand_in)} if isinstance(stand_in, Exception) else {"name": name, "result": _through_json(stand_in)}
        )
    with _event_loop(handler) as loop:
        outcome, attempts = _run_to_end(handler, _through_json(data), line, max_attempts, loop)
    state = "waiting" if outcome["kind"] == "suspended" else outcome["kind"]
    return Run(
        state=state,
        result=decode(outcome["result"], handler.returns, f"the result of {handler}") if state == "succeeded" else None,
        error=outcome.get("error"),
        continued_with=outcome.get("data"),
        attempts=attempts,
        elapsed=timedelta(milliseconds=line.now_ms),
        steps=decode(line.steps, dict[str, Step], "the steps"),
        started=[_started(name, entry["call"]) for name, entry in line.entries.items() if "call" in entry],
        undos=[_started(name, line.entries[name]["undo"]) for name in reversed(line.undos) if state == "failed"],
        checkpoint=line.kept.get("checkpoint"),
        progress=decode(line.kept.get("progress"), Progress | None, "the progress"),
    )


def _run_to_end(
    handler: Handler[Any, Any], data: object, line: MemorySteps, budget: int, loop: asyncio.AbstractEventLoop | None
) -> tuple[Json, int]:
    """Returns the last outcome, and the attempts that were spent."""
    key, attempt, attempts = str(uuid.uuid4()), 1, 1
    labels = {"errand.program_version": handler.version, "errand.tenant_id": "default", "errand.namespace": "default"}
    for _ in range(_MAX_CLAIMS):
        frame = {"activity_type": handler.id, "workflow_id": key, "run_id": key, "attempt": attempt, "labels": labels}
        claim = {
            "dispatch": frame,
            "data": data,
            "max_attempts": budget,
            "effect_key": key,
            "steps_key": key,
            "steps": [*line.steps.values()],
        }
        known = len(line.steps)
        outcome = json.loads(handler.attempt(Attempt(_through_json(claim | line.kept), line), loop).encode())
        for entry in outcome.get("store", ()):
            line.add(entry)
        if len(line.steps) > known:
            attempt = 1  # Every new step renews the budget of attempts.
        match outcome:
            case {"kind": "suspended", "steps": names} if line.wait_for(names):
                pass
            case {"kind": "snoozed"}:
                line.now_ms += outcome["delay_ms"]
            case {"kind": "failed"} if outcome.get("retryable", True) and attempt < budget:
                line.now_ms += outcome.get("retry_after_ms", 5000)
                attempt, attempts = attempt + 1, attempts + 1
            case _:
                return outcome, attempts
    raise RuntimeError(f"{handler} has not ended after it was called {_MAX_CLAIMS} times")


@contextlib.contextmanager
def _event_loop(handler: Handler[Any, Any]) -> Iterator[asyncio.AbstractEventLoop | None]:
    """Gives an async handler a loop on another thread, so that plain and async tests can both call run."""
    if not handler.is_async:
        yield None
        return
    loop = asyncio.new_event_loop()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop):  # At its end it cancels the tasks that are left, and closes the loop.
            loop.run_forever()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


def _through_json(value: object) -> Any:
    return json.loads(encode(value, "a value of the test"))


def _started(step: str, call: Json) -> StartedTask:
    return StartedTask(step, "{id}@{version}".format_map(call["program"]), call["data"])
