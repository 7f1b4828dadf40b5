"""Starts the servers and workers that the tests use, all on loopback."""

import asyncio
import contextlib
import http.server
import json
import os
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

CHECKOUT = Path(__file__).parents[4]
CASES = json.loads((CHECKOUT / "shared/sdk/cases/cases.json").read_text())
BINARY = os.environ.get("ERRAND_TEST_BINARY") or CHECKOUT / "bin/errand"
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
    with process(BINARY, "dev", "--addr", "127.0.0.1:0", "--data", folder, "--json", *flags, stdout=subprocess.PIPE) as running:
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


@contextlib.contextmanager
def scripted(*replies):
    """Yields the URL of a server that gives these replies, or hangs up for None, and the requests that it gets."""
    requests, remaining = [], list(replies)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            requests.append((self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            reply = remaining.pop(0)
            self.close_connection = reply is None
            if reply:
                self.send_response(reply[0])
                self.send_header("Content-Length", str(len(reply[1])))
                self.end_headers()
                self.wfile.write(reply[1].encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
