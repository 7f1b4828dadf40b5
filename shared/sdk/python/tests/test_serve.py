"""A worker under `errand worker --serve`."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import errand
from support import BINARY, PATIENCE, dev, environment, plain_request, process, until

SERVE = [BINARY, "worker", "--serve"]
WORKER = ["--", sys.executable, Path(__file__).with_name("served_worker.py")]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with dev(tmp_path_factory.mktemp("dev"), "--heartbeat-window", "2s") as url:
        yield url


@contextlib.contextmanager
def served(url, queue, tmp_path, **variables):
    with process(*SERVE, "--queue", queue, *WORKER, env=environment(url, PID_FILE=str(tmp_path / "pid"), **variables)) as running:
        yield running


def submit(client, queue, program, data, max_attempts=2):
    return client.submit(errand.Program(program, "1"), data, queue=queue, max_attempts=max_attempts, retry_delay=0)


def outcomes(url, task):
    """Returns how the task's attempts ended, newest first."""
    return [attempt.get("outcome") for attempt in json.loads(plain_request(f"{url}/v1/tasks/{task.task_id}/attempts"))["items"]]


def test_a_crashed_program_is_restarted_and_spends_an_attempt(client, url, tmp_path):
    with served(url, "crashes", tmp_path):
        once = client.wait(submit(client, "crashes", "crash", 1), timeout=PATIENCE)
        ran = [outcome for outcome in outcomes(url, once) if outcome != "snoozed"]
        assert (once.result, once.attempt, ran) == (1, 2, ["succeeded", "failed"])
        always = client.wait(submit(client, "crashes", "crash", 99), timeout=PATIENCE)
        assert "the worker's process ended: exit status 3" in always.error.message


def test_an_attempt_that_was_frozen_past_its_lease_is_not_settled_at_the_thaw(client, url, tmp_path):
    with served(url, "frozen", tmp_path) as server:
        task = submit(client, "frozen", "hold", "returns", max_attempts=5)
        until(lambda: client.get(task).checkpoint)
        frozen = [server.pid, int((tmp_path / "pid").read_text())]
        try:
            for pid in frozen:
                os.kill(pid, signal.SIGSTOP)
            until(lambda: "lost" in outcomes(url, client.get(task)))
        finally:
            for pid in frozen:
                os.kill(pid, signal.SIGCONT)
        ended = client.wait(task, timeout=PATIENCE)
        assert (ended.result, outcomes(url, ended).count("succeeded")) == ("resumed", 1)


def test_a_cancelled_handler_that_keeps_the_only_slot_has_its_program_restarted(client, url, tmp_path):
    with served(url, "hangs", tmp_path, CONCURRENCY="1"):
        hung = submit(client, "hangs", "hang", 0)
        until(lambda: client.get(hung).checkpoint)
        client.cancel(hung)
        assert client.result(submit(client, "hangs", "echo", 7), timeout=PATIENCE) == 7


def test_large_fan_outs_pass_and_a_stop_gives_tasks_back_unspent(client, url, tmp_path):
    with served(url, "flows", tmp_path) as server:
        assert client.result(submit(client, "flows", "flow", 600_000), timeout=PATIENCE) == [3_000_000, 2**64 - 1]
        task = submit(client, "flows", "hold", "obeys")
        until(lambda: client.get(task).checkpoint)
        server.terminate()
        assert server.wait(PATIENCE) == 0
    assert set(outcomes(url, client.get(task))) == {"snoozed"}


def test_a_program_that_cannot_start_ends_the_command_with_the_cause(url):
    for code, cause in [
        ("import no_such_module", "exit status 1, before it asked for work"),
        ("import errand; w = errand.Worker('other'); w.handle('a', '1')(lambda job: 1); w.start()", 'its code names "other"'),
    ]:
        command = [*SERVE, "--queue", "mine", "--", sys.executable, "-c", code]
        ended = subprocess.run(command, env=environment(url), capture_output=True, text=True, timeout=PATIENCE, check=False)
        assert (ended.returncode, cause in ended.stderr) == (1, True), ended.stderr
