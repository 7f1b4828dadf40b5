"""The outcomes that end an attempt, and which exception leads to which."""

import asyncio
import traceback
from pathlib import Path
from typing import Any

from ._encode import encode, join_object, milliseconds
from ._errors import Continue, Final, Interrupt, PayloadError, Permanent, RetryAfter, Snooze, StepError

_MAX_ERROR_CHARACTERS = 2048
_MAX_RETRY_DELAY_MS = 86_400_000
_FRAMES_IN_AN_ERROR = 5
_NOT_THE_USERS = (str(Path(__file__).parent / "_"), str(Path(asyncio.__file__).parent))


class Outcome:
    """How an attempt ended. `encoded` holds the fields whose values are JSON already."""

    def __init__(self, kind: str, fields: dict[str, Any] | None = None, **encoded: bytes) -> None:
        self.kind, self.fields, self.encoded = kind, fields or {}, encoded

    def encode(self) -> bytes:
        """Returns the outcome as the settle route takes it."""
        return join_object({"kind": self.kind, **self.fields}, **self.encoded)

    @property
    def retryable(self) -> bool:
        """Whether this is a failure that another attempt may follow."""
        return self.kind == "failed" and self.fields.get("retryable", True)

    @property
    def final(self) -> bool:
        """Whether the handler gave the work up for good."""
        return "final" in self.fields


def failure(message: str, **fields: object) -> Outcome:
    """Returns the outcome of a failed attempt."""
    return Outcome("failed", {"error": message[:_MAX_ERROR_CHARACTERS].encode(errors="backslashreplace").decode(), **fields})


def permanent_failure(message: str) -> Outcome:
    """Returns the outcome for an error that another attempt would only repeat."""
    return failure(message, retryable=False)


def outcome_of(error: BaseException) -> Outcome:
    """Returns the outcome that an exception from a handler or a step asks for."""
    try:
        match error:
            case BaseExceptionGroup():
                outcomes = [outcome_of(inner) for inner in error.exceptions]
                return max(outcomes, key=lambda outcome: (outcome.final, outcome.retryable))
            case Snooze():
                return Outcome(
                    "snoozed", {"delay_ms": milliseconds(error.delay)} | ({"hold_limit": error.hold_limit} if error.hold_limit else {})
                )
            case Continue():
                return Outcome("continued", data=encode(error.data, "the data to continue with"))
            case RetryAfter():
                return failure(str(error), retry_after_ms=min(milliseconds(error.delay), _MAX_RETRY_DELAY_MS))
            case Interrupt():
                return failure("the handler was interrupted")
            case Final():
                return failure(str(error), retryable=False, final=True)
            case Permanent() | StepError() | PayloadError():
                return permanent_failure(str(error))
    except PayloadError as fault:
        return permanent_failure(str(fault))
    return failure("".join(traceback.format_exception_only(error)).rstrip() + where_raised(error))


def where_raised(error: BaseException) -> str:
    """Returns the innermost frames of the user's code that an exception passed through, a line for each."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    lines = [
        f"\n  in {code.co_name} ({code.co_filename}:{line})" for code, line in frames if not code.co_filename.startswith(_NOT_THE_USERS)
    ]
    return "".join(reversed(lines[-_FRAMES_IN_AN_ERROR:]))
