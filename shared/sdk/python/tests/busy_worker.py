"""A worker program whose handlers misbehave, for the tests that need a process of its own."""

import ctypes
import os
import time

import errand

worker = errand.Worker(stop_timeout=0.5)


@worker.handle("echo", "1")
def echo(job):
    return job.data


@worker.handle("compute", "1")
def compute(job):
    end = time.monotonic() + job.data
    while time.monotonic() < end:
        pass


@worker.handle("hold-loop", "1")
async def hold_loop(job):
    time.sleep(job.data)  # noqa: ASYNC251


@worker.handle("hold-lock", "1")
def hold_lock(job):
    job.progress(1)
    ctypes.PyDLL(None).sleep(job.data)  # A PyDLL's functions are called without releasing the global interpreter lock.


@worker.handle("pause", "1")
def pause(job):
    """Waits on its first run until it is told to stop, or for ever. A later run returns the checkpoint."""
    if checkpoint := job.load_checkpoint(None):
        return checkpoint
    job.save_checkpoint(os.getpid())
    while True:
        if job.data == "obeys":
            job.raise_if_stopped()
        time.sleep(0.01)


worker.start()
