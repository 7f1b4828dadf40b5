"""A worker program for the tests of `errand worker --serve` and of the Lambda layer. It writes its process id to PID_FILE."""

import os
import time
from pathlib import Path

import errand

worker = errand.Worker(stop_timeout=0.5, concurrency=int(os.environ.get("CONCURRENCY", "8")))


@worker.handle("echo", "1")
def echo(job):
    return job.data


@worker.handle("crash", "1")
def crash(job):
    """Ends the process on as many attempts as its data says."""
    first = job.step("first", lambda key: job.attempt)
    if job.attempt <= job.data:
        os._exit(3)
    return first


@worker.handle("hold", "1")
def hold(job):
    """Waits on its first run until it is told to stop, and then returns all the same if its data says so."""
    if job.load_checkpoint(False):
        return "resumed"
    job.save_checkpoint(True)
    try:
        while True:
            job.raise_if_stopped()
            time.sleep(0.01)
    except errand.Interrupt:
        if job.data != "returns":
            raise
    return "stale"


@worker.handle("hang", "1")
def hang(job):
    job.save_checkpoint(True)
    time.sleep(600)


@worker.handle("flow", "1")
def flow(job):
    """Fans out five items of as many bytes as its data says."""
    print("printing is harmless")
    job.fan_out("echoes", echo, ["x" * job.data] * 5)
    total = job.step("total", lambda key: sum(len(member.result) for member in job.members("echoes")))
    return job.call("child", echo, [total, 2**64 - 1])


Path(os.environ["PID_FILE"]).write_text(str(os.getpid()))
worker.start()
