"""The worker: a set of handlers that serves one queue."""

import asyncio
import contextlib
import logging
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar, overload

from ._async_job import AsyncJob
from ._encode import seconds
from ._errors import Duration, ErrandError
from ._handler import Backoff, Handler
from ._http import Transport
from ._job import Job
from ._runner import Runner

In = TypeVar("In")
Out = TypeVar("Out")

log = logging.getLogger("errand")


class _Register(Protocol):
    @overload
    def __call__(self, function: Callable[[AsyncJob[In]], Coroutine[Any, Any, Out]], /) -> Handler[In, Out]: ...
    @overload
    def __call__(self, function: Callable[[Job[In]], Out], /) -> Handler[In, Out]: ...


class Worker:
    """Runs the tasks of one queue.

    queue, url and token default to ERRAND_QUEUE, ERRAND_URL and ERRAND_TOKEN, and then to the queue "default" of a local
    `errand dev`. concurrency is how many attempts run at once: ERRAND_CONCURRENCY, or 32. In a graceful stop, handlers
    have stop_timeout to return.
    """

    def __init__(
        self,
        queue: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        concurrency: int | None = None,
        stop_timeout: Duration = 15,
    ) -> None:
        self.queue = queue or os.environ.get("ERRAND_QUEUE") or "default"
        self.handlers: dict[tuple[str, str], Handler[Any, Any]] = {}
        self._url, self._token, self._grace = url, token, seconds(stop_timeout)
        slots = str((os.environ.get("ERRAND_CONCURRENCY") or 32) if concurrency is None else concurrency)
        if not slots.isdecimal() or int(slots) < 1:
            raise ValueError(f"concurrency (or ERRAND_CONCURRENCY) is a whole number from 1, not {slots!r}")
        self._concurrency = int(slots)
        self._runner: Runner | None = None

    def handle(self, id: str, version: str, *, backoff: Backoff | None = None) -> _Register:
        """Returns a decorator that makes a plain or async function serve one version of a program.

        The annotation of its job says what type the data is read as. With backoff=(first, longest), the delay between
        attempts doubles from first, in place of the task's own retry delay.
        """

        def register(function: Callable[..., Any], /) -> Handler[Any, Any]:
            handler: Handler[Any, Any] = Handler(id, version, function, self.queue, backoff)
            if self.handlers.setdefault((id, version), handler) is not handler:
                raise ValueError(f"{handler} has a handler already")
            return handler

        return register

    def start(self) -> None:
        """Runs the worker as the whole program, until SIGINT or SIGTERM. A second signal ends it at once.

        If the service refuses the worker, the program exits with the cause.
        """
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

        def on_signal(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            self.stop()

        async def main() -> None:
            serving = asyncio.create_task(self.run())
            await asyncio.sleep(0)  # From here on there is a runner to stop.
            if threading.current_thread() is threading.main_thread():
                for number in signal.SIGINT, signal.SIGTERM:
                    restore.callback(signal.signal, number, signal.signal(number, on_signal))
            await serving

        try:
            with contextlib.ExitStack() as restore:
                asyncio.run(main())
        except ErrandError as error:
            raise SystemExit(f'errand: the worker cannot serve the queue "{self.queue}": {error}') from None

    async def run(self) -> None:
        """Runs the worker inside an asyncio program, with async handlers on this event loop.

        Cancelling it, or calling stop, stops the worker gracefully. If the service refuses the worker, it raises ErrandError.
        """
        if not self.handlers:
            raise ErrandError("it has no handlers; add one with @worker.handle(id, version)")
        if self._runner:
            raise ErrandError("the worker is running already")
        # Under `errand worker --serve` and on Lambda, the work comes from the process that started this one.
        served_at = os.environ.get("ERRAND_WORK_URL")
        transport = Transport(served_at, os.environ.get("ERRAND_WORK_TOKEN", "")) if served_at else Transport(self._url, self._token)
        loop, ended = asyncio.get_running_loop(), Future[None]()
        runner = self._runner = Runner(transport, self.queue, dict(self.handlers), served=bool(served_at))

        def work() -> None:
            try:
                runner.run(self._concurrency, self._grace, loop)
                ended.set_result(None)
            except BaseException as error:
                ended.set_exception(error)

        log.info('serving the queue "%s" at %s with %s', self.queue, transport.url, ", ".join(map(str, self.handlers.values())))
        threading.Thread(target=work, name="errand-worker", daemon=True).start()
        done = asyncio.wrap_future(ended)
        try:
            await asyncio.wait([done])
        finally:
            runner.stop()
            self._runner = None
            await done

    def stop(self) -> None:
        """Begins a graceful stop, from any thread. Interrupted attempts run again later, and spend no attempt."""
        if runner := self._runner:
            runner.stop()
