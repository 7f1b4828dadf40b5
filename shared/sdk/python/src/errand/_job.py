"""The job that a plain handler gets."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar, Unpack

from ._attempt import Attempt
from ._base_job import BaseJob, result_type
from ._errors import Duration
from ._models import FanOutCounts, Member
from ._program import CallOptions, FanOutOptions, Out, Program

In = TypeVar("In", covariant=True)
Data = TypeVar("Data")
T = TypeVar("T")


def _wait_for_work(attempt: Attempt, names: list[str]) -> None:
    if names:
        attempt.refuse_inside_a_step(names[0])
    attempt.wait_for_work(names)


def _wait_for_all(attempt: Attempt, names: list[str]) -> None:
    """Returns if all these steps have ended, and otherwise suspends the task."""
    _wait_for_work(attempt, names)
    if pending := [name for name in names if not attempt.has_ended(name)]:
        attempt.check()
        attempt.suspend(pending)
        attempt.check()


class Started(Generic[T]):
    """A step that has been started, and may not have ended."""

    def __init__(self, attempt: Attempt, name: str, returns: object) -> None:
        self._attempt, self._returns = attempt, returns
        self.name = name

    def result(self) -> T:
        """Returns the step's result or raises its StepError. If the step has not ended, the task waits for it."""
        _wait_for_all(self._attempt, [self.name])
        value: T = self._attempt.value(self.name, self._returns)
        return value


class Job(BaseJob[In]):
    """One attempt of a task, as a plain handler sees it.

    The methods that take a name are steps. Each name may be used once, and a step that has an outcome returns it at once
    when the handler runs again. While the task waits, the handler is unwound by an Interrupt and holds no worker.
    """

    def save_checkpoint(self, value: object) -> None:
        """Stores up to 64 KiB for later attempts. Once that is durable, it leaves the handler if the handler should stop."""
        self._save_checkpoint(value)

    def step(self, name: str, function: Callable[[str], T], *, returns: type[T] | None = None) -> T:
        """Calls function with the step's effect key, unless an earlier attempt did, and returns the stored result.

        The result has passed through JSON. It is read as returns, or else as the function's return annotation.
        """
        started = Started[T](self._attempt, name, result_type(function, returns))
        if self._attempt.begin_work(name):
            self._work(name, function)
        return started.result()

    def start_step(self, name: str, function: Callable[[str], T], *, returns: type[T] | None = None) -> Started[T]:
        """Starts a step on a thread of its own, so that several run side by side."""
        started = Started[T](self._attempt, name, result_type(function, returns))
        if self._attempt.begin_work(name):
            threading.Thread(target=contextvars.copy_context().run, args=(self._work, name, function), daemon=True).start()
        return started

    def _work(self, name: str, function: Callable[[str], object]) -> None:
        try:
            self._attempt.flush()
            with self._attempt.inside(name):
                result = function(self._attempt.effect_key(name))
        except BaseException as error:
            self._attempt.end_work(name, None, error)
        else:
            self._attempt.end_work(name, result, None)

    def sleep(self, name: str, duration: Duration) -> None:
        """Pauses for up to a year, counted from when the step is first stored."""
        self.start_sleep(name, duration).result()

    def start_sleep(self, name: str, duration: Duration) -> Started[None]:
        """Starts a sleep, and does not wait for it."""
        self._start_sleep(name, duration)
        return Started(self._attempt, name, Any)

    def wait_for(self, name: str, *, signal: str | None = None, timeout: Duration | None = None, returns: type[Out] | None = None) -> Out:
        """Returns the data of the oldest unused signal called signal, by default name. After timeout it raises TimedOut."""
        return self.start_wait_for(name, signal=signal, timeout=timeout, returns=returns).result()

    def start_wait_for(
        self, name: str, *, signal: str | None = None, timeout: Duration | None = None, returns: type[Out] | None = None
    ) -> Started[Out]:
        """Starts a wait for a signal, and does not wait for it."""
        self._start_wait_for(name, signal, timeout)
        return Started(self._attempt, name, returns or Any)

    def call(self, name: str, program: Program[Data, T], data: Data, **options: Unpack[CallOptions]) -> T:
        """Runs a child task and returns its result. If the child fails, it raises StepError."""
        return self.start_call(name, program, data, **options).result()

    def start_call(self, name: str, program: Program[Data, T], data: Data, **options: Unpack[CallOptions]) -> Started[T]:
        """Starts a child, and does not wait for it. A child that is still at work when this task ends is cancelled."""
        self._start_task(name, "call", program, data, options)
        return Started(self._attempt, name, program.returns)

    def detach(self, name: str, program: Program[Data, Any], data: Data, **options: Unpack[CallOptions]) -> str:
        """Starts a task that is independent of this one, and returns its id."""
        self._start_task(name, "detached", program, data, options)
        self._attempt.flush()
        return Started[str](self._attempt, name, str).result()

    def fan_out(self, name: str, program: Program[Data, Any], items: Iterable[Data], **options: Unpack[FanOutOptions]) -> FanOutCounts:
        """Runs program on each of up to 100,000 items, and returns the counts. Look at their state: a failed fan-out raises nothing."""
        return self.start_fan_out(name, program, items, **options).result()

    def start_fan_out(
        self, name: str, program: Program[Data, Any], items: Iterable[Data], **options: Unpack[FanOutOptions]
    ) -> Started[FanOutCounts]:
        """Starts a fan-out, and does not wait for it. A task runs one at a time."""
        self._start_fan_out(name, program, items, options)
        return Started(self._attempt, name, FanOutCounts)

    def members(self, step: str, *, returns: type[Out] | None = None) -> Iterator[Member[Out]]:
        """Yields the members of the fan-out with that step name, in order. Read them inside a step, so that replays need not."""
        return self._members(step, returns)

    def undo(
        self, name: str, program: Program[Data, Any], data: Data, *, reverses: str | None = None, **options: Unpack[CallOptions]
    ) -> None:
        """Registers a task that runs if this one is cancelled or raises Final. Register it before the step that it reverses."""
        self._start_undo(name, program, data, reverses, options)
        self._attempt.flush()

    def withdraw(self, name: str, target: str) -> None:
        """Drops the undo, ends the wait or cancels the child whose step name is target."""
        self._start_withdraw(name, target)
        self._attempt.flush()

    def all(self, steps: Iterable[Started[T]]) -> list[T]:
        """Waits until all these steps have ended. It returns their results, or raises the error of the first in the list that failed."""
        steps = list(steps)
        _wait_for_all(self._attempt, [step.name for step in steps])
        return [step.result() for step in steps]

    def first(self, name: str, steps: Iterable[Started[Any]]) -> Started[Any]:
        """Returns the first of these steps to end. Waits for signals among the others are withdrawn, and take no signal."""
        by_name = {step.name: step for step in steps}
        _wait_for_work(self._attempt, list(by_name))  # The service can only choose among steps that it has.
        self._start_first(name, list(by_name))
        return self._winner(name, Started[str](self._attempt, name, str).result(), by_name)
