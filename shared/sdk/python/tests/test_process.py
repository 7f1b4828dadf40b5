"""A worker as a program: its heartbeats, its stops, and its messages when it is set up wrongly."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import errand
from support import PATIENCE, dev, environment, plain_request, process, until

WINDOW = 1
COMMAND = [sys.executable, Path(__file__).with_name("busy_worker.py")]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with dev(tmp_path_factory.mktemp("dev"), "--heartbeat-window", f"{WINDOW}s") as url:
        yield url


def worker_process(url, queue, **options):
    return process(*COMMAND, env=environment(url, ERRAND_QUEUE=queue), **options)


def submit(client, queue, program, data, **options):
    return client.submit(errand.Program(program, "1"), data, queue=queue, **options)


def test_leases_live_while_handlers_hold_the_cpu_the_event_loop_and_the_interpreter(client, url):
    with worker_process(url, "compute"), worker_process(url, "locked"):
        tasks = [submit(client, "compute", program, 3 * WINDOW, max_attempts=1) for program in ("compute", "hold-loop")]
        client.result(submit(client, "locked", "echo", 0), timeout=PATIENCE)
        tasks.append(submit(client, "locked", "hold-lock", 4 * WINDOW, max_attempts=1))
        until(lambda: client.get(tasks[-1]), lambda task: task.progress or task.ended)
        tasks.append(submit(client, "locked", "echo", "it arrives meanwhile", max_attempts=1))
        assert [client.wait(task, timeout=PATIENCE).error for task in tasks] == [None] * 4


def test_a_graceful_stop_gives_tasks_back_unspent(client, url):
    with worker_process(url, "stops") as first:
        tasks = [submit(client, "stops", "pause", manner, max_attempts=2) for manner in ("obeys", "ignores")]
        once_only = submit(client, "stops", "pause", "obeys", max_attempts=1)
        for task in [*tasks, once_only]:
            until(lambda task=task: client.get(task).checkpoint)
        first.terminate()
        assert first.wait(PATIENCE) == 0
    assert "the worker is stopping" in client.get(once_only).error.message
    with worker_process(url, "stops"):
        assert [(task.result, task.attempt) for task in map(client.wait, tasks)] == [(first.pid, 1)] * 2


def test_beats_end_with_a_killed_worker(client, url):
    with worker_process(url, "killed"):
        task = submit(client, "killed", "pause", "ignores", max_attempts=1)
        until(lambda: client.get(task).checkpoint)
    assert client.wait(task, timeout=PATIENCE).error.code == "lost"


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the process through /proc")
def test_the_process_that_beats_is_started_again(client, url):
    with worker_process(url, "restarts") as worker:
        task = submit(client, "restarts", "pause", "obeys")
        until(lambda: client.get(task).checkpoint)
        [keeper] = "".join(children.read_text() for children in Path(f"/proc/{worker.pid}/task").glob("*/children")).split()
        os.kill(int(keeper), signal.SIGKILL)
        assert client.result(submit(client, "restarts", "echo", 1, retry_delay=0), timeout=PATIENCE) == 1


def test_a_worker_that_is_refused_exits_with_the_cause(tmp_path):
    with dev(tmp_path, "--auth") as url:
        admin = (tmp_path / "admin-token").read_text()
        token = json.loads(plain_request(f"{url}/v1/tokens", '{"role":"worker","queues":["mail"]}', token=admin))["token"]
        for settings, cause in [
            ({"ERRAND_TOKEN": "wrong"}, "ERRAND_TOKEN"),
            ({"ERRAND_TOKEN": token, "ERRAND_QUEUE": "other"}, 'queue "other": forbidden'),
            ({"ERRAND_TOKEN": token, "ERRAND_URL": f"{url}/v1"}, "the right URL"),
            ({"ERRAND_URL": "localhost:8787"}, "must look like http://"),
        ]:
            ended = subprocess.run(COMMAND, env=environment(url, **settings), capture_output=True, text=True, timeout=PATIENCE, check=False)
            assert (ended.returncode, cause in ended.stderr, "Traceback" in ended.stderr) == (1, True, False), ended.stderr


def test_a_worker_says_that_it_cannot_reach_the_service_and_keeps_trying():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with worker_process(url, "any", stderr=subprocess.PIPE) as worker:
            lines = [worker.stderr.readline() for _ in range(3)]
            assert all(f"cannot reach Errand at {url}" in line for line in lines[1:]), lines
            worker.send_signal(signal.SIGINT)
            assert worker.wait(PATIENCE) == 0
