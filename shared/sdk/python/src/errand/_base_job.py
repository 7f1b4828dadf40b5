"""What Job and AsyncJob have in common."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar

from ._attempt import Attempt, Entry
from ._decode import annotations_of, decode
from ._encode import encode, join_object, milliseconds
from ._errors import Duration, PayloadError
from ._line import Json
from ._models import Member, ProgramName, Reversed
from ._program import CallOptions, FanOutOptions, Program, request_fields

In = TypeVar("In", covariant=True)
T = TypeVar("T")

_MAX_PROGRESS_MESSAGE_BYTES = 256


def result_type(function: Callable[..., object], returns: object) -> object:
    """Returns the type that a step's result is read as: the one asked for, or else the function's return annotation."""
    if returns is not None:
        return returns
    return annotations_of(function).get("return", Any) if inspect.isfunction(function) or inspect.ismethod(function) else Any


def read_member(fields: Json, returns: object) -> Member[Any]:
    """Returns a member of a fan-out, with its result as the type returns."""
    member: Member[Any] = decode(fields, Member, "the service's reply")
    if member.state != "succeeded" or "result" in member.missing_payloads:
        return member
    return replace(member, result=decode(member.result, returns, f"the result of member {member.index}"))


def _ready(entry: bytes) -> Entry:
    return lambda: entry


class BaseJob(Generic[In]):
    """One attempt of a task or of a member, as its handler sees it."""

    def __init__(self, attempt: Attempt, data: In) -> None:
        claim, frame = attempt.claim, attempt.claim["dispatch"]
        self._attempt = attempt
        self.data = data
        self.effect_key: str = claim["effect_key"]
        """The idempotency key to pass to other systems. It stays the same across attempts, waits and a plain retry."""
        self.task_id: str = frame["workflow_id"]
        """The task's id or, for a member, the id of the task that fanned out."""
        self.run_id: str = frame["run_id"]
        self.attempt: int = frame["attempt"]
        """Counts from 1. A snooze or a wait spends none."""
        self.labels: Mapping[str, str] = frame["labels"]
        """errand.tenant_id, errand.namespace, errand.traceparent and the rest."""
        self.reverses: Reversed | None = decode(claim["reverses"], Reversed, "the claim") if "reverses" in claim else None
        """In an undo, the step that it takes back."""

    @property
    def program(self) -> ProgramName:
        """The program that the task runs."""
        return ProgramName(self._attempt.claim["dispatch"]["activity_type"], self.labels["errand.program_version"])

    @property
    def stop_reason(self) -> str | None:
        """Why the handler should stop, such as a cancel or a graceful stop. It is None while the handler may go on."""
        return self._attempt.stop_reason

    def raise_if_stopped(self) -> None:
        """Leaves the handler if it should stop. Call it now and then in a long loop."""
        self._attempt.raise_if_stopped()

    def load_checkpoint(self, default: T, *, returns: type[T] | None = None) -> T:
        """Returns the latest checkpoint, or default if none was saved. It is read as returns, or else as default's type."""
        if "checkpoint" not in self._attempt.claim:
            return default
        checkpoint: T = decode(self._attempt.claim["checkpoint"], returns or (Any if default is None else type(default)), "the checkpoint")
        return checkpoint

    def progress(self, done: int, total: int | None = None, message: str = "") -> None:
        """Says how far the work has come. It returns at once, and the task shows the change within a second."""
        if any(type(count) is not int or not 0 <= count < 2**63 for count in (done, total or 0)):
            raise PayloadError(f"progress is counted in integers from 0, not {done!r} of {total!r}")
        text = message.encode(errors="replace")[:_MAX_PROGRESS_MESSAGE_BYTES].decode(errors="ignore")
        progress: Json = {"done": done, **({"total": total} if total else {}), **({"message": text} if text else {})}
        if progress != self._attempt.progress:
            self._attempt.progress = progress
            self._attempt.line.report_progress(progress)

    def _save_checkpoint(self, value: object) -> None:
        checkpoint = encode(value, "the checkpoint")
        with self._attempt.calling("saving a checkpoint"):
            self._attempt.line.beat(checkpoint=checkpoint)
        self._attempt.claim["checkpoint"] = json.loads(checkpoint)
        self._attempt.raise_if_stopped()

    def _start_sleep(self, name: str, duration: Duration) -> None:
        self._attempt.start(name, "sleep", lambda: _ready(encode({"name": name, "sleep_ms": milliseconds(duration)})))

    def _start_wait_for(self, name: str, signal: str | None, timeout: Duration | None) -> None:
        def build() -> Entry:
            limit = {} if timeout is None else {"timeout_ms": milliseconds(timeout)}
            return _ready(encode({"name": name, "signal": signal or name, **limit}))

        self._attempt.start(name, "signal", build)

    def _start_task(self, name: str, kind: str, program: Program[Any, Any], data: object, options: CallOptions, **more: object) -> None:
        """Starts a step of the kind call, detached or undo. more holds fields of its entry."""

        def build() -> Entry:
            fields = request_fields(program, options, CallOptions) | ({"detached": True} if kind == "detached" else {})
            call = join_object(fields, data=encode(data, "its data"))
            return _ready(join_object({"name": name, **more}, **{"undo" if kind == "undo" else "call": call}))

        self._attempt.start(name, kind, build)

    def _start_undo(self, name: str, program: Program[Any, Any], data: object, reverses: str | None, options: CallOptions) -> None:
        self._start_task(name, "undo", program, data, options, **({"reverses": reverses} if reverses else {}))

    def _start_fan_out(self, name: str, program: Program[Any, Any], items: Iterable[object], options: FanOutOptions) -> None:
        def build() -> Entry:
            fields = request_fields(program, options, FanOutOptions)
            encoded = [encode(item, f"item {index}") for index, item in enumerate(items)]
            return lambda: join_object({"name": name}, fan_out=self._attempt.line.fan_out(fields, encoded))

        self._attempt.start(name, "fan_out", build)

    def _start_first(self, name: str, among: list[str]) -> None:
        self._attempt.start(name, "any", lambda: _ready(encode({"name": name, "any": among})))

    def _winner(self, name: str, winner: str, steps: Mapping[str, T]) -> T:
        if winner not in steps:
            self._attempt.mistake(f'the step "{name}" was won by "{winner}", which is no longer among its steps')
        return steps[winner]

    def _start_withdraw(self, name: str, target: str) -> None:
        self._attempt.start(name, "withdraw", lambda: _ready(encode({"name": name, "withdraw": target})))

    def _members(self, step: str, returns: object) -> Iterator[Member[Any]]:
        members = self._attempt.line.members(step)
        while True:
            with self._attempt.calling(f'reading the members of the step "{step}"'):
                fields = next(members, None)
            if fields is None:
                return
            yield read_member(fields, returns or Any)
