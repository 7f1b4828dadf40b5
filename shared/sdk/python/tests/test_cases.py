"""The cases that every language passes."""

import json

import pytest

import errand
import errand.testing
from script import SCRIPT, worker_for
from support import CASES, PATIENCE, plain_request, serving, until


@pytest.fixture(scope="module", params=["plain", "async"])
def queue(request, url):
    with serving(worker_for(request.param, url)):
        yield request.param


@pytest.mark.parametrize("text", CASES["unchanged"], ids=range(len(CASES["unchanged"])))
def test_data_is_unchanged_by_a_handler_that_prints(client, url, queue, text):
    submitted = client.submit(errand.Program("echo", "1"), json.loads(text), queue=queue)
    assert repr(client.result(submitted, timeout=PATIENCE)) == repr(json.loads(text))
    reply = plain_request(f"{url}/v1/tasks/{submitted.task_id}")
    assert f'"data":{text}' in reply
    assert f'"result":{text}' in reply


@pytest.mark.parametrize("case", CASES["scripts"], ids=lambda case: case["name"])
def test_script(client, queue, case):
    submitted = client.submit(SCRIPT, case["script"], queue=queue, retry_delay=case.get("retry_delay_ms", 0) / 1000)
    for action in case.get("actions", ()):
        until(
            lambda: client.get(submitted), lambda task, when=action["when"]: task.checkpoint if when == "checkpoint" else task.state == when
        )
        match action["do"]:
            case "signal":
                client.signal(submitted, action["name"], action["value"])
            case "retry":
                client.retry(submitted, from_step=action.get("name"))
            case operation:
                getattr(client, operation)(submitted)

    task, expected = until(lambda: client.get(submitted), lambda task: task.ended and task.undo != "running"), case["expect"]
    assert expected.get("error", "") in (task.error.message if task.error else "")
    steps = {step.name: step for step in client.steps(task)}
    found = vars(task) | {
        "error": expected.get("error"),
        "step_count": len(steps),
        "steps": {name: step.state for name, step in steps.items()},
        "tasks": {name: client.result(steps[name].task_id, timeout=PATIENCE) for name in expected.get("tasks", ())},
    }
    assert {name: found[name] for name in expected} == expected, task.error


def needs_no_service(case):
    """Module errand.testing has no operator and no limit on sizes, and it stops at a continue-as-new."""
    only_signals = all(action["do"] == "signal" for action in case.get("actions", ()))
    return only_signals and not any(op["op"] in ("continue", "text") for op in case["script"])


@pytest.mark.parametrize("style", ["plain", "async"])
@pytest.mark.parametrize("case", [case for case in CASES["scripts"] if needs_no_service(case)], ids=lambda case: case["name"])
def test_script_without_a_service(style, case):
    worker, signals, expected = worker_for(style), {}, case["expect"]
    for action in case.get("actions", ()):
        signals.setdefault(action["name"], []).append(action["value"])
    run = errand.testing.run(worker.handlers["script", "1"], case["script"], signals=signals, worker=worker)
    assert (run.state, run.result) == (expected["state"], expected.get("result")), run.error
    assert expected.get("error", "") in (run.error or "")
    if "attempt" in expected:
        assert run.attempts == expected["attempt"]
    if "steps" in expected:
        assert {name: step.state for name, step in run.steps.items()} == expected["steps"]
    assert [task.step for task in run.undos + run.started if task.step in expected.get("tasks", ())] == list(expected.get("tasks", ()))
