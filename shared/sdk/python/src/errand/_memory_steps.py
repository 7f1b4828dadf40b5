"""The service's rules for steps, in memory and on a clock that jumps, for module errand.testing."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from ._encode import join_array, join_object
from ._line import Json

_START = datetime(2000, 1, 1, tzinfo=UTC)
_KINDS = {
    "sleep_ms": "sleep",
    "signal": "signal",
    "call": "call",
    "fan_out": "fan_out",
    "any": "any",
    "undo": "undo",
    "withdraw": "withdraw",
}


class MemorySteps:
    """A Line for one run. run_task gets a step's name, its call or fan-out, and a member's index, and returns a result or an error."""

    def __init__(self, signals: dict[str, list[object]], run_task: Callable[[str, Json, int | None], Json]) -> None:
        self.steps: dict[str, Json] = {}
        self.entries: dict[str, Json] = {}
        self.undos: list[str] = []
        self.kept: Json = {}
        """The checkpoint and the progress."""
        self.now_ms = 0
        self._signals, self._run_task = signals, run_task
        self._due: dict[str, int] = {}
        self._ended: list[str] = []
        self._members: dict[str, list[Json]] = {}

    def beat(self, **encoded: bytes) -> None:
        self.kept |= {name: json.loads(value) for name, value in encoded.items()}

    def report_progress(self, progress: Json) -> None:
        self.kept["progress"] = progress

    def store_steps(self, entries: list[bytes]) -> list[Json]:
        stored: list[Json] = json.loads(json.dumps([self.add(json.loads(entry)) for entry in entries]))
        return stored

    def more_steps(self, cursor: str) -> Iterator[Json]:
        return iter(())

    def members(self, step: str) -> Iterator[Json]:
        return iter(self._members.get(step, ()))

    def fan_out(self, fields: Mapping[str, object], items: list[bytes]) -> bytes:
        return join_object(fields, items=join_array(items))

    def add(self, entry: Json) -> Json:
        """Stores a step unless its name is taken, and returns it."""
        name = entry["name"]
        if name in self.steps:
            return self.steps[name]
        kind = "detached" if entry.get("call", {}).get("detached") else next((_KINDS[key] for key in _KINDS if key in entry), "work")
        self.entries[name], self.steps[name] = entry, {"name": name, "kind": kind, "state": "pending", "created_at": self._now()}
        if (delay := entry.get("sleep_ms", entry.get("timeout_ms"))) is not None:
            self._due[name] = self.now_ms + delay
        match kind:
            case "work":
                self._end(name, _failed("failed", entry["error"]) if "error" in entry else {"result": entry["result"]})
            case "detached":
                self._end(name, {"result": f"task-of-{name}"})
            case "undo":
                self.undos.append(name)
                self._end(name, {})
            case "withdraw":
                self.undos = [undo for undo in self.undos if undo != entry["withdraw"]]
                self._withdraw(entry["withdraw"], name)
                self._end(name, {})
            case "any" if winner := next((ended for ended in self._ended if ended in entry["any"]), None):
                self._decide(name, winner)
        return self.steps[name]

    def wait_for(self, names: list[str]) -> bool:
        """Ends pending steps until these have ended. It returns False if only a signal could end one."""
        while any(self._is_pending(name) for name in names):
            if not any(self._end_at_once(name) for name in self.steps if self._is_pending(name)):
                timers = [name for name in self._due if self._is_pending(name)]
                if not timers:
                    return False
                name = min(timers, key=self._due.__getitem__)
                self.now_ms, signal = max(self.now_ms, self._due[name]), self.entries[name].get("signal")
                self._end(name, _failed("timed_out", f'no signal "{signal}" came in time') if signal else {})
        return True

    def _end_at_once(self, name: str) -> bool:
        match self.entries[name]:
            case {"signal": signal} if self._signals.get(signal):
                self._end(name, {"result": self._signals[signal].pop(0)})
            case {"call": call}:
                self._end(name, self._run_task(name, call, None))
            case {"fan_out": fan_out}:
                self._end(name, {"result": self._run_members(name, fan_out)})
            case _:
                return False
        return True

    def _run_members(self, name: str, fan_out: Json) -> Json:
        mode, counts = fan_out.get("mode", "all"), {"succeeded": 0, "failed": 0, "cancelled": 0}
        members, verdict = self._members.setdefault(name, []), None
        for index, item in enumerate(fan_out["items"]):
            outcome = {} if verdict else self._run_task(name, {**fan_out, "data": item}, index)
            state = "cancelled" if verdict else "failed" if "error" in outcome else "succeeded"
            members.append({"index": index, "state": state, "attempt": 0 if verdict else 1, "data": item, **outcome})
            counts[state] += 1
            if mode == "race" or (mode == "all" and counts["failed"] > fan_out.get("max_failures", 0)):
                verdict = verdict or state
        return {"state": verdict or "succeeded", "total": len(members), **counts, **({"winner": 0} if mode == "race" else {})}

    def _end(self, name: str, outcome: Json) -> None:
        self.steps[name] |= {"state": "failed" if "error" in outcome else "succeeded", "ended_at": self._now(), **outcome}
        self._ended.append(name)
        for race, entry in self.entries.items():
            if name in entry.get("any", ()) and self._is_pending(race):
                self._decide(race, name)

    def _decide(self, race: str, winner: str) -> None:
        self._end(race, {"result": winner})
        for loser in self.entries[race]["any"]:
            if self.steps[loser]["kind"] == "signal":
                self._withdraw(loser, race)

    def _withdraw(self, name: str, by: str) -> None:
        if self._is_pending(name):
            self._end(name, _failed("withdrawn", f'the step "{by}" withdrew it'))

    def _is_pending(self, name: str) -> bool:
        return name in self.steps and self.steps[name]["state"] == "pending"

    def _now(self) -> str:
        return (_START + timedelta(milliseconds=self.now_ms)).isoformat()


def _failed(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}
