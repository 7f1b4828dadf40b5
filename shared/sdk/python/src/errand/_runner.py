"""Claims attempts, runs them and records their outcomes."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Mapping
from typing import Any

from ._attempt import Attempt
from ._encode import encode, join_object, milliseconds
from ._errors import STOPPING, ErrandError, Problem
from ._handler import Handler
from ._http import Transport, backoff, is_transient
from ._keeper import Keeper
from ._line import HttpLine, Json
from ._outcome import Outcome, failure, permanent_failure
from ._slowdown import AT_ONCE, Slowdown

log = logging.getLogger("errand")

# A stop waits for an open claim, because one that is cut off may have landed and would spend an attempt. So it is short.
_CLAIM_WAIT_MS = 3000
_SETTLE_PATIENCE = 300.0
_STOP_SETTLE_PATIENCE = 5.0


class Runner:
    """A worker while it runs. Each slot is a thread that runs one attempt at a time."""

    def __init__(self, transport: Transport, queue: str, handlers: Mapping[tuple[str, str], Handler[Any, Any]], served: bool) -> None:
        self._transport, self._handlers = transport, handlers
        self._request: Json = {"queue": queue, "programs": [{"id": id, "version": version} for id, version in handlers]}
        self._next = encode({"programs": self._request["programs"]})
        self._attempts: dict[str, Attempt] = {}
        self._outcomes: dict[str, Outcome] = {}  # of the attempts whose handlers have returned
        self._slowdowns = {program: Slowdown() for program in handlers}
        self._served = served  # The process that serves this one decides when to slow down, and must know how many slots there are.
        self._busy_slots: set[threading.Thread] = set()
        self._stopping = threading.Event()
        self._refusal: BaseException | None = None
        # One idle slot at a time holds a request open, because on AWS each open request occupies a Lambda function.
        self._polling = threading.Lock()

    def stop(self) -> None:
        """Begins a graceful stop."""
        self._stopping.set()

    def run(self, concurrency: int, grace: float, loop: asyncio.AbstractEventLoop | None) -> None:
        """Works until stop is called or the service refuses the worker, and then stops gracefully."""
        if self._served:
            self._request["concurrency"] = concurrency
        self._loop, self._keeper = loop, Keeper(self._transport, self._stop_attempt)
        slots = [threading.Thread(target=self._serve_slot, name=f"errand-slot-{n}", daemon=True) for n in range(concurrency)]
        with contextlib.closing(self._keeper), contextlib.closing(self._transport):
            for slot in slots:
                slot.start()
            self._stopping.wait()
            self._drain(slots, grace)
        if self._refusal:
            raise self._refusal

    def _drain(self, slots: list[threading.Thread], grace: float) -> None:
        for lease in list(self._attempts):
            self._stop_attempt(lease, STOPPING)
        give_up_at = time.monotonic() + grace
        for slot in slots:
            slot.join(max(give_up_at - time.monotonic(), 0))
        attempts, outcomes = self._attempts.copy(), self._outcomes.copy()
        for lease, attempt in attempts.items():
            # A slot that is slow to record an outcome ends with the program. Giving its task back would run finished work again.
            if (outcome := outcomes.get(lease)) is None:
                log.error("the handler of task %s did not stop in time, and is left running", attempt.claim["dispatch"]["workflow_id"])
                outcome = attempt.after_stop(failure("the handler did not stop in time"))
            self._settle(lease, outcome, _STOP_SETTLE_PATIENCE)
        # The slot with the open claim may yet get a task, which it must give back.
        give_up_at = time.monotonic() + _CLAIM_WAIT_MS / 1000 + _STOP_SETTLE_PATIENCE
        for slot in set(slots) - self._busy_slots:
            slot.join(max(give_up_at - time.monotonic(), 0))

    def _stop_attempt(self, lease: str, reason: str) -> None:
        if attempt := self._attempts.get(lease):
            attempt.stop(reason)

    def _serve_slot(self) -> None:
        try:
            while claim := self._await_claim():
                self._busy_slots.add(threading.current_thread())
                while claim:
                    claim = self._run_attempt(claim)
                self._busy_slots.remove(threading.current_thread())
        except BaseException as error:
            self._refusal = self._refusal or error
            self.stop()

    def _await_claim(self) -> Json | None:
        """Returns a claim, or None once the worker is stopping."""
        with self._polling:
            failures = 0
            while not self._stopping.is_set():
                if (pause := self._until_useful_claim()) > 0:
                    self._stopping.wait(min(pause, 1))  # A running attempt may end the slowdown sooner.
                    continue
                try:
                    reply = self._keeper.claim({**self._request, "wait_ms": _CLAIM_WAIT_MS})
                    if claim := self._claim() if reply is None else reply:
                        return self._require_current(claim)
                    self._stopping.wait(0.1 if reply is None else 0)
                    failures = 0
                except ErrandError as error:
                    if not is_transient(error):
                        self.stop()
                        raise
                    failures += 1
                    log.warning("claiming failed, and will be tried again: %s", error)
                    self._stopping.wait(backoff(failures))
        return None

    def _claim(self) -> Json:
        status, claim = self._transport.request("POST", "/v1/work/claim", encode(self._request), patience=0, timeout=30)
        if status != 204 and "lease" not in claim:
            raise self._transport.unexpected(status, claim)
        return claim

    def _require_current(self, claim: Json) -> Json:
        if "steps_key" not in claim:
            self._transport.request("POST", "/v1/work/settle", encode({"lease": claim["lease"], "outcome": {"kind": "snoozed"}}))
            raise ErrandError(f"the service at {self._transport.url} is older than this package; upgrade it")
        return claim

    def _run_attempt(self, claim: Json) -> Json | None:
        """Takes a claim to its recorded outcome, and returns the next claim if there is one already."""
        lease = claim["lease"]
        self._keeper.watch(claim)
        attempt = self._attempts[lease] = Attempt(claim, HttpLine(self._transport, self._keeper, claim))
        outcome = self._outcomes[lease] = self._outcome_of(attempt)
        if attempt.progress:
            with contextlib.suppress(ErrandError):
                attempt.line.beat(progress=encode(attempt.progress))
        following = self._settle(lease, outcome, _SETTLE_PATIENCE)
        del self._attempts[lease], self._outcomes[lease]
        self._keeper.forget(lease, at_once=not following)
        return following

    def _outcome_of(self, attempt: Attempt) -> Outcome:
        """Runs the handler, unless the attempt is better given back, which spends nothing."""
        frame = attempt.claim["dispatch"]
        program = frame["activity_type"], frame["labels"]["errand.program_version"]
        if self._stopping.is_set() or program not in self._handlers:
            return Outcome("snoozed", {"delay_ms": 0 if program in self._handlers else 5000})
        handler, slowdown = self._handlers[program], self._slowdowns[program]
        if delay := slowdown.admit(frame["attempt"]):
            return Outcome("snoozed", {"delay_ms": milliseconds(delay)})
        began_at = time.monotonic()
        outcome = handler.attempt(attempt, self._loop)
        if outcome.kind == "failed":
            log.warning("attempt %d of task %s (%s) failed; the task shows the error", frame["attempt"], frame["workflow_id"], handler)
        failed_at_once = outcome.retryable and time.monotonic() - began_at < AT_ONCE
        if not self._served and not attempt.stop_reason and slowdown.record(attempt.claim["effect_key"], failed_at_once):
            log.warning("this worker slows its claims of %s, because its attempts keep failing at once", handler)
        return outcome

    def _until_useful_claim(self) -> float:
        """Returns the seconds for which the worker would give back whatever it claimed."""
        return min(slowdown.until_next_try() for slowdown in self._slowdowns.values())

    def _settle(self, lease: str, outcome: Outcome, patience: float) -> Json | None:
        """Records an outcome, and returns the claim that the reply brings, if any.

        It is sent even for a lost lease, which tells a cancelled task that its work has stopped.
        """

        def send(outcome: Outcome) -> Json | None:
            wanted = {} if self._stopping.is_set() or self._until_useful_claim() > 0 else {"next": self._next}
            body = join_object({"lease": lease}, outcome=outcome.encode(), **wanted)
            return self._transport.request("POST", "/v1/work/settle", body, patience=patience).body.get("next")

        try:
            try:
                return send(outcome)
            except ErrandError as error:
                if is_transient(error) or (isinstance(error, Problem) and error.code in ("lease_lost", "unauthenticated", "forbidden")):
                    raise
                return send(permanent_failure(f"the handler's outcome ({outcome.kind}) was refused: {error}"))
        except ErrandError as error:
            is_lost = isinstance(error, Problem) and error.code == "lease_lost"
            log.log(logging.INFO if is_lost else logging.WARNING, "an outcome (%s) was not recorded: %s", outcome.kind, error)
            return None
