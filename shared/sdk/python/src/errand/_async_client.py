"""The client, for asyncio programs."""

import asyncio
import functools
import itertools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, overload

from ._client import Client, TaskRef
from ._errors import Duration
from ._models import Submitted, Task
from ._program import Program, SubmitOptions
from ._schedules import Schedules

In = TypeVar("In")
Out = TypeVar("Out")
T = TypeVar("T")
P = ParamSpec("P")

# A request cannot be cancelled once its thread has begun it, so a wait is made of short ones.
_POLL = 5.0
_ITEMS_AT_ONCE = 100

# Waits have threads of their own, so that many of them do not hold up submissions.
_request_threads = ThreadPoolExecutor(32, "errand-request")
_wait_threads = ThreadPoolExecutor(256, "errand-wait")


def _awaitable(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(_request_threads.submit(method, self._blocking, *args, **kwargs))

    return call


def _iterable(method: Callable[Concatenate[Any, P], Iterator[T]]) -> Callable[Concatenate[Any, P], AsyncIterator[T]]:
    @functools.wraps(method)
    async def iterate(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        items = method(self._blocking, *args, **kwargs)
        while page := await asyncio.wrap_future(_request_threads.submit(lambda: list(itertools.islice(items, _ITEMS_AT_ONCE)))):
            for item in page:
                yield item

    return iterate


class AsyncSchedules:
    """What AsyncClient.schedules is."""

    def __init__(self, blocking: Schedules) -> None:
        self._blocking = blocking

    put = _awaitable(Schedules.put)
    get = _awaitable(Schedules.get)
    delete = _awaitable(Schedules.delete)
    pause = _awaitable(Schedules.pause)
    resume = _awaitable(Schedules.resume)
    run = _awaitable(Schedules.run)
    backfill = _awaitable(Schedules.backfill)
    list = _iterable(Schedules.list)


class AsyncClient:
    """A Client whose methods are awaited. Requests run on threads, so they never block the event loop."""

    def __init__(
        self, url: str | None = None, *, token: str | None = None, tenant_id: str | None = None, namespace: str | None = None
    ) -> None:
        self._blocking = Client(url, token=token, tenant_id=tenant_id, namespace=namespace)
        self.schedules = AsyncSchedules(self._blocking.schedules)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    close = _awaitable(Client.close)
    submit = _awaitable(Client.submit)
    submit_batch = _awaitable(Client.submit_batch)
    fan_out = _awaitable(Client.fan_out)
    get = _awaitable(Client.get)
    find = _awaitable(Client.find)
    signal = _awaitable(Client.signal)
    cancel = _awaitable(Client.cancel)
    retry = _awaitable(Client.retry)
    undo = _awaitable(Client.undo)
    tasks = _iterable(Client.tasks)
    steps = _iterable(Client.steps)
    members = _iterable(Client.members)

    async def run(self, program: Program[In, Out], data: In, *, timeout: Duration | None = None, **options: Unpack[SubmitOptions]) -> Out:
        """Submits a task and returns its result."""
        return await self.result(await self.submit(program, data, **options), timeout=timeout)

    async def wait(self, task: TaskRef, *, timeout: Duration | None = None) -> Task:
        """Returns a task once it has ended, in whatever state. After timeout it raises WaitTimeout."""
        give_up_at = self._blocking._deadline(timeout)
        while not (current := await self._poll(task, give_up_at, None)).ended:
            pass
        return current

    async def watch(self, task: TaskRef, *, timeout: Duration | None = None) -> AsyncIterator[Task]:
        """Yields a task whenever it has new progress, and once more when it has ended."""
        give_up_at, seen = self._blocking._deadline(timeout), 0
        while not (current := await self._poll(task, give_up_at, seen)).ended:
            if current.progress_sequence != seen:
                seen = current.progress_sequence
                yield current
        yield current

    async def _poll(self, task: TaskRef, give_up_at: float, after_progress: int | None) -> Task:
        return await asyncio.wrap_future(_wait_threads.submit(self._blocking._poll, task, give_up_at, after_progress, _POLL))

    @overload
    async def result(self, task: Submitted[Out], *, timeout: Duration | None = None) -> Out: ...
    @overload
    async def result(self, task: TaskRef, *, returns: type[T], timeout: Duration | None = None) -> T: ...
    @overload
    async def result(self, task: str | Task, *, timeout: Duration | None = None) -> Any: ...
    async def result(self, task: TaskRef, *, returns: object = None, timeout: Duration | None = None) -> Any:
        """Waits for a task and returns its result. It raises TaskFailed if there is none."""
        return self._blocking._result_of(await self.wait(task, timeout=timeout), task, returns)
