"""What is particular to Python's handlers, and the features that the shared cases leave out."""

import asyncio
import contextlib
import logging
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

import errand
import errand.testing
from errand._http import Transport
from support import PATIENCE, dev, plain_request, scripted, serving, until

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@dataclass
class Order:
    cents: int


@pytest.fixture
def worker(url, request):
    return errand.Worker(request.node.name[-100:], url=url)


def test_data_and_results_have_the_types_of_the_annotations(client, worker):
    @worker.handle("double", "1")
    def double(job: errand.Job[Order]) -> Order:
        def work(key: str) -> Order:
            return Order(2 * job.data.cents)

        return Order(job.step("annotated", work).cents + job.step("told", lambda key: job.data, returns=Order).cents)

    with serving(worker):
        assert client.run(double, Order(2**62), timeout=PATIENCE) == Order(3 * 2**62)
        with pytest.raises(errand.TaskFailed, match="the data for double@1 does not fit Order: /cents is a string") as failed:
            client.run(double, {"cents": "1"}, timeout=PATIENCE)
        assert failed.value.task.attempt == 1


def test_an_error_shows_where_it_was_raised_and_is_not_quoted_in_the_log(client, worker, caplog):
    @worker.handle("fail", "1", backoff=(timedelta(hours=2), timedelta(hours=4)))
    def fail(job):
        raise KeyError(job.data)

    with serving(worker):
        submitted = client.submit(fail, "secret")
        task = until(lambda: client.get(submitted), lambda task: task.error)
    assert task.error.message.startswith(f"KeyError: 'secret'\n  in fail ({__file__}:")
    assert timedelta(minutes=59) < task.wait_until - task.started_at < timedelta(minutes=121)
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text


def test_a_handler_that_exits_fails_only_its_attempt(client, worker):
    @worker.handle("exit", "1")
    async def exit_once(job):
        if job.attempt == 1:
            raise SystemExit(3)
        return job.attempt

    with serving(worker):
        assert client.run(exit_once, None, retry_delay=0, timeout=PATIENCE) == 2


def test_a_client_sees_progress_and_a_cancelled_attempt_is_still_settled(client, worker, caplog):
    caplog.set_level(logging.INFO, "errand")

    @worker.handle("slow", "1")
    async def slow(job):
        job.progress(1, 4, "é" * 200)
        await asyncio.Event().wait()

    with serving(worker):
        submitted = client.submit(slow, None)
        updates = client.watch(submitted, timeout=PATIENCE)
        assert next(updates).progress == errand.Progress(1, 4, "é" * 128)
        client.cancel(submitted)
        assert [task.state for task in updates] == ["cancelled"]
        until(lambda: "an outcome (failed) was not recorded: lease_lost" in caplog.text)


def test_a_handler_is_stopped_once_the_service_has_been_gone_for_a_window(tmp_path):
    jobs = []
    with contextlib.ExitStack() as service:
        url = service.enter_context(dev(tmp_path, "--heartbeat-window", "1s"))
        worker = errand.Worker("gone", url=url, stop_timeout=0)

        @worker.handle("hold", "1")
        async def hold(job):
            jobs.append(job)
            await asyncio.Event().wait()

        with serving(worker):
            errand.Client(url).submit(hold, None, traceparent=TRACEPARENT)
            job = until(lambda: jobs)[0]
            service.close()
            assert "could not be reached" in until(lambda: job.stop_reason)
    assert job.labels["errand.traceparent"] == TRACEPARENT


def test_a_claim_from_an_older_service_is_given_back():
    claim = '{"lease":"old","dispatch":{"heartbeat_window_ms":0},"attempt_timeout_ms":60000}'
    with scripted((200, claim), (200, "{}")) as (url, requests):
        worker = errand.Worker(url=url)
        worker.handle("any", "1")(lambda job: None)
        with pytest.raises(errand.ErrandError, match="older than this package"):
            asyncio.run(worker.run())
    assert requests[1][1] == {"lease": "old", "outcome": {"kind": "snoozed"}}


def test_a_broken_worker_leaves_a_backlog_to_a_healthy_one(client, worker, url, caplog):
    program, healthy = errand.Program("divide", "1", queue=worker.queue), errand.Worker(worker.queue, url=url)
    broken = errand.Worker(worker.queue, url=url, concurrency=1)
    broken.handle("divide", "1")(lambda job: job.data / 0)
    healthy.handle("divide", "1")(lambda job: job.data / 1)
    backlog = client.fan_out(program, range(50), max_attempts=1, mode="all_settled")
    with serving(broken):
        until(lambda: "slows its claims of divide@1" in caplog.text)
        with serving(healthy):
            assert client.wait(backlog, timeout=PATIENCE).fan_out.succeeded >= 40


def test_a_snooze_can_hold_a_limit(client, worker, url):
    plain_request(f"{url}/v1/limits/crm", '{"match":{"programs":["held"]},"concurrency":5}', "PUT")

    @worker.handle("held", "1")
    def held(job):
        raise errand.Snooze(timedelta(hours=1), hold_limit="crm")

    with serving(worker):
        first = client.submit(held, 1)
        until(lambda: client.get(first).wait_reason == "snoozed")
        second = client.submit(held, 2)
        assert until(lambda: client.get(second), lambda task: task.wait_reason not in (None, "worker")).limit == "crm"


def test_a_fan_out_step_uploads_items_that_do_not_fit_a_request(client, worker):
    length = worker.handle("length", "1")(lambda job: len(job.data))

    @worker.handle("parent", "1")
    def parent(job):
        job.fan_out("parts", length, ("x" * 700_000 for _ in range(4)))
        return job.step("sum", lambda key: sum(member.result for member in job.members("parts", returns=int)))

    with serving(worker):
        assert client.run(parent, None, timeout=PATIENCE) == 2_800_000


def test_steps_really_run_side_by_side():
    meeting = threading.Barrier(3, timeout=PATIENCE)
    handler = errand.Worker().handle("meet", "1")(lambda job: job.all([job.start_step(name, lambda key: meeting.wait()) for name in "abc"]))
    assert sorted(errand.testing.run(handler, None).result) == [0, 1, 2]


@pytest.mark.parametrize("join", ["gather", "task group"])
def test_async_branches_all_start_before_the_task_waits(join):
    @errand.Worker().handle("branches", "1")
    async def branches(job):
        async def branch(hours):
            await job.step(f"before-{hours}", lambda key: asyncio.sleep(0.001 * hours))
            await job.sleep(f"sleep-{hours}", timedelta(hours=hours))
            return hours

        if join == "gather":
            return await asyncio.gather(*map(branch, (1, 2, 3)))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(branch(hours)) for hours in (1, 2, 3)]
        return [task.result() for task in tasks]

    run = errand.testing.run(branches, None)
    assert (run.result, run.elapsed) == ([1, 2, 3], timedelta(hours=3))


def test_a_wait_passes_except_exception_and_runs_finally():
    seen = []

    @errand.Worker().handle("wait", "1")
    def wait(job):
        try:
            job.wait_for("never")
        except Exception:
            seen.append("except")
        finally:
            seen.append("finally")

    assert (errand.testing.run(wait, None).state, seen) == ("waiting", ["finally"])


def test_a_unit_test_leaves_no_asyncio_task_pending():
    left = []

    @errand.Worker().handle("careless", "1")
    async def careless(job):
        left.append(asyncio.create_task(asyncio.Event().wait()))

    assert errand.testing.run(careless, None).state == "succeeded"
    assert left[0].cancelled()


CHILD = errand.Program("child", "1")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            lambda job: job.step("a", lambda key: {"x": [float("inf")]}),
            'the result of the step "a" cannot be written as JSON: /x/0 is Infinity',
        ),
        (
            lambda job: job.step("a", lambda key: 1, returns=str),
            'the result of the step "a" does not fit str: it is an integer, not a string',
        ),
        (lambda job: job.step("a\n", print), "without control characters"),
        (lambda job: job.sleep("a", "1h"), "a duration is a timedelta"),
        (lambda job: job.call("a", "child", 1), "a program is a handler"),
        (lambda job: job.call("a", CHILD, 1, retries=1), "there is no option 'retries'"),
        (lambda job: job.call("a", CHILD, 1, run_at=datetime.now(UTC).replace(tzinfo=None)), "with a time zone"),
        (lambda job: job.sleep("stored", 1), "is stored with the kind work, not sleep"),
        (lambda job: job.progress(0.5), "progress is counted in integers"),
    ],
)
def test_a_mistake_fails_the_task_at_once_and_by_name(body, cause):
    run = errand.testing.run(errand.Worker().handle("mistake", "1")(body), None, steps={"stored": 1})
    assert cause in run.error
    assert run.attempts == 1


def test_stand_ins_replace_children_and_members():
    @errand.Worker().handle("parent", "1")
    def parent(job):
        return [job.call("one", CHILD, 1), job.fan_out("many", CHILD, [1, 2, 3]).state, [member.state for member in job.members("many")]]

    run = errand.testing.run(parent, None, children={"one": "done", "many": [1, OSError("down"), 3]})
    assert run.result == ["done", "failed", ["succeeded", "failed", "cancelled"]]
    with pytest.raises(LookupError, match='nothing runs child@1 for the step "one"'):
        errand.testing.run(parent, None)


def test_a_handler_is_checked_when_it_is_registered():
    worker = errand.Worker()

    async def takes_the_wrong_job(job: errand.Job[int]): ...

    with pytest.raises(TypeError, match=r"is async, so its argument is an errand\.AsyncJob"):
        worker.handle("a", "1")(takes_the_wrong_job)
    with pytest.raises(TypeError, match="must take one argument"):
        worker.handle("a", "1")(lambda: None)
    with pytest.raises(ValueError, match="not 'Upper'"):
        worker.handle("Upper", "1")(lambda job: None)
    worker.handle("a", "1")(lambda job: None)
    with pytest.raises(ValueError, match="a@1 has a handler already"):
        worker.handle("a", "1")(lambda job: None)


def test_a_stop_does_not_give_back_a_task_whose_result_is_on_its_way(client, url, request, monkeypatch):
    worker = errand.Worker(request.node.name, url=url, stop_timeout=0)
    program = worker.handle("done", "1")(lambda job: "done")
    send, is_held = Transport.request, threading.Event()

    def hold_the_first_outcome(transport, method, path, *body, **options):
        if path == "/v1/work/settle" and not is_held.is_set():
            is_held.set()
            running.join(PATIENCE)
        return send(transport, method, path, *body, **options)

    monkeypatch.setattr(Transport, "request", hold_the_first_outcome)
    with serving(worker) as running:
        task = client.submit(program, None)
        assert is_held.wait(PATIENCE)
    running.join(PATIENCE)
    assert client.get(task).state == "succeeded"
