"""One attempt: its steps, why it must stop, and its outcome. Job and AsyncJob are two ways to call it."""

import base64
import contextlib
import contextvars
import hashlib
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn

from ._decode import decode
from ._encode import encode, join_array, join_object
from ._errors import LEASE_LOST, STOPPING, ErrandError, Interrupt, PayloadError, Problem, StepError, TimedOut, Withdrawn
from ._http import is_transient, split
from ._line import Json, Line
from ._outcome import Outcome, failure, outcome_of, permanent_failure

MAX_ENTRIES = 100
"""The most steps that one request stores."""

_running_step: contextvars.ContextVar[tuple["Attempt", str] | None] = contextvars.ContextVar("errand_step", default=None)

Entry = Callable[[], bytes]
"""Returns a step's entry as JSON. It is called just before the entry is sent, because a fan-out may have items to upload."""


def step_error(name: str, code: str, message: str) -> StepError:
    """Returns the exception for a step that has failed."""
    return {"timed_out": TimedOut, "withdrawn": Withdrawn}.get(code, StepError)(name, code, message)


class Attempt:
    """A claim while its handler runs. Threads may share it."""

    def __init__(self, claim: Json, line: Line) -> None:
        self.claim, self.line = claim, line
        self.progress: Json | None = None
        self.stop_reason: str | None = None
        self.on_stop: Callable[[], object] | None = None
        self._changed = threading.Condition()  # guards the fields below, and is notified when a step is no longer at work
        self._steps: dict[str, Json] = {step["name"]: step for step in claim.get("steps", ())}
        self._used: set[str] = set()
        self._unsent: list[Entry] = []
        self._running: set[str] = set()
        self._unsent_errors: dict[str, Outcome] = {}
        self._stored_a_step = False
        # Once either of these is set, it decides the outcome whatever the handler does next.
        self._awaited: set[str] = set()
        self._ending: Outcome | None = None
        self._sending = threading.Lock()  # keeps the steps in order

    def stop(self, reason: str) -> None:
        """Tells the handler to stop. The first reason stands."""
        with self._changed:
            if self.stop_reason is None:
                self.stop_reason = reason
                if self.on_stop:
                    self.on_stop()

    def raise_if_stopped(self) -> None:
        """Raises Interrupt if the attempt has been told to stop."""
        if self.stop_reason:
            raise Interrupt(self.stop_reason)

    def check(self) -> None:
        """Raises Interrupt if the attempt may start nothing more."""
        self.raise_if_stopped()
        if self._ending or self._awaited:
            raise Interrupt("the attempt has ended" if self._ending else "the task now waits")

    def end_with(self, outcome: Outcome) -> None:
        """Decides the attempt's outcome. The first decision stands, except against giving the work up for good."""
        with self._changed:
            if self._ending is None or (outcome.final and not self._ending.final):
                self._ending = outcome

    def mistake(self, message: str) -> NoReturn:
        """Fails the task for a fault in the handler's code, which another attempt would repeat."""
        self.end_with(permanent_failure(message))
        raise Interrupt(message)

    @contextlib.contextmanager
    def calling(self, doing: str) -> Iterator[None]:
        """Ends the attempt if a call to the service inside it fails."""
        try:
            yield
        except ErrandError as error:
            if isinstance(error, Problem) and error.code == "lease_lost":
                self.stop(LEASE_LOST)
            may_pass = is_transient(error) or (isinstance(error, Problem) and error.status in (401, 403))
            self.end_with((failure if may_pass else permanent_failure)(f"{doing} failed: {error}"))
            raise Interrupt(str(error)) from None

    def load_remaining_steps(self) -> None:
        """Fetches the steps that did not fit the claim."""
        if cursor := self.claim.get("steps_cursor"):
            with self.calling("reading the steps"):
                self._steps.update((step["name"], step) for step in self.line.more_steps(cursor))

    def effect_key(self, name: str) -> str:
        """Returns the idempotency key of a step."""
        digest = hashlib.sha256(f"{self.claim['steps_key']}\n{name}".encode()).digest()
        return base64.urlsafe_b64encode(digest[:16]).decode().rstrip("=")

    def declare(self, name: str, kind: str) -> bool:
        """Takes a step's name for this call of the handler, and reports whether the step is new."""
        self.check()
        if not isinstance(name, str) or not 0 < len(name.encode(errors="replace")) <= 128 or any(_is_forbidden(c) for c in name):
            self.mistake(f"a step's name is 1 to 128 bytes of text without control characters, not {name!r:.200}")
        self.refuse_inside_a_step(name)
        with self._changed:
            if name in self._used:
                self.mistake(f'the step name "{name}" is used twice; in a loop, put the index or an id into the name')
            self._used.add(name)
        stored = self._steps.get(name)
        if stored and stored["kind"] != kind:
            self.mistake(f'the step "{name}" is stored with the kind {stored["kind"]}, not {kind}; give the new step another name')
        return stored is None

    def refuse_inside_a_step(self, name: str) -> None:
        """Fails the task if a step's function starts or waits for the step with this name."""
        if (outer := _running_step.get()) and outer[0] is self:
            self.mistake(f'the step "{name}" is used inside the step "{outer[1]}", where a replay would skip it; move it out')

    def start(self, name: str, kind: str, build: Callable[[], Entry]) -> None:
        """Declares a step that the service carries out. A new one is stored before the next work, or with the suspension."""
        if self.declare(name, kind):
            try:
                entry = build()
            except (PayloadError, TypeError) as error:
                self.mistake(f'the step "{name}" cannot start: {error}')
            with self._changed:
                self._unsent.append(entry)

    def has_unsent(self) -> bool:
        """Reports whether a step that has been started may not be stored yet."""
        return bool(self._unsent) or self._sending.locked()

    def flush(self, *entries: bytes) -> None:
        """Stores the steps that have been started, and then entries."""
        with self._sending, self.calling("storing a step"):
            for batch in split([*self._take_unsent(), *entries], MAX_ENTRIES):
                self._store(batch)

    def _take_unsent(self) -> list[bytes]:
        with self._changed:
            unsent, self._unsent = self._unsent, []
        return [entry() for entry in unsent]

    def _store(self, batch: list[bytes]) -> None:
        stored = self.line.store_steps(batch)
        with self._changed:
            self._steps.update((step["name"], step) for step in stored)
            self._stored_a_step = True

    def begin_work(self, name: str) -> bool:
        """Declares a step that the handler does itself. If this returns True, run it and call end_work."""
        if is_new := self.declare(name, "work"):
            with self._changed:
                self._running.add(name)
        return is_new

    @contextlib.contextmanager
    def inside(self, name: str) -> Iterator[None]:
        """Marks the code that runs in a step's function."""
        token = _running_step.set((self, name))
        try:
            yield
        finally:
            _running_step.reset(token)

    def end_work(self, name: str, result: object, error: BaseException | None) -> None:
        """Stores what a step's function returned or raised, or ends the attempt so that it runs again."""
        with contextlib.suppress(Interrupt):  # The outcome is decided, and whoever waits for the step learns of it.
            if error is None:
                self._store_result(name, result)
            else:
                self._note_error(name, outcome_of(error))
        with self._changed:
            self._running.remove(name)
            self._changed.notify_all()

    def store_errors(self) -> None:
        """Stores the errors of the steps that have failed for good, unless a step's function still runs.

        They go last and together, because an operator's retry forgets only the errors that no new step followed.
        """
        with self._changed:
            errors = {} if self._running else dict(self._unsent_errors)
        if errors and not (self._ending or self.stop_reason):
            with contextlib.suppress(Interrupt):
                self.flush(*(encode({"name": name, "error": failed.fields["error"]}) for name, failed in errors.items()))
        with self._changed:
            for name in errors:
                self._unsent_errors.pop(name, None)
            self._changed.notify_all()

    def wait_for_work(self, names: Collection[str]) -> None:
        """Blocks until none of these steps is at work."""
        while any(map(self.is_at_work, names)):
            with self._changed:
                self._changed.wait_for(lambda: not (self._running and any(map(self.is_at_work, names))))
            self.store_errors()

    def _store_result(self, name: str, result: object) -> None:
        try:
            entry = join_object({"name": name}, result=encode(result, f'the result of the step "{name}"'))
        except PayloadError as error:
            self.mistake(str(error))
        self.flush(entry)

    def _note_error(self, name: str, outcome: Outcome) -> None:
        with self._changed:
            if self._ending and not outcome.final:
                return
            # Every new step renews the budget of attempts.
            is_last = (1 if self._stored_a_step else self.claim["dispatch"]["attempt"]) >= self.claim["max_attempts"]
            if outcome.kind == "failed" and not outcome.final and not self.stop_reason and (is_last or not outcome.retryable):
                self._unsent_errors[name] = outcome
                return
        if outcome.kind == "failed":
            outcome.fields["error"] = f'the step "{name}" failed: {outcome.fields["error"]}'
        self.end_with(outcome)

    def is_at_work(self, name: str) -> bool:
        """Reports whether a step's function runs, or has failed and waits for the others to end."""
        return name in self._running or name in self._unsent_errors

    def has_ended(self, name: str) -> bool:
        """Reports whether a step is known to have an outcome."""
        return name in self._steps and self._steps[name]["state"] != "pending"

    def suspend(self, names: list[str]) -> None:
        """Makes the task wait for these steps, unless the attempt has ended in another way."""
        with self._changed:
            if not (self.stop_reason or self._ending):
                self._awaited.update(names)

    def value(self, name: str, shape: object) -> Any:
        """Returns the result of a step that has ended, or raises its error."""
        step = self._steps[name]
        if error := step.get("error"):
            raise step_error(name, error["code"], error["message"])
        if step.get("missing_payloads"):
            raise StepError(name, "payload_missing", "its stored result is lost or damaged")
        return decode(step.get("result"), shape, f'the result of the step "{name}"')

    def finish(self, outcome: Outcome) -> Outcome:
        """Returns the outcome to record, given the one that the handler asked for. It waits for steps that still run."""
        self.wait_for_work(list(self._used))
        with contextlib.suppress(Interrupt):
            if self._awaited and not self._ending:
                return self._suspension()
        return self.after_stop(self._ending or outcome)

    def _suspension(self) -> Outcome:
        with self._sending, self.calling("storing a step"):
            batches = list(split(self._take_unsent(), MAX_ENTRIES))
            for batch in batches[:-1]:
                self._store(batch)
        store = {"store": join_array(batches[-1])} if batches else {}
        return Outcome("suspended", {"steps": sorted(self._awaited)}, **store)

    def after_stop(self, outcome: Outcome) -> Outcome:
        """Adjusts a failure that a stop may have caused."""
        if outcome.kind != "failed" or outcome.final or self.stop_reason is None:
            return outcome
        # An interrupted attempt runs again and spends nothing. A task with one attempt must start at most once, so it fails.
        if self.stop_reason == STOPPING and self.claim["max_attempts"] != 1:
            return Outcome("snoozed")
        return failure(f"{self.stop_reason}: {outcome.fields['error']}")


def _is_forbidden(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f" or "\ud800" <= character <= "\udfff"
