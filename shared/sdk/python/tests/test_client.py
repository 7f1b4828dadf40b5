"""The client, against the example programs of errand dev and against a server that plays faults."""

import asyncio
import json
import math
import socket
from datetime import UTC, datetime, timedelta

import pytest

import errand
from support import PATIENCE, scripted

ECHO = errand.Program("echo", "1")
SOME_ID = "25affa09-2fe9-8985-95b3-c7e8945da41c"


def test_an_equal_submission_is_the_same_task(client):
    first, second = client.submit(ECHO, {"a": 1, "b": 2}), client.submit(ECHO, {"b": 2, "a": 1})
    assert (first.created, second.created, second.task_id) == (True, False, first.task_id)


def test_options_reach_the_task(client):
    tomorrow = (datetime.now().astimezone() + timedelta(days=1)).replace(microsecond=0)
    submitted = client.submit(ECHO, 1, run_at=tomorrow, idempotency_key="a&b=c", correlation_key="", priority="high")
    task = client.find("a&b=c")
    assert (task.task_id, task.run_at, task.correlation_key, task.priority) == (submitted.task_id, tomorrow, "", "high")
    assert client.find("another") is None
    assert [task.task_id for task in client.tasks(state="queued")] == [submitted.task_id]
    with pytest.raises(errand.Problem) as refused:
        client.submit(ECHO, 2, idempotency_key="a&b=c")
    assert refused.value.code == "idempotency_conflict"


def test_a_batch_answers_each_item_in_its_place(client):
    data = [math.nan, *range(1, 501), 2**64, "x" * 3_000_000, "last"]
    results = client.submit_batch(errand.Submission(ECHO, item, queue="unserved") for item in data)
    problems = {index: result.pointer for index, result in enumerate(results) if isinstance(result, errand.Problem)}
    assert problems == {0: "/items/0", 501: "/items/501/task/data", 502: "/items/502"}
    assert [client.get(results[index]).data for index in (1, 500, 503)] == [1, 500, "last"]


def test_a_fan_out_larger_than_a_request_keeps_its_order(client):
    items = [str(index) * 600_000 for index in range(5)]
    submitted = client.fan_out(ECHO, items)
    assert client.wait(submitted, timeout=PATIENCE).fan_out.succeeded == 5
    assert [member.result for member in client.members(submitted, returns=str)] == items


def test_a_missing_result_has_its_cause(client):
    with pytest.raises(errand.PayloadError, match=r"\(echo@1\) does not fit list\[int\]: /1 is a string, not an integer"):
        client.run(errand.Program("echo", "1", returns=list[int]), [1, "2"])
    with pytest.raises(errand.WaitTimeout, match='no worker has claimed it from the queue "typo"'):
        client.run(ECHO, 1, queue="typo", timeout=0.01)
    with pytest.raises(errand.TaskFailed, match=r"\(fail@1\) has no result: failed"):
        client.run(errand.Program("fail", "1"), {"permanent": True})
    with pytest.raises(errand.Problem, match="a task's id is a UUID"):
        client.get("../tokens")


def test_schedules(client):
    made = client.schedules.put("nightly", ECHO, {"n": 1}, cron="30 2 * * *", time_zone="Europe/Berlin", overlap="allow", catch_up=0)
    assert (made.next[0].hour, made.next[0].minute, made.task.data) == (2, 30, {"n": 1})
    assert client.schedules.pause("nightly").paused
    assert client.result(client.schedules.run("nightly"), timeout=PATIENCE) == {"n": 1}
    assert not client.schedules.resume("nightly").paused
    assert client.schedules.put("nightly", ECHO, 2, every=timedelta(days=1)).every_ms == 86_400_000
    now = datetime.now(UTC)
    assert client.schedules.backfill("nightly", now - timedelta(days=3), now - timedelta(days=1)) == 2
    assert [schedule.name for schedule in client.schedules.list()] == ["nightly"]
    client.schedules.delete("nightly")
    with pytest.raises(errand.Problem, match="not_found"):
        client.schedules.get("nightly")


def test_the_async_client(url):
    async def main():
        async with errand.AsyncClient(url, namespace="async") as client:
            assert await asyncio.gather(*(client.run(ECHO, n, timeout=PATIENCE) for n in range(20))) == list(range(20))
            squares = await client.fan_out(errand.Program("square", "1"), [2, 3])
            assert [task.state async for task in client.watch(squares, timeout=PATIENCE)] == ["succeeded"]
            assert [member.result async for member in client.members(squares)] == [4, 9]
            assert [schedule async for schedule in client.schedules.list()] == []

    asyncio.run(main())


def test_a_signal_is_repeated_under_one_key():
    throttled = json.dumps({"status": 429, "code": "throttled", "detail": "later"})
    with scripted((502, "Bad Gateway"), None, (429, throttled), (202, "{}")) as (url, requests):
        errand.Client(url).signal(SOME_ID, "go")
    keys = [headers["Idempotency-Key"] for headers, _ in requests]
    assert keys[0]
    assert keys == [keys[0]] * 4


@pytest.mark.parametrize("reply", [(200, "<html>"), (200, '{"ok":true}'), (200, "[]"), (403, '{"message":"Forbidden"}'), (301, "moved")])
def test_another_service_at_the_url_is_named(reply):
    with scripted(reply) as (url, _), pytest.raises(errand.UnexpectedReply, match="not an Errand reply; check the URL"):
        errand.Client(url).submit(ECHO, 1)


def test_a_wrong_url_or_token_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(errand.Unreachable, match="is it running, and is the URL right"):
            errand.Client(f"http://127.0.0.1:{closed.getsockname()[1]}").get(SOME_ID)
    for url in "127.0.0.1:8787", "http://", "http://127.0.0.1:port", "ftp://127.0.0.1":
        with pytest.raises(errand.ErrandError, match="must look like"):
            errand.Client(url)
    with pytest.raises(errand.ErrandError, match="a character that no Errand token has"):
        errand.Client(token="two\nlines")
