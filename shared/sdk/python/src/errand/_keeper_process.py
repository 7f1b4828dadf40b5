"""The process that sends a worker's heartbeats. It ends when the worker does. See _keeper for the other side."""

import contextlib
import json
import math
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ._encode import encode
from ._errors import LEASE_LOST, TIMED_OUT, UNREACHABLE, ErrandError, Problem
from ._http import Transport, is_transient
from ._line import Json

_BEATS_PER_WINDOW = 4
_PROGRESS_INTERVAL = 0.5
_LONGEST_SLEEP = 1.0  # between two looks at whether the worker still lives


@dataclass
class _Lease:
    """Times are those of time.monotonic. The window is infinite if the queue needs no beats."""

    window: float
    times_out_at: float
    answered_at: float
    sent_at: float
    progress: Json | None = None
    sending: bool = False

    def next_beat(self) -> float:
        if self.sending:
            return math.inf
        return self.sent_at + min(self.window / _BEATS_PER_WINDOW, _PROGRESS_INTERVAL if self.progress else math.inf)


class _Beats:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._leases: dict[str, _Lease] = {}
        self._changed = threading.Condition()
        self._wakes_at = math.inf
        self._threads = ThreadPoolExecutor(64)
        self._telling = threading.Lock()

    def tell(self, *message: object) -> None:
        """Writes a message to the worker. That may block while a handler holds the worker, so call it without the lock."""
        with self._telling, contextlib.suppress(BrokenPipeError):  # The worker has died, and this process is about to end.
            sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
            sys.stdout.buffer.flush()

    def receive(self, message: list[object]) -> None:
        with self._changed:
            match message:
                case ["watch", str(name), int(window_ms), int(timeout_ms)]:
                    self._watch(name, window_ms, timeout_ms)
                case ["forget", str(name)]:
                    self._leases.pop(name, None)
                case ["progress", str(name), dict(progress)] if name in self._leases:
                    self._leases[name].progress = progress
                    self._reschedule(self._leases[name])
                case ["claim", dict(request)]:
                    threading.Thread(target=self._claim, args=(request,)).start()

    def _watch(self, name: str, window_ms: int, timeout_ms: int) -> None:
        now = time.monotonic()
        self._reschedule(self._leases.setdefault(name, _Lease(window_ms / 1000 or math.inf, now + timeout_ms / 1000, now, now)))

    def _reschedule(self, lease: _Lease) -> None:
        if lease.next_beat() < self._wakes_at:
            self._changed.notify()

    def _claim(self, request: Json) -> None:
        reply = None
        with contextlib.suppress(ErrandError, KeyError):  # The worker then asks by itself, and reports what is wrong.
            body = self._transport.request("POST", "/v1/work/claim", encode(request), patience=0, timeout=30).body
            with self._changed:
                if body:
                    self._watch(body["lease"], body["dispatch"]["heartbeat_window_ms"], body["attempt_timeout_ms"])
            reply = body
        self.tell("claimed", reply)

    def schedule(self, worker_pid: int) -> None:
        # A process that a handler forked may hold the pipe open after the worker has died.
        while os.getppid() == worker_pid:
            with self._changed:
                now = time.monotonic()
                for name, lease in list(self._leases.items()):
                    self._review(name, lease, now)
                self._wakes_at = min([now + _LONGEST_SLEEP, *(lease.next_beat() for lease in self._leases.values())])
                self._changed.wait(self._wakes_at - now)
        os._exit(0)

    def _review(self, name: str, lease: _Lease, now: float) -> None:
        if now >= lease.times_out_at:
            self._lose(name, TIMED_OUT)
        elif now >= lease.next_beat():
            lease.sending, lease.sent_at = True, now
            self._threads.submit(self._beat, name, lease, lease.progress)

    def _lose(self, name: str, reason: str) -> None:
        if self._leases.pop(name, None):
            self._threads.submit(self.tell, "lost", name, reason)

    def _beat(self, name: str, lease: _Lease, progress: Json | None) -> None:
        fault = None
        try:
            body = encode({"lease": name, "progress": progress} if progress else {"lease": name})
            self._transport.request("POST", "/v1/work/heartbeat", body, patience=0, timeout=min(max(lease.window / 2, 1), 10))
        except ErrandError as error:
            fault = error
        with self._changed:
            lease.sending = False
            if lease.progress is progress and not (fault and is_transient(fault)):
                lease.progress = None
            if fault is None:
                lease.answered_at = lease.sent_at
            elif isinstance(fault, Problem) and fault.code == "lease_lost":
                self._lose(name, LEASE_LOST)
            elif time.monotonic() - lease.answered_at > lease.window:  # By now the task may be another worker's.
                self._lose(name, UNREACHABLE)
            self._reschedule(lease)


def main() -> None:
    """Serves the worker at the other end of standard input and output."""
    for number in signal.SIGINT, signal.SIGTERM:  # A service manager may signal every process, and leases must outlast a graceful stop.
        signal.signal(number, signal.SIG_IGN)
    beats = _Beats(Transport(*json.loads(sys.stdin.buffer.readline())))
    threading.Thread(target=beats.schedule, args=(os.getppid(),), daemon=True).start()
    beats.tell("ready")
    for line in sys.stdin.buffer:
        beats.receive(json.loads(line))
    os._exit(0)
