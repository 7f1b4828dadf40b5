"""Keeps each account's total, and reports when it reaches 100 and when the account goes quiet."""

THRESHOLD = 100
QUIET_AFTER_US = 10_000


def handle(activation):
    now = activation["event_time_us"]
    before = activation.get("state") or 0

    def report(kind, total):
        return {"account": activation["key"]["account"], "kind": kind, "total": total, "ts": now}

    if activation["timer"] == "inactive":
        return {"rows": [report("inactive", before)]}

    total = before + activation["row"]["amount"]
    return {
        "rows": [report("threshold" if before < THRESHOLD <= total else "running", total)],
        "state": total,
        "timers": {"inactive": now + QUIET_AFTER_US},
    }
