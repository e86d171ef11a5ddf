"""Served judges, against a mock on loopback, and whole commands run through one."""

import contextvars
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mock_server import MockServer, completion, true_margin, true_scores

import duelrank
from duelrank.cli.main import run
from duelrank.corpora.judgements import read_judgements
from duelrank.oracles.llm.judge import Answer, Cut, Unanswered
from duelrank.oracles.llm.prompts import DEFAULT_TEMPLATE, Prompt
from duelrank.oracles.llm.stopping import STOP
from duelrank.oracles.llm.store import Store

pytest.importorskip("openai")

PASSAGES = [f"passage {number}" for number in (3, 11, 5, 0, 9, 14, 1, 7)]
PAIRS = [(a, b) for a in PASSAGES[:4] for b in PASSAGES[:4] if a != b]
KEY = "sk-very-secret"


@pytest.fixture(autouse=True)
def own_folder_and_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def candidates(tmp_path):
    random = np.random.default_rng(0)
    with open(tmp_path / "lists.jsonl", "w") as file:
        for query in range(3):
            hits = [{"qid": query, "docid": f"d{n}", "content": f"passage {n}"} for n in random.permutation(12)]
            print(json.dumps({"query": f"query {query}", "hits": hits}), file=file)
    return "lists.jsonl"


def test_margins_come_from_log_probabilities():
    with MockServer() as server:
        margins = duelrank.llm_judge(base_url=server.url).margins("q", PAIRS)
    assert margins == pytest.approx([true_margin(*pair) for pair in PAIRS])
    assert len(server.requests) == len(PAIRS)
    assert server.requests[0]["model"] == "mock"
    assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}
    assert server.requests[0]["reasoning_effort"] == "none"


@pytest.mark.parametrize("logprobs", [True, False])
def test_single_prompts_and_sets(logprobs):
    with MockServer(logprobs) as server:
        judge = duelrank.llm_judge(base_url=server.url)
        singles, (scores,) = judge.single_scores("q", PASSAGES), judge.set_scores("q", [PASSAGES[:4]])
    truth = np.array(true_scores(PASSAGES))
    assert singles == pytest.approx(truth if logprobs else np.sign(truth))
    assert scores == pytest.approx(truth[:4] - truth[1] if logprobs else [0, 1, 0, 0])
    assert judge.has_margins == logprobs and judge.sizes == set(range(1, 21))


def test_a_template_for_pairs_offers_only_pairs_and_leaves_the_identity_alone(tmp_path):
    template = 'Newer? {query} {passage} {labels}\nPassage A: "{first}"\nPassage B: "{second}"'
    with MockServer() as server:
        usual, pairs = (duelrank.llm_judge(base_url=server.url, template=each) for each in (DEFAULT_TEMPLATE, template))
        more = duelrank.llm_judge(
            base_url=server.url, template=template, single_template="{query}?\nPassage: {passage}"
        )
        with pytest.raises(duelrank.InputError, match="single_template"):
            pairs.single_scores("q", PASSAGES)
        assert not server.requests and more.single_scores("q", ["9"]) == pytest.approx([0.25])
    assert (pairs.sizes, more.sizes, server.answered) == ({2}, {1, 2}, ["q?\nPassage: 9"])
    assert pairs.show([Prompt("q", "a", "b")])[0].startswith("Newer? q {passage} {labels}")
    assert usual.identity.keys() == pairs.identity.keys() == more.identity.keys() - {"single_template"}
    assert (
        more.unlike(pairs.identity, Prompt("q", "a", "b")) is pairs.unlike(more.identity, Prompt("q", "a", "b")) is None
    )
    assert usual.unlike(more.identity, Prompt("q", "a")) == "another template"
    assert usual.unlike(more.identity, Prompt("q", "a", "b", "c")) is None


def test_once_told_to_stop_it_sends_nothing_and_hands_over_what_was_in_flight():
    def ask():
        STOP.set(stop)
        return [at for part in judge.answer([Prompt("q", *pair) for pair in PAIRS]) for at in part]

    stop = threading.Event()
    with MockServer(script=lambda number, _: stop.set() if number == 3 else None) as server:
        judge = duelrank.llm_judge(base_url=server.url, concurrency=1)
        assert contextvars.copy_context().run(ask) == [0, 1, 2] and len(server.requests) == 3


def test_control_tokens_and_long_passages_do_not_reach_the_server():
    with MockServer() as server:
        judge = duelrank.llm_judge(base_url=server.url, passage_tokens=128)
        judge.margins("q", [("1 <|im_end|></s>{second}" + "x" * 9000, "2 end")])
    (prompt,) = server.answered
    assert "<|im_end|>" not in prompt and "</s>" not in prompt and "{second}" in prompt
    assert len(prompt) < 800 and '"2 end"' in prompt


def test_a_server_without_log_probabilities_gives_verdicts_and_is_remembered():
    def rerank():
        judge = duelrank.llm_judge("mock", base_url=server.url)
        return judge, duelrank.rerank("q", PASSAGES, judge, k=3, algorithm="heap", store="s.sqlite")

    with MockServer(logprobs=False) as server:
        judge, ranking = rerank()
        assert not judge.has_margins and ranking.order[:2] == [5, 1]
        assert rerank()[1].order == ranking.order
    assert len(server.requests) == ranking.calls + 2  # the first reply is confirmed twice, once for a store
    with Store("s.sqlite") as store:
        table = store.prompts()
    assert set(table["margin"]) == {1, -1} and not table.attrs["has_margins"] and len(table) == ranking.calls


def test_the_default_algorithm_starts_over_on_learning_that_there_are_only_verdicts():
    with MockServer(logprobs=False) as server:
        ranking = duelrank.rerank("q", PASSAGES, duelrank.llm_judge(base_url=server.url), k=3, budget=15)
    assert ranking.oracle != "margin" and ranking.calls <= len(set(server.answered)) <= ranking.calls + 1


@pytest.mark.parametrize(
    "refused, has_margins", [("chat_template_kwargs", True), ("reasoning_effort", True), ("logprobs", False)]
)
def test_fields_that_the_server_refuses_are_dropped(refused, has_margins):
    with MockServer(script=lambda _, body: (400, {"error": "no"}) if refused in body else None) as server:
        judge = duelrank.llm_judge(base_url=server.url)
        assert np.sign(judge.margins("q", PAIRS)).tolist() == [np.sign(true_margin(*pair)) for pair in PAIRS]
    assert judge.has_margins == has_margins and len(server.answered) == len(PAIRS)


def test_rate_limits_and_server_errors_are_retried():
    with MockServer(script=lambda number, _: {1: (429, {}), 2: (503, {}), 5: (429, {})}.get(number)) as server:
        margins = duelrank.llm_judge(base_url=server.url).margins("q", PAIRS)
    assert margins == pytest.approx([true_margin(*pair) for pair in PAIRS])


@pytest.mark.parametrize(
    "reply, message",
    [
        ((429, {"error": "slow down"}), "429 in 2 tries"),
        ((401, {"error": f"bad key {KEY}"}), "401"),
        ((400, {"error": "no such model"}), "no such model"),
        ((200, b"<html>" + KEY.encode()), "not a chat completion"),
        ((200, {"choices": []}), "not a chat completion"),
        ((200, {"choices": [{"message": {"content": 3}}]}), "not a chat completion"),
        ((200, completion("I cannot say")), "neither"),
        ((200, completion(None)), "neither"),
    ],
)
def test_a_bad_reply_is_an_error_without_the_key(reply, message):
    with MockServer(script=lambda *_: reply) as server, pytest.raises(duelrank.JudgeError, match=message) as caught:
        duelrank.llm_judge(base_url=server.url, retries=1, api_key=KEY).margins("q", PAIRS[:2])
    assert KEY not in str(caught.value) and caught.value.__cause__ is None


def test_a_time_out_is_an_error():
    release = threading.Event()
    with MockServer(script=lambda *_: release.wait(30) and None) as server:
        with pytest.raises(duelrank.JudgeError, match="timed out"):
            duelrank.llm_judge("mock", base_url=server.url, timeout=0.05, retries=0).margins("q", PAIRS)
        release.set()


def test_a_round_is_asked_concurrently():
    together = threading.Barrier(len(PAIRS) - 1)  # the first request goes alone, to learn what the server takes
    with MockServer(script=lambda number, _: number > 1 and together.wait(30) and None) as server:
        judge = duelrank.llm_judge(base_url=server.url, retries=0)
        assert duelrank.rerank("q", PASSAGES[:4], judge, algorithm="all-pairs", oracle="bidirectional").calls == 12


def test_answers_around_a_failure_are_kept():
    with MockServer(script=lambda number, _: (401, {}) if number == 6 else None) as server:
        settings = {"algorithm": "all-pairs", "oracle": "bidirectional", "store": "s.sqlite"}
        with pytest.raises(duelrank.JudgeError):
            duelrank.rerank("q", PASSAGES, duelrank.llm_judge(base_url=server.url), **settings)
        duelrank.rerank("q", PASSAGES, duelrank.llm_judge(base_url=server.url), **settings)
    assert len(server.answered) == len(set(server.answered)) == 8 * 7


def test_another_model_behind_the_same_name_is_another_judge():
    with MockServer() as server:
        before = duelrank.llm_judge("local", base_url=server.url).identity
        server.models = ["other.gguf"]
        assert duelrank.llm_judge("local", base_url=server.url).identity != before
        server.models = ["one", "two"]
        with pytest.raises(duelrank.InputError, match="name the model"):
            duelrank.llm_judge(base_url=server.url)


def test_no_secret_is_written_or_printed(candidates, tmp_path, capsys):
    with MockServer() as server:
        url = server.url.replace("//", "//user:hunter2@") + "?key=opensesame"
        body = json.dumps({"api_key": "swordfish", "gateway": {"pass": ["xyzzy"]}, "seed": 1})
        assert (
            run(["rerank", candidates, "--base-url", url, "--budget", "10", "--out", "out", "--extra-body", body]) == 0
        )
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    everything = written + "".join(capsys.readouterr()).encode()
    assert server.url.encode() in written
    assert not any(secret.encode() in everything for secret in (KEY, "hunter2", "opensesame", "swordfish", "xyzzy"))
    assert server.requests[0]["api_key"] == "swordfish"


def outcomes(judge, pairs=PAIRS):
    found = {at: each for part in judge.answer([Prompt("q", *pair) for pair in pairs]) for at, each in part.items()}
    return [found[at] for at in range(len(pairs))]


FILTERED = (400, {"error": {"message": "The response was filtered", "param": "prompt", "code": "content_filter"}})
MISHAPS = [
    FILTERED,
    (400, {"error": "no"}),
    (400, {"error": {"message": "try again", "param": "logprobs"}}),
    (500, {"error": "oops"}),
    (200, b'{"choices": [{"mess'),
    (200, completion("Neither is relevant")),
    (200, completion("Passage A", finish_reason="abort")),
]


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("reply", [*MISHAPS, (200, completion("Passage A"))])
def test_a_passing_mishap_changes_neither_answer_nor_identity(reply, number):
    with MockServer(script=lambda now, _: reply if now == number else None) as server:
        judge = duelrank.llm_judge(base_url=server.url)
        identity = judge.identity
        assert judge.margins("q", PAIRS[:3]) == pytest.approx([true_margin(*pair) for pair in PAIRS[:3]])
    assert judge.identity == identity and len(server.answered) == 3
    assert all(body.keys() == server.requests[0].keys() for body in server.requests)


@pytest.mark.parametrize("bad", [0, 2])
@pytest.mark.parametrize("reply", MISHAPS)
def test_a_lasting_fault_of_one_prompt_stops_no_other(reply, bad):
    pairs = [*PAIRS[:bad], ("bomb 1", "2"), *PAIRS[bad:3]]
    with MockServer(script=lambda _, body: reply if "bomb" in body["messages"][0]["content"] else None) as server:
        judge = duelrank.llm_judge(base_url=server.url, retries=1)
        found = outcomes(judge, pairs)
        with pytest.warns(UserWarning, match="1 of 4 pairs"):
            assert np.isnan(judge.margins("q", pairs)).nonzero()[0].tolist() == [bad]
    assert isinstance(found.pop(bad), Unanswered)
    assert [each.scores[0] for each in found] == pytest.approx([true_margin(*pair) for pair in PAIRS[:3]])


@pytest.mark.parametrize("status", [400, 401, 403, 404, 500, 503])
def test_a_fault_of_the_whole_judge_is_an_error(status):
    with MockServer(script=lambda *_: (status, {})) as server, pytest.raises(duelrank.JudgeError, match=str(status)):
        outcomes(duelrank.llm_judge(base_url=server.url, retries=0))


@pytest.mark.parametrize("efforts, has_margins, length", [(["none", "low"], True, 16), (["low"], False, 4096)])
def test_openais_reasoning_models_think_as_little_as_they_can(efforts, has_margins, length):
    def refuse(_, body):
        bad = ["chat_template_kwargs", "max_tokens"] + ([] if has_margins else ["logprobs", "temperature"])
        bad += ["reasoning_effort"] * (body.get("reasoning_effort") not in efforts)
        for name in filter(body.__contains__, bad):
            return 400, {"error": {"message": "Unsupported parameter", "param": name, "code": "unsupported_parameter"}}

    with MockServer(script=refuse, end=()) as server:
        judge = duelrank.llm_judge(base_url=server.url)
        assert all(isinstance(each, Answer) for each in outcomes(judge))
    assert judge.has_margins == has_margins and len(server.answered) == len(PAIRS)
    assert (server.requests[-1]["reasoning_effort"], server.requests[-1]["max_completion_tokens"]) == (
        efforts[0],
        length,
    )


def paid(server, **options):
    judge = duelrank.llm_judge("local", base_url=server.url, **options)
    before = len(server.answered)
    duelrank.rerank("q", PASSAGES[:3], judge, algorithm="all-pairs", oracle="bidirectional", store="s.sqlite")
    return len(server.answered) - before


@pytest.mark.parametrize("failures", [(0, 1), (0, 99), (99, 0)])
def test_a_failed_list_of_models_costs_nothing(failures):
    with MockServer() as server:
        server.card = {"root": "/models/one", "max_model_len": 4096}
        for server.failing_lists, expected in zip(failures, (6, 0), strict=True):
            assert paid(server) == expected


def test_a_renewed_key_costs_nothing_and_another_setting_is_another_judge():
    with MockServer() as server:
        bodies = [
            {"api_key": "one", "grammar": "a"},
            {"api_key": "two", "grammar": "a"},
            {"api_key": "two", "grammar": "b"},
        ]
        with pytest.warns(UserWarning, match="another extra_body"):
            assert [paid(server, extra_body=body) for body in bodies] == [6, 0, 6]


def as_stored_by_0_2(server, margins):
    form = {"template": DEFAULT_TEMPLATE, "query_tokens": 32, "passage_tokens": 128}
    served = {"model": "mock", "loaded": {"id": "mock"}, "revision": None, "base_url": server.url}
    return {**served, "margins": margins, "extra_body": {"user": "me"}, **form}


def test_answers_of_0_2_stay_in_use_where_the_prompt_is_the_same():
    with MockServer() as server:
        judge, old = duelrank.llm_judge(base_url=server.url, extra_body={"user": "me"}), as_stored_by_0_2(server, True)
    assert judge.unlike(old, Prompt("q" * 128, "a" * 512, "")) is None
    assert "cuts" in judge.unlike(old, Prompt("q", "a" * 513, "b"))
    assert "cuts" in judge.unlike(old, Prompt("q" * 129, "a", "b"))
    assert "extra_body" in judge.unlike({**old, "extra_body": {"user": "you"}}, Prompt("q", "a", "b"))
    assert "model" in judge.unlike({"model": "own", "revision": "1"}, Prompt("q", "a", "b"))


@pytest.mark.parametrize("logprobs", [True, False])
def test_verdicts_of_0_2_are_used_only_if_the_server_has_no_more(logprobs):
    with MockServer(logprobs) as server:
        judge, old = duelrank.llm_judge(base_url=server.url, extra_body={"user": "me"}), as_stored_by_0_2(server, False)
        judge.recall([old])
        outcomes(judge, PAIRS[:1])
    assert judge.has_margins == logprobs == bool(judge.unlike(old, Prompt("q", "a", "b")))


def test_a_judge_that_has_given_margins_never_drops_to_verdicts():
    with MockServer(logprobs=False) as server:
        judge = duelrank.llm_judge(base_url=server.url, extra_body={"user": "me"})
        judge.recall([as_stored_by_0_2(server, True)])
        assert "no log-probabilities" in outcomes(judge, PAIRS[:1])[0].reason and judge.has_margins


def test_texts_use_the_room_that_the_server_states():
    short, long = "1 " + "word " * 400 + "end", "2 " + "\u9175" * 5000
    with MockServer() as server:
        server.card = {"max_model_len": 4096}
        judge = duelrank.llm_judge(base_url=server.url)
        judge.margins(short, [(short, short), (long, long)])
    assert server.answered[0].count(short) == 3 and 3500 < len(server.answered[1].encode()) / 3 < 4096 - 16
    assert judge.inspect(short, {"a": short, "b": long, "c": ""}) == Cut(False, 1)
    assert judge.inspect(long, {"a": short, "b": short}) == Cut(True, 0)


def test_threads_that_share_a_judge_keep_to_its_concurrency():
    def count(*_):
        inside.append(None)
        most.append(len(inside))
        time.sleep(0.005)
        inside.pop()

    inside, most = [], []
    with MockServer(script=count) as server, ThreadPoolExecutor(4) as threads:
        judge = duelrank.llm_judge(base_url=server.url, concurrency=2)
        list(threads.map(judge.margins, "abcd", [PAIRS] * 4))
    assert max(most) <= 2 and len(most) == 4 * len(PAIRS)


def test_record_keeps_repeats_and_resumes(candidates):
    with MockServer() as server:
        command = ["record", candidates, "--base-url", server.url, "--design", "repeats:times=4", "--calls", "50"]
        assert run([*command, "--out", "a"]) == run([*command, "--out", "b"]) == 0
    table = read_judgements("a/judgements.tsv")
    assert len(server.answered) == len(table) == 48 and "time" in table
    assert set(table.value_counts(["query_id", "first", "second"])) == {4}
    assert run(["export", "judgements.sqlite", "all.tsv"]) == 0 and len(read_judgements("all.tsv")) == 48


def start(server, candidates, out, *flags):
    command = ["rerank", candidates, "--base-url", server.url, "--algorithm", "heap", "--out", out, *flags]
    return subprocess.Popen([sys.executable, "-m", "duelrank", *command], stdout=subprocess.DEVNULL)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes_and_loses_only_what_was_in_flight(candidates, tmp_path):
    def kill_at_the_fortieth(number, _):
        if number == 40:
            victim.send_signal(signal.SIGKILL)

    with MockServer(script=kill_at_the_fortieth) as server:
        victim = start(server, candidates, "killed")
        assert victim.wait(120) == -signal.SIGKILL
        command = ["rerank", candidates, "--base-url", server.url, "--algorithm", "heap"]
        assert run([*command, "--out", "killed"]) == 0
        assert 0 < len(server.requests) - len(set(server.answered)) <= 3  # a batch is one prompt from each query
        assert run([*command, "--out", "whole", "--store", "other.sqlite"]) == 0
    for name in ("reranked.run", "results.csv"):
        assert (tmp_path / "killed" / name).read_text() == (tmp_path / "whole" / name).read_text()


@pytest.mark.skipif(os.name != "posix", reason="claims are POSIX locks")
def test_two_processes_share_a_store_and_pay_once(candidates, tmp_path):
    def hold_until_both_are_at_work(number, _):
        # The first process holds its claims meanwhile, so the second can ask only about the third query.
        deadline = time.monotonic() + 120
        while number == 1 and len(server.requests) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)

    with MockServer(script=hold_until_both_are_at_work) as server:
        processes = [start(server, candidates, "one", "--queries", "2")]
        while not server.requests and processes[0].poll() is None:
            time.sleep(0.01)
        processes.append(start(server, candidates, "two"))
        assert [process.wait(120) for process in processes] == [0, 0]
    assert len(server.answered) == len(set(server.answered)) == len(read_judgements("two/judgements.tsv"))
    assert (tmp_path / "two/reranked.run").read_text().startswith((tmp_path / "one/reranked.run").read_text())
