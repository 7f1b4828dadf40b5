"""Programs, and the options with which their tasks are started."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar

from ._encode import milliseconds
from ._errors import Duration, PayloadError

# A type that the caller does not give is Any. Type checkers know typing_extensions though it is not installed.
if TYPE_CHECKING:
    from typing_extensions import TypeVar as TypeVarWithDefault

    In = TypeVarWithDefault("In", default=Any)
    Out = TypeVarWithDefault("Out", default=Any)
    Takes = TypeVarWithDefault("Takes", contravariant=True, default=Any)
    Gives = TypeVarWithDefault("Gives", covariant=True, default=Any)
else:
    In, Out, Takes, Gives = map(TypeVar, ("In", "Out", "Takes", "Gives"))

Priority = Literal["high", "normal", "low"]


class Program(Generic[Takes, Gives]):
    """Names the code that runs a task, in whatever language: `Program[Address, Label]("label", "1", returns=Label)`.

    `returns` is the type that results are read as; without it they are plain JSON values.
    `queue` is where its tasks go unless a call names another.
    """

    def __init__(self, id: str, version: str, *, returns: type[Gives] | None = None, queue: str | None = None) -> None:
        for part in id, version:
            if not isinstance(part, str) or not re.fullmatch(r"[a-z0-9._-]{1,128}", part) or part in (".", ".."):
                raise ValueError(f"a program's id and version are strings of 1 to 128 of a-z, 0-9, '.', '_' and '-', not {part!r}")
        self.id, self.version, self.queue = id, version, queue
        self.returns: object = Any if returns is None else returns

    def __repr__(self) -> str:
        return f"{self.id}@{self.version}"


class AttemptOptions(TypedDict, total=False):
    """Where and how often a task or a member runs."""

    queue: str
    max_attempts: int
    """Default 3."""
    retry_delay: Duration
    """Default 5 seconds."""
    attempt_timeout: Duration
    """From a minute to a day. Default 5 minutes."""


class CallOptions(AttemptOptions, total=False):
    """The options of a child, a detached task or an undo."""

    correlation_key: str
    run_at: datetime


class SubmitOptions(CallOptions, total=False):
    """The options of a submission."""

    idempotency_key: str
    """Replaces the content as the task's identity."""
    priority: Priority


class FanOutOptions(AttemptOptions, total=False):
    """The options of a fan-out. Those about attempts apply to each member."""

    max_concurrency: int
    mode: Literal["all", "all_settled", "race"]
    max_failures: int


class SubmitFanOutOptions(FanOutOptions, total=False):
    """The options of a task that is only a fan-out."""

    correlation_key: str
    idempotency_key: str
    priority: Priority


def format_time(moment: datetime) -> str:
    """Returns a time as the service takes it."""
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise PayloadError(f"a time must be a datetime with a time zone, such as datetime.now(UTC), not {moment!r}")
    return moment.isoformat()


def request_fields(program: Program[Any, Any], options: Mapping[str, Any], allowed: Callable[..., object]) -> dict[str, Any]:
    """Returns a program and options as the fields of a request. allowed is the TypedDict that lists the options."""
    if not isinstance(program, Program):
        raise TypeError(f'a program is a handler or an errand.Program("id", "version"), not {program!r}')
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(sorted(allowed.__annotations__))}")
    fields = {name: value for name, value in options.items() if value is not None}
    fields["program"] = {"id": program.id, "version": program.version}
    if program.queue:
        fields.setdefault("queue", program.queue)
    if "max_attempts" in fields or "retry_delay" in fields:
        fields["retry_policy"] = {
            "max_attempts": fields.pop("max_attempts", 3),
            "retry_delay_ms": milliseconds(fields.pop("retry_delay", 5)),
        }
    if "attempt_timeout" in fields:
        fields["attempt_timeout_ms"] = milliseconds(fields.pop("attempt_timeout"))
    if "run_at" in fields:
        fields["run_at"] = format_time(fields["run_at"])
    return fields
