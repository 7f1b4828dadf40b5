"""The exceptions that the package raises, and those with which a handler chooses its outcome."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._models import Task

Duration = timedelta | float
"""A timedelta, or a number of seconds."""

# Why an attempt is told to stop.
STOPPING = "the worker is stopping"
LEASE_LOST = "the task was cancelled, or its lease was lost"
TIMED_OUT = "the attempt ran past its timeout"
UNREACHABLE = "the service could not be reached for a whole heartbeat window"


class ErrandError(Exception):
    """The base of the errors that this package raises."""


class Unreachable(ErrandError):
    """A request got no reply."""


class UnexpectedReply(ErrandError):
    """Something other than Errand answered, such as a gateway or another service at a wrong URL."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Problem(ErrandError):
    """The service refused a request. Match on `code`; `pointer` is the JSON pointer of bad input."""

    def __init__(self, status: int, code: str, detail: str, pointer: str = "") -> None:
        super().__init__(status, code, detail, pointer)
        self.status, self.code, self.detail, self.pointer = status, code, detail, pointer

    def __str__(self) -> str:
        place = f" at {self.pointer}" if self.pointer else ""
        hint = " (the token comes from token= or ERRAND_TOKEN)" if self.code == "unauthenticated" else ""
        return f"{self.code}{place}: {self.detail}{hint}"


class PayloadError(ErrandError):
    """A value cannot be written as JSON, or JSON does not fit the type that was asked for. It fails a task without a retry."""


class TaskFailed(ErrandError):
    """A task whose result was asked for failed, was cancelled, or has lost its stored result."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.task = task
        self.code, self.message = (task.error.code, task.error.message) if task.error else (task.state, "no reason was recorded")

    def __str__(self) -> str:
        return f"task {self.task.task_id} ({self.task.program}) has no result: {self.code}: {self.message}"


class WaitTimeout(ErrandError, TimeoutError):
    """A client stopped waiting for a task. The task goes on."""


class StepError(ErrandError):
    """A step has failed for good. Every replay raises it again, and if it escapes the task fails without a retry."""

    def __init__(self, step: str, code: str, message: str) -> None:
        super().__init__(step, code, message)
        self.step, self.code, self.message = step, code, message

    def __str__(self) -> str:
        return f'the step "{self.step}" failed: {self.message}'


class TimedOut(StepError):
    """No signal came in time, or a child's last attempt ran past its timeout."""


class Withdrawn(StepError):
    """Another step ended this one: it lost a `first`, or was withdrawn."""


class Permanent(Exception):
    """Raise it for an error that another attempt would not fix. The task fails at once, and an operator can still retry it."""


class Final(Permanent):
    """Raise it to give the work up for good. The task's undos run, and an operator can only start it afresh."""


class RetryAfter(Exception):
    """Raise it to fail the attempt and choose the delay before the next one, up to a day."""

    def __init__(self, message: str, delay: Duration) -> None:
        super().__init__(message)
        self.delay = delay


class Snooze(BaseException):
    """Raise it to run again after `delay` without spending an attempt.

    With `hold_limit`, nothing else starts for this task's key of that limit until the delay is over.
    """

    def __init__(self, delay: Duration, *, hold_limit: str | None = None) -> None:
        super().__init__(delay)
        self.delay, self.hold_limit = delay, hold_limit


class Continue(BaseException):
    """Raise it to start the task again as new: the same id, with new data and no steps or checkpoint."""

    def __init__(self, data: object) -> None:
        super().__init__()
        self.data = data


class Interrupt(BaseException):
    """Unwinds a handler whose attempt is over, for example because the task now waits.

    `except Exception` does not catch it. Catching it anyway does not change the attempt's outcome.
    """
