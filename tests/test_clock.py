"""One query against a clock, async judges, and callers who share a model. The clock here moves only when told to."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from mock_server import MockServer
from test_reranking import MatrixJudge, N, make_lists, own_folder  # noqa: F401

import duelrank
from duelrank.algorithms.registry import PAIRWISE
from duelrank.oracles.llm import clock, sharing
from duelrank.oracles.llm.replay import load_judgements
from duelrank.oracles.llm.stopping import stop_signal

EVERY_PAIR = {"algorithm": "all-pairs", "oracle": "one-way"}
PASSAGES = make_lists(1)[0].passages
MATRIX = MatrixJudge().matrices[0]
PATIENCE = 30  # so that a test fails, and does not hang


@pytest.fixture
def now(monkeypatch):
    monkeypatch.setattr(clock, "time", now := SimpleNamespace(seconds=0, monotonic=lambda: now.seconds))
    monkeypatch.setattr(clock, "POLL_SECONDS", 0.002)
    return now


def look_up(query, first, second):
    return MATRIX[int(first.split()[1]), int(second.split()[1])]


async def look_up_later(query, first, second):
    await asyncio.sleep(0)
    return look_up(query, first, second)


def let_late_work_end():
    for thread in threading.enumerate():
        if thread.name.startswith(("duelrank-judge", "duelrank-rerank")):
            thread.join(PATIENCE)
            assert not thread.is_alive()


@pytest.mark.parametrize("algorithm", [name for name in PAIRWISE if name != "first-stage"])
def test_a_deadline_returns_while_a_call_hangs_and_its_answer_is_kept(now, algorithm):
    def judge(*prompt):
        asked.append(prompt)
        if len(asked) == 8:
            now.seconds = 2
            assert returned.wait(PATIENCE)
        return look_up(*prompt)

    judge.identity, asked, returned = "slow", [], threading.Event()
    settings = {"algorithm": algorithm, "k": 4}
    ranking = duelrank.rerank("q", PASSAGES, judge, deadline=1, store="s.sqlite", **settings)
    returned.set()
    let_late_work_end()
    assert ranking == replace(duelrank.rerank("q", PASSAGES, look_up, budget=7, **settings), timed_out=True)
    assert (np.diff(ranking.scores[ranking.order]) < 0).all()
    assert len(asked) == len(load_judgements("s.sqlite")) == 8


def test_a_deadline_that_is_far_off_or_past(now):
    whole = duelrank.rerank("q", PASSAGES, look_up)
    assert duelrank.rerank("q", PASSAGES, look_up, deadline=5) == whole and not whole.timed_out
    late = duelrank.rerank("q", PASSAGES, lambda *_: 1 / 0, deadline=0)
    assert (late.order, late.calls, late.rounds, late.timed_out) == (list(range(N)), 0, 0, True)
    with pytest.raises(ZeroDivisionError):
        duelrank.rerank("q", PASSAGES, lambda *_: 1 / 0, deadline=5)


@pytest.mark.parametrize("deadline", [-1, np.nan, "2", True])
def test_a_deadline_is_a_number_of_seconds(deadline):
    with pytest.raises(duelrank.InputError, match="deadline must be"):
        duelrank.rerank("q", PASSAGES, look_up, deadline=deadline)


def test_a_slow_server_is_asked_no_more_and_what_was_in_flight_is_stored(now, monkeypatch):
    def script(number, body):
        if number == 5 + 3:
            now.seconds = 2
        if number > 5:
            assert returned.wait(PATIENCE)

    pytest.importorskip("openai")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    returned = threading.Event()
    with MockServer(script=script) as server:
        judge = duelrank.llm_judge(base_url=server.url, concurrency=3)
        ranking = duelrank.rerank("q", PASSAGES, judge, **EVERY_PAIR, deadline=1, store="s.sqlite")
        returned.set()
        let_late_work_end()
    assert ranking.timed_out and 1 <= ranking.calls <= 5
    assert len(server.requests) == len(load_judgements("s.sqlite")) == 5 + 3


def test_a_limit_on_rounds():
    expected = duelrank.rank(MATRIX, algorithm="quick", max_rounds=2)
    ranking = duelrank.rerank("query 0", PASSAGES, judge := MatrixJudge(), algorithm="quick", max_rounds=2)
    assert (ranking.order, ranking.rounds, len(judge.asked)) == (expected.order, 2, expected.calls)
    assert {each.rounds for each in duelrank.rerank_lists(make_lists(3), MatrixJudge(3), max_rounds=4).rankings} == {4}


class AsyncCall:
    __call__ = staticmethod(look_up_later)


class AsyncMargins:
    async def margins(self, query, pairs):
        return [await look_up_later(query, *pair) for pair in pairs]


@pytest.mark.parametrize("judge", [look_up_later, lambda *texts: look_up_later(*texts), AsyncCall(), AsyncMargins()])
def test_an_async_judge_from_plain_code_inside_a_loop_and_awaited(judge):
    async def in_a_loop():
        awaited = await duelrank.arerank("q", PASSAGES, judge, 4, algorithm="quick", deadline=10 * PATIENCE)
        return [duelrank.rerank("q", PASSAGES, judge, 4, algorithm="quick"), awaited]

    expected = duelrank.rerank("q", PASSAGES, look_up, 4, algorithm="quick")
    assert [duelrank.rerank("q", PASSAGES, judge, 4, algorithm="quick"), *asyncio.run(in_a_loop())] == [expected] * 3
    many = [duelrank.rerank_lists(make_lists(3), each, budget=20).run for each in (judge, look_up)]
    assert many[0] == many[1]


def test_an_awaited_rerank_asks_a_round_at_once_on_the_callers_loop():
    async def main():
        async def judge(*prompt):
            assert asyncio.get_running_loop() is loop
            await together.wait()
            return look_up(*prompt)

        loop, together = asyncio.get_running_loop(), asyncio.Barrier(10)
        return await asyncio.wait_for(duelrank.arerank("q", PASSAGES[:5], judge, **EVERY_PAIR), PATIENCE)

    assert asyncio.run(main()).calls == 10


@pytest.mark.filterwarnings("error")
def test_a_call_that_is_made_but_stopped_before_it_starts_leaves_no_warning():
    def judge(*prompt):
        stop_signal().set()
        return look_up_later(*prompt)

    assert duelrank.rerank("q", PASSAGES, judge).calls == 0


def test_a_failing_async_call_loses_none_of_the_others():
    async def judge(query, first, second):
        await together.wait()
        return 1 / 0 if (first, second) == tuple(PASSAGES[:2]) else 1.0

    judge.identity, together = "failing", asyncio.Barrier(10)
    with pytest.raises(ZeroDivisionError, match="about 'passage 0' and 'passage 1'"):
        duelrank.rerank("q", PASSAGES[:5], judge, **EVERY_PAIR, store="s.sqlite", deadline=PATIENCE)
    assert len(load_judgements("s.sqlite")) == 9


@pytest.mark.parametrize("store", [None, "s.sqlite"])
def test_cancelling_stops_the_calls_and_waits_for_those_in_flight_only_to_store_them(store):
    async def main():
        async def judge(*prompt):
            asked.append(prompt)
            if len(asked) == 3:
                task.cancel()
                await asyncio.wait_for(released.wait(), 2 * PATIENCE)
            answered.append(prompt)
            return look_up(*prompt)

        judge.identity, released = "cancelled", asyncio.Event()
        task = asyncio.create_task(duelrank.arerank("q", PASSAGES, judge, store=store))
        with pytest.raises(asyncio.CancelledError):
            await task
        if store:
            released.set()
        await asyncio.to_thread(let_late_work_end)

    asked, answered = [], []
    asyncio.run(main())
    assert (len(asked), len(answered)) == (3, 3 if store else 2)
    assert not store or len(load_judgements(store)) == 3


class Model(MatrixJudge):
    """Every caller has joined before any asks. Query 0 may have a prompt that makes any batch fail."""

    takes_turns = True

    def __init__(self, callers, fails):
        super().__init__(callers)
        self.together, self.fails = threading.Barrier(callers), fails

    def lengths(self, query, passages):
        self.together.wait(PATIENCE)
        return super().lengths(query, passages)

    def answer(self, prompts):
        if self.fails and any(prompt.query == "query 0" for prompt in prompts):
            raise duelrank.JudgeError("not finite")
        return super().answer(prompts)


@pytest.mark.parametrize("fails", [False, True])
def test_concurrent_callers_share_batches_but_not_failures(monkeypatch, fails):
    def rerank(number):
        with pytest.raises(duelrank.JudgeError) if fails and number == 0 else nullcontext():
            return duelrank.rerank(f"query {number}", PASSAGES, judge, unit="tokens", max_rounds=12).order

    monkeypatch.setattr(sharing, "PATIENCE", PATIENCE)
    judge = Model(4, fails)
    with ThreadPoolExecutor(4) as threads:
        orders = list(threads.map(rerank, range(4)))
    assert orders[fails:] == [duelrank.rank(matrix, max_rounds=12).order for matrix in judge.matrices[int(fails) :]]
    assert len(judge.asked) == len(set(judge.asked)) == 12 * (4 - fails)
    assert fails or [len(batch) for batch in judge.batches] == [4] * 12
