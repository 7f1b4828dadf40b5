"""The handlers that carry out the shared cases' scripts. shared/sdk/cases/README.md says what each operation does."""

import asyncio
import math
import time
from collections import defaultdict

import errand

SCRIPT = errand.Program("script", "1")

runs = defaultdict(list)
"""The effect key of each run of a name, by task id and name."""


def act(job, op, key, inner):
    keys = runs[job.task_id, op["name"]]
    keys.append(key)
    if "fail" in op and len(keys) <= op.get("times", math.inf):
        raise {
            "retryable": OSError("planned failure"),
            "permanent": errand.Permanent("planned failure"),
            "final": errand.Final("planned failure"),
            "retry_after": errand.RetryAfter("planned failure", 0),
            "snooze": errand.Snooze(0),
        }[op["fail"]]
    return inner(job, op["ops"][0]) if "ops" in op else op.get("value", len(keys))


def do_at_once(job, op):
    match op["op"]:
        case "value":
            return op["value"]
        case "nan":
            return math.nan
        case "text":
            return "x" * op["times"]
        case "act":
            return act(job, op, job.effect_key, None)
        case "runs":
            return len(runs[job.task_id, op["name"]])
        case "keys":
            return len(set(runs[job.task_id, op["name"]]))
        case "load":
            return job.load_checkpoint(None)
        case "continue":
            raise errand.Continue(op["ops"])
        case "reverses":
            return [job.reverses.step, job.reverses.result, any(job.reverses.effect_key in keys for keys in list(runs.values()))]
    raise errand.Permanent(f"there is no operation {op['op']}")


def start(job, op, prefix, inner):
    """Calls the method that starts a step. Its name is prefix and the operation's."""
    method, name, seconds = getattr(job, prefix + op["op"]), op["name"], op["ms"] / 1000 if "ms" in op else None
    match op["op"]:
        case "step":
            return method(name, lambda key: act(job, op, key, inner))
        case "sleep":
            return method(name, seconds)
        case "wait_for":
            return method(name, signal=op.get("signal"), timeout=seconds)
        case "call" | "detach":
            return method(name, SCRIPT, op["ops"])
        case "undo":
            return method(name, SCRIPT, op["ops"], reverses=op.get("target"))
        case "withdraw":
            return method(name, op["target"])
        case "fan_out":
            return method(name, SCRIPT, op["items"], mode="all_settled")


def copies(op):
    return [{**inner, "name": f"{inner['name']}{n}"} for n in range(op["times"]) for inner in op["ops"]] if "times" in op else op["ops"]


def shown(op, value):
    """Returns the value that a case expects of an operation."""
    match op["op"]:
        case "detach":
            return None
        case "fan_out":
            return [value.state, value.succeeded, value.failed]
        case "all":
            return value[: len(op["ops"])]
        case "first":
            return value.name
    return len(value) if op.get("length") else value


def caught(op, error):
    if op.get("catch") and isinstance(error, errand.StepError):
        return error.code
    if op.get("swallow"):
        return None
    raise error


STEPS = ("step", "sleep", "wait_for", "call", "detach", "undo", "withdraw", "fan_out")


def do(job, op):
    match op["op"]:
        case "save":
            return job.save_checkpoint(op["value"])
        case "hold":
            while True:
                job.raise_if_stopped()
                time.sleep(0.01)
        case "members":
            return [member.result for member in job.members(op["name"])]
        case "all":
            return job.all(start(job, inner, "start_", do) for inner in copies(op))
        case "first":
            return job.first(op["name"], [start(job, inner, "start_", do) for inner in op["ops"]])
    return start(job, op, "", do) if op["op"] in STEPS else do_at_once(job, op)


async def do_async(job, op):
    match op["op"]:
        case "save":
            return await job.save_checkpoint(op["value"])
        case "hold":
            await asyncio.Event().wait()
        case "members":
            return [member.result async for member in job.members(op["name"])]
        case "all":
            return await job.all(start(job, inner, "", do_async) for inner in copies(op))
        case "first":
            return await job.first(op["name"], [start(job, inner, "", do_async) for inner in op["ops"]])
    return await start(job, op, "", do_async) if op["op"] in STEPS else do_at_once(job, op)


def script(job):
    values = []
    for op in job.data:
        try:
            values.append(shown(op, do(job, op)))
        except BaseException as error:
            values.append(caught(op, error))
    return values


async def async_script(job):
    values = []
    for op in job.data:
        try:
            values.append(shown(op, await do_async(job, op)))
        except BaseException as error:
            values.append(caught(op, error))
    return values


def echo(job):
    print("this is not the result", repr(job.data))
    return job.data


async def async_echo(job):
    return echo(job)


def worker_for(style, url=None):
    """Returns a worker for the queue "plain" or "async"."""
    worker = errand.Worker(style, url=url)
    worker.handle("script", "1")(script if style == "plain" else async_script)
    worker.handle("echo", "1")(echo if style == "plain" else async_echo)
    return worker
