"""The job that an async handler gets."""

import asyncio
import inspect
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar, Unpack, overload

from ._attempt import Attempt
from ._base_job import BaseJob, result_type
from ._errors import Duration, Interrupt
from ._models import FanOutCounts, Member
from ._program import CallOptions, FanOutOptions, Out, Program

In = TypeVar("In", covariant=True)
Data = TypeVar("Data")
T = TypeVar("T")

# The handler's other branches get this many turns of the event loop to reach their own steps before the task is suspended.
_TURNS_BEFORE_SUSPENDING = 20
_MEMBERS_AT_ONCE = 1000

# Calls to the service block, so they run here and not on the event loop or in its default pool, which is the user's.
_threads = ThreadPoolExecutor(64, "errand-call")


class AsyncStarted(Generic[T]):
    """A step that has been started. Awaiting it gives its result or raises its StepError, and makes the task wait if need be."""

    def __init__(self, job: "AsyncJob[Any]", name: str, returns: object) -> None:
        self._job, self._returns = job, returns
        self.name = name

    def __await__(self) -> Generator[Any, None, T]:
        yield from self._job._wait_for_all([self.name]).__await__()
        value: T = self._job._attempt.value(self.name, self._returns)
        return value


class AsyncJob(BaseJob[In]):
    """One attempt of a task, as an async handler sees it. Its steps are those of Job.

    A step starts when its method is called, so there are no start_ methods. The task is suspended once no step's function
    runs and the handler awaits a step that has not ended. It resumes when all the steps that it then awaited have ended.
    """

    def __init__(self, attempt: Attempt, data: In) -> None:
        super().__init__(attempt, data)
        self._busy: set[asyncio.Future[Any]] = set()
        self._functions: set[asyncio.Task[Any] | None] = set()  # the tasks that run the user's code
        self._blocked: Counter[str] = Counter()
        self._changed = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    async def save_checkpoint(self, value: object) -> None:
        """Stores up to 64 KiB for later attempts, and returns once that is durable."""
        await self._in_thread(self._save_checkpoint, value)

    @overload
    def step(self, name: str, function: Callable[[str], Awaitable[T]], *, returns: type[T] | None = None) -> AsyncStarted[T]: ...
    @overload
    def step(self, name: str, function: Callable[[str], T], *, returns: type[T] | None = None) -> AsyncStarted[T]: ...
    def step(self, name: str, function: Callable[[str], object], *, returns: type[T] | None = None) -> AsyncStarted[T]:
        """Calls function with the step's effect key, unless an earlier attempt did. See Job.step."""
        started = AsyncStarted[T](self, name, result_type(function, returns))
        if self._attempt.begin_work(name):
            self._track(asyncio.create_task(self._work(name, function)))
        return started

    async def _work(self, name: str, function: Callable[[str], object]) -> None:
        result, failure = None, None
        try:
            if self._attempt.has_unsent():
                await self._in_thread(self._attempt.flush)
            self._attempt.raise_if_stopped()
            with self._attempt.inside(name):
                self._functions.add(task := asyncio.current_task())
                try:
                    result = function(self._attempt.effect_key(name))
                    result = await result if inspect.isawaitable(result) else result
                finally:
                    self._functions.discard(task)
        except BaseException as error:
            failure = error
        await self._in_thread(self._attempt.end_work, name, result, failure)
        await self._in_thread(self._attempt.store_errors)

    def sleep(self, name: str, duration: Duration) -> AsyncStarted[None]:
        """Pauses for up to a year, counted from when the step is first stored."""
        self._start_sleep(name, duration)
        return AsyncStarted(self, name, Any)

    def wait_for(
        self, name: str, *, signal: str | None = None, timeout: Duration | None = None, returns: type[Out] | None = None
    ) -> AsyncStarted[Out]:
        """Gives the data of the oldest unused signal called signal, by default name. After timeout it raises TimedOut."""
        self._start_wait_for(name, signal, timeout)
        return AsyncStarted(self, name, returns or Any)

    def call(self, name: str, program: Program[Data, T], data: Data, **options: Unpack[CallOptions]) -> AsyncStarted[T]:
        """Runs a child task and gives its result. A child that is still at work when this task ends is cancelled."""
        self._start_task(name, "call", program, data, options)
        return AsyncStarted(self, name, program.returns)

    async def detach(self, name: str, program: Program[Data, Any], data: Data, **options: Unpack[CallOptions]) -> str:
        """Starts a task that is independent of this one, and returns its id."""
        self._start_task(name, "detached", program, data, options)
        await self._in_thread(self._attempt.flush)
        return await AsyncStarted[str](self, name, str)

    def fan_out(
        self, name: str, program: Program[Data, Any], items: Iterable[Data], **options: Unpack[FanOutOptions]
    ) -> AsyncStarted[FanOutCounts]:
        """Runs program on each of up to 100,000 items, and gives the counts. Look at their state: a failed fan-out raises nothing."""
        self._start_fan_out(name, program, items, options)
        return AsyncStarted(self, name, FanOutCounts)

    async def members(self, step: str, *, returns: type[Out] | None = None) -> AsyncIterator[Member[Out]]:
        """Yields the members of the fan-out with that step name, in order. Read them inside a step, so that replays need not."""
        members = self._members(step, returns)
        while page := await self._in_thread(lambda: list(itertools.islice(members, _MEMBERS_AT_ONCE))):
            for member in page:
                yield member

    async def undo(
        self, name: str, program: Program[Data, Any], data: Data, *, reverses: str | None = None, **options: Unpack[CallOptions]
    ) -> None:
        """Registers a task that runs if this one is cancelled or raises Final. Register it before the step that it reverses."""
        self._start_undo(name, program, data, reverses, options)
        await self._in_thread(self._attempt.flush)

    async def withdraw(self, name: str, target: str) -> None:
        """Drops the undo, ends the wait or cancels the child whose step name is target."""
        self._start_withdraw(name, target)
        await self._in_thread(self._attempt.flush)

    async def all(self, steps: Iterable[AsyncStarted[T]]) -> list[T]:
        """Waits until all these steps have ended. It returns their results, or raises the error of the first in the list that failed."""
        steps = list(steps)
        await self._wait_for_all([step.name for step in steps])
        return [await step for step in steps]

    async def first(self, name: str, steps: Iterable[AsyncStarted[Any]]) -> AsyncStarted[Any]:
        """Returns the first of these steps to end. Use it in place of asyncio.wait, whose winner a replay would not know."""
        by_name = {step.name: step for step in steps}
        while any(map(self._attempt.is_at_work, by_name)):  # The service can only choose among steps that it has.
            await self._changed.wait()
        self._start_first(name, list(by_name))
        return self._winner(name, await AsyncStarted[str](self, name, str), by_name)

    async def _in_thread(self, function: Callable[..., T], *arguments: object) -> T:
        call = asyncio.get_running_loop().run_in_executor(_threads, function, *arguments)
        self._track(call)
        return await asyncio.shield(call)

    def _track(self, work: asyncio.Future[Any]) -> None:
        """Keeps the task from being suspended until work is done."""
        self._busy.add(work)
        work.add_done_callback(self._busy.discard)
        work.add_done_callback(lambda _: self._wake())

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def _wait_for_all(self, names: list[str]) -> None:
        if names:
            self._attempt.refuse_inside_a_step(names[0])
        while pending := [name for name in names if not self._attempt.has_ended(name)]:
            self._attempt.check()
            self._blocked.update(pending)
            self._watcher = self._watcher or asyncio.create_task(self._suspend_when_idle())
            try:
                await self._changed.wait()
            finally:
                self._blocked.subtract(pending)

    async def _suspend_when_idle(self) -> None:
        for _ in range(_TURNS_BEFORE_SUSPENDING):
            if self._busy:
                break  # Its end wakes those who wait, and they start a new watcher.
            await asyncio.sleep(0)
        else:
            if not self._busy:
                self._attempt.suspend([name for name in +self._blocked if not self._attempt.has_ended(name)])
                self._wake()
        self._watcher = None

    async def _run(self, handler: Callable[[Any], Awaitable[T]]) -> tuple[T | None, BaseException | None]:
        """Calls the handler, and cancels it if it must stop. It returns what the handler returned and what it raised."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        self._functions.add(task)
        self._attempt.on_stop = lambda: loop.call_soon_threadsafe(self._cancel)
        try:
            self._attempt.raise_if_stopped()
            return await handler(self), None
        except asyncio.CancelledError:
            return None, Interrupt("the handler was cancelled")
        except BaseException as error:  # SystemExit would otherwise end the event loop.
            return None, error
        finally:
            self._functions.discard(task)

    def _cancel(self) -> None:
        for task in filter(None, self._functions):
            task.cancel()
