"""Keeps a broken worker from using up the attempts of a whole queue, by the same rules as the Go worker.

While a program's attempts keep failing at once, the worker starts only one after each pause and gives the others back unspent,
so that healthy workers get them. The first attempt that goes well ends that.
"""

import threading
import time

AT_ONCE = 1.0
"""A failure within so many seconds suggests that the worker is broken, rather than the task."""

# A program is slowed after this many failures in a row, and one more for each attempt that has gone well, up to the maximum.
_MIN_FAILURES, _MAX_FAILURES = 3, 16
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 10.0
# A task waits a pause for each of its attempts, up to this many, so that those with the most attempts left are tried.
_MAX_PAUSES = 3
# Tasks that are given back return one at a time, so that a backlog does not circle at full speed.
_RETURNS_PER_PAUSE, _MAX_GIVE_BACK = 20, 300.0


class Slowdown:
    """How one program has fared on this worker. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._good = self._failures = self._pauses = 0
        self._first_failed = ""
        self._paused_at = self._last_return = 0.0

    def _pause(self) -> float:
        return min(_FIRST_PAUSE * 2.0 ** min(self._pauses - 1, 10), _LONGEST_PAUSE)

    def until_next_try(self, attempt: int = 1) -> float:
        """Returns the seconds until an attempt with this number may start. They are not positive if one may now."""
        return self._pause() * min(attempt, _MAX_PAUSES) - (time.monotonic() - self._paused_at) if self._pauses else 0

    def admit(self, attempt: int) -> float:
        """Returns 0 if the attempt may start, and otherwise the seconds for which to give it back."""
        with self._lock:
            if not self._pauses:
                return 0
            now = time.monotonic()
            if self.until_next_try(attempt) <= 0:
                self._pauses, self._paused_at = self._pauses + 1, now
                return 0
            delay = min(max(self._last_return - now, 0) + self._pause() / _RETURNS_PER_PAUSE, _MAX_GIVE_BACK)
            self._last_return = now + delay
            return delay

    def record(self, effect_key: str, failed_at_once: bool) -> bool:
        """Notes how an attempt went, and reports whether that begins a slowdown. One task that always fails begins none."""
        with self._lock:
            if not failed_at_once:
                self._good, self._failures, self._pauses, self._last_return = self._good + 1, 0, 0, 0
                return False
            self._failures += 1
            if self._failures == 1:
                self._first_failed = effect_key
            if self._pauses or self._failures < min(_MIN_FAILURES + self._good, _MAX_FAILURES) or effect_key == self._first_failed:
                return False
            self._pauses, self._paused_at = 1, time.monotonic()
            return True
