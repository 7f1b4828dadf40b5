"""The worker's side of the process that keeps its leases alive.

A handler that holds the global interpreter lock stops every thread of its process, so the beats come from another one.
The two exchange JSON arrays over pipes, one on each line. See _keeper_process for the other side.
"""

import contextlib
import json
import logging
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from ._errors import ErrandError
from ._http import Transport
from ._line import Json

log = logging.getLogger("errand")

# The process finds its modules in our folder, and skips the package's __init__, which would double its start-up time.
_LAUNCH = """
import sys, types
sys.modules["errand"] = package = types.ModuleType("errand")
package.__path__ = [sys.argv[1]]
from errand._keeper_process import main
main()
"""


class Keeper:
    """Starts the process, and starts it again if it dies. on_lost gets a lease and why its attempt must stop."""

    def __init__(self, transport: Transport, on_lost: Callable[[str, str], None]) -> None:
        self._transport, self._on_lost = transport, on_lost
        self._lock = threading.RLock()
        self._watched: dict[str, list[object]] = {}
        self._claims: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._closed = False
        self._fault: Exception | None = None  # why the process could not be started again
        self._launch()

    def _launch(self) -> None:
        command = [sys.executable, "-P", "-S", "-c", _LAUNCH, str(Path(__file__).parent)]
        # In a session of its own it does not get the terminal's Ctrl-C, and so keeps beating through a graceful stop.
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._send([self._transport.url, self._transport.token])
        if not (self._process.stdout and self._process.stdout.readline()):
            raise ErrandError(f"the process that sends heartbeats did not start; it runs on {sys.executable!r}")
        for message in self._watched.values():
            self._send(message)
        threading.Thread(target=self._listen, args=(self._process,), name="errand-keeper", daemon=True).start()

    def _send(self, message: list[object], flush: bool = True) -> None:
        with self._lock, contextlib.suppress(OSError, ValueError):  # If the process has died, _listen starts another.
            if pipe := self._process.stdin:
                pipe.write(json.dumps(message).encode() + b"\n")
                if flush:
                    pipe.flush()

    def _listen(self, process: "subprocess.Popen[bytes]") -> None:
        with contextlib.suppress(OSError, ValueError), process:
            for line in process.stdout or ():
                match json.loads(line):
                    case ["lost", lease, reason]:
                        self._on_lost(lease, reason)
                    case ["claimed", reply]:
                        self._claims.put(reply)
        with self._lock:
            self._claims.put(None)
            if not self._closed:
                log.warning("the process that sends heartbeats ended with status %s, and is started again", process.returncode)
                try:
                    self._launch()
                except (ErrandError, OSError) as error:
                    self._fault = error

    def claim(self, request: Json) -> Json | None:
        """Makes a claim that waits for work, and returns the reply, or None if it failed. One thread at a time may call it.

        The other process makes it, so that work which arrives while a handler holds the interpreter gets its beats at once.
        """
        with self._lock:
            if self._fault:
                raise self._fault
            if self._claims.empty():
                self._send(["claim", request])
        return self._claims.get()

    def watch(self, claim: Json) -> None:
        """Keeps a claim's lease alive until forget is called."""
        with self._lock:
            message = ["watch", claim["lease"], claim["dispatch"]["heartbeat_window_ms"], claim["attempt_timeout_ms"]]
            self._watched[claim["lease"]] = message
            self._send(message)

    def progress(self, lease: str, progress: Json) -> None:
        """Has progress sent within a second."""
        self._send(["progress", lease, progress])

    def forget(self, lease: str, *, at_once: bool) -> None:
        """Ends a lease's beats. Unless at_once, that waits for the next message, which saves a write."""
        with self._lock:
            del self._watched[lease]
            self._send(["forget", lease], flush=at_once)

    def close(self) -> None:
        """Ends the process."""
        with self._lock:
            self._closed = True
            self._process.kill()
        self._process.wait()
