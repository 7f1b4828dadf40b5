"""Starts the servers and workers that the tests use, all on loopback."""

import asyncio
import contextlib
import json
import os
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

CHECKOUT = Path(__file__).parents[4]
CASES = json.loads((CHECKOUT / "shared/sdk/cases/cases.json").read_text())
PATIENCE = 60


@contextlib.contextmanager
def process(*command, **options):
    """Runs a command until the block ends."""
    with subprocess.Popen(command, text=True, **options) as running:
        try:
            yield running
        finally:
            running.kill()


@contextlib.contextmanager
def dev(folder, *flags):
    """Runs errand dev, and yields its URL."""
    binary = os.environ.get("ERRAND_TEST_BINARY") or CHECKOUT / "bin/errand"
    with process(binary, "dev", "--addr", "127.0.0.1:0", "--data", folder, "--json", *flags, stdout=subprocess.PIPE) as running:
        yield json.loads(running.stdout.readline())["url"]


@contextlib.contextmanager
def serving(worker):
    """Runs a worker on a thread. It is told to stop when the block ends, and is not waited for."""
    thread = threading.Thread(target=lambda: asyncio.run(worker.run()), daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        worker.stop()


def environment(url, **more):
    """Returns the environment of a program that uses the package against url."""
    return {**os.environ, "PYTHONPATH": str(CHECKOUT / "shared/sdk/python/src"), "ERRAND_URL": url, **more}


def until(read, holds=bool):
    """Calls read until what it returns holds."""
    give_up_at = time.monotonic() + PATIENCE
    while not holds(value := read()):
        assert time.monotonic() < give_up_at, f"it is still {value}"
        time.sleep(0.005)
    return value


def plain_request(url, body=None, method=None, token=""):
    """Returns the text of a reply, without using the package."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    with opener.open(urllib.request.Request(url, body and body.encode(), headers, method=method)) as reply:
        return reply.read().decode()
