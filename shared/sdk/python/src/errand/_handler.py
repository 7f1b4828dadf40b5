"""A function that serves a program."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from typing import Any, get_args, get_origin

from ._async_job import AsyncJob
from ._attempt import Attempt
from ._decode import annotations_of, decode
from ._encode import encode, milliseconds, seconds
from ._errors import Duration
from ._http import backoff
from ._job import Job
from ._outcome import Outcome, outcome_of, where_raised
from ._program import Gives, Program, Takes

log = logging.getLogger("errand")

Backoff = tuple[Duration, Duration]
"""The first delay between attempts, and the longest."""


class Handler(Program[Takes, Gives]):
    """What Worker.handle makes of a function. It is also the Program to submit or call, with the function's types."""

    def __init__(self, id: str, version: str, function: Callable[..., Any], queue: str | None, backoff: Backoff | None) -> None:
        super().__init__(id, version, queue=queue)
        self.function, self.__doc__ = function, function.__doc__
        self.is_async = inspect.iscoroutinefunction(function)
        self._backoff = backoff and (seconds(backoff[0]), seconds(backoff[1]))
        if self._backoff and not 0 < self._backoff[0] <= self._backoff[1] <= 86_400:
            raise ValueError(f"the backoff of {self} needs 0 < first <= longest <= a day")
        signature = inspect.signature(function)
        try:
            parameter = next(iter(signature.bind(None).arguments))
        except TypeError:
            raise TypeError(f"the handler of {self} must take one argument, the job") from None
        annotations = annotations_of(function) if inspect.isroutine(function) else {}
        job, expected = annotations.get(parameter, Any), AsyncJob if self.is_async else Job
        if job is not Any and (get_origin(job) or job) is not expected:
            kind = "async" if self.is_async else "plain"
            raise TypeError(f"the handler of {self} is {kind}, so its argument is an errand.{expected.__name__}[...], not {job}")
        self._takes: object = next(iter(get_args(job)), Any)
        self.returns = annotations.get("return", Any)

    def attempt(self, attempt: Attempt, loop: asyncio.AbstractEventLoop | None) -> Outcome:
        """Runs the function for one attempt, on loop if it is async, and returns the outcome to record."""
        try:
            data = decode(attempt.claim["data"], self._takes, f"the data for {self}")
            attempt.load_remaining_steps()
            outcome = Outcome("succeeded", result=encode(self._call(attempt, data, loop), "the result"))
        except BaseException as error:
            outcome = outcome_of(error)
            if outcome.retryable and isinstance(error, Exception):
                # The message may quote a payload, so only the task shows it.
                log.warning("%s raised %s%s", self, type(error).__name__, where_raised(error))
        outcome = attempt.finish(outcome)
        if self._backoff and outcome.retryable:
            outcome.fields.setdefault("retry_after_ms", milliseconds(backoff(attempt.claim["dispatch"]["attempt"], *self._backoff)))
        return outcome

    def _call(self, attempt: Attempt, data: object, loop: asyncio.AbstractEventLoop | None) -> object:
        if not self.is_async or loop is None:
            return self.function(Job(attempt, data))
        result, error = asyncio.run_coroutine_threadsafe(AsyncJob(attempt, data)._run(self.function), loop).result()
        if error:
            raise error
        return result
