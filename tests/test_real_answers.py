"""Recordings and files of scores as the simulator's judges."""

import hashlib
import json
import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import duelrank
from duelrank import InputError, plugins
from duelrank.api.answers import load_judge
from duelrank.api.plans import resolve_algorithm
from duelrank.api.settings import covered, make_setting, resolve_judge
from duelrank.corpora.judgements import write_judgements
from duelrank.corpora.lists import CandidateList
from duelrank.sim.engine.identity import Identities
from duelrank.sim.tracing import trace

QUERIES, SIZE, DEPTH = ["q1", "q2", "q3"], 8, 5
RNG = np.random.default_rng(0)
# The queries share their documents, each in an order of its own.
RUN = pd.DataFrame(
    [(query, f"d{doc}", -float(place)) for query in QUERIES for place, doc in enumerate(RNG.permutation(SIZE))],
    columns=["query_id", "doc_id", "score"],
)
QRELS = RUN[["query_id", "doc_id"]].assign(relevance=RNG.integers(0, 4, len(RUN)))
WORLD = duelrank.load_world(RUN, QRELS)
LISTS = dict(zip(QUERIES, WORLD.candidates(SIZE), strict=True))
MARGINS = RNG.normal(size=(len(QUERIES), DEPTH, DEPTH))
PAIRS = pd.DataFrame(
    [
        (query, LISTS[query][a], LISTS[query][b], MARGINS[number, a, b])
        for number, query in enumerate(QUERIES)
        for a, b in permutations(range(DEPTH), 2)
    ],
    columns=["query_id", "first", "second", "margin"],
).sample(frac=1, random_state=0)
SCORES = RUN.assign(score=RNG.normal(size=len(RUN)), pointwise=RNG.normal(size=len(RUN))).sample(frac=1, random_state=0)
SINGLES = SCORES[["query_id"]].assign(
    shown=[json.dumps([doc]) for doc in SCORES["doc_id"]], scores=[json.dumps([x]) for x in SCORES["pointwise"]]
)
PROMPTS = pd.concat([PAIRS, SINGLES], ignore_index=True)
EXACT = dict.fromkeys(("bias", "query_bias", "item_bias", "cycles", "order_noise"), 0)


def simulate(algorithms, judge, n=DEPTH, oracles="randomized", world=WORLD, **more):
    settings = {"k": 3, "budgets": [4, None], "trials": 30, "threads": 1, "progress": False} | more
    return duelrank.simulate(algorithms, oracles, judge, world, n, **settings)


def calls(algorithm, judge, trial=0, world=WORLD, n=SIZE):
    return trace(make_setting(algorithm, "one-way", judge, world, n=n, k=3, budgets=None), trial).calls


def ndcg_by(column):
    orders = SCORES.sort_values(column, ascending=False).groupby("query_id")["doc_id"].agg(list)
    return WORLD.ndcg(orders.to_dict(), 3).mean()


@pytest.mark.parametrize("name", ["pairs.tsv", "pairs.csv", "pairs.parquet", None])
def test_a_recording_gives_what_its_matrices_give(tmp_path, name):
    if name:
        write_judgements(PAIRS, tmp_path / name)
    found = simulate(["heap", "mohajer"], tmp_path / name if name else PAIRS)
    pd.testing.assert_frame_equal(found, simulate(["heap", "mohajer"], MARGINS))


def test_a_store_is_a_recording(tmp_path):
    margins = PAIRS.set_index(["query_id", "first", "second"])["margin"].to_dict()

    def judge(query, first, second):
        return margins[query, first, second]

    judge.identity = "table"
    lists = [CandidateList(query, query, docs, docs, None) for query, docs in LISTS.items()]
    duelrank.record(lists, judge, design=f"all-pairs:top={DEPTH}", store=tmp_path / "store.sqlite")
    assert simulate("heap", str(tmp_path / "store.sqlite"))["ndcg"].equals(simulate("heap", MARGINS)["ndcg"])


def test_verdicts_stay_verdicts():
    verdicts = PAIRS.assign(winner=np.where(PAIRS["margin"] > 0, "first", "second")).drop(columns="margin")
    assert make_setting("bayes", "auto", verdicts, WORLD, n=DEPTH).oracle == "one-way"
    assert simulate("heap", verdicts).equals(simulate("heap", MARGINS))


def test_the_first_answer_stands_and_none_is_a_tie():
    first, second = LISTS["q1"][:2]
    opening = PAIRS["query_id"].eq("q1") & PAIRS["first"].eq(first) & PAIRS["second"].eq(second)
    failed = PAIRS[opening].assign(margin=np.nan, unanswered="refused", time=0)
    rows = [PAIRS.assign(margin=9.0, time=2), PAIRS.assign(time=1), failed]
    heard = calls("all-pairs", pd.concat(rows), n=DEPTH)
    assert heard["margin"].tolist() == MARGINS[0, heard["first"], heard["second"]].tolist()
    with pytest.warns(UserWarning, match="1 of 60 prompts went unanswered"):
        judge = resolve_judge(pd.concat([PAIRS[~opening], failed.drop(columns="time")]))
    assert judge.on(WORLD, DEPTH)[0].margins[0, 0, 1] == 0


def test_too_deep_is_refused_with_the_depth_that_is_whole():
    with pytest.raises(InputError, match=r"n is 6, but .* every ordered pair only to depth 5 .*Set n to 5 or less"):
        make_setting("heap", judge=PAIRS, world=WORLD, n=6)
    gap = PAIRS["query_id"].eq("q2") & PAIRS["first"].eq(LISTS["q2"][1]) & PAIRS["second"].eq(LISTS["q2"][3])
    with pytest.raises(InputError, match=f"only to depth 3 .query q2 lacks a pair for {LISTS['q2'][3]}"):
        make_setting("heap", judge=PAIRS[~gap], world=WORLD, n=4)
    assert simulate("heap:depth=5", PAIRS, n=SIZE)["ndcg"].equals(simulate("heap", PAIRS)["ndcg"])


def test_lists_shorter_than_n_need_only_their_own_pairs():
    short = duelrank.load_world(RUN[RUN["score"] > RUN["query_id"].map({"q1": -2, "q2": -5, "q3": -1})], QRELS)
    assert resolve_judge(PAIRS).depth(short) == math.inf
    assert simulate("heap", PAIRS, n=100, world=short)["ndcg"].equals(simulate("heap", MARGINS, world=short)["ndcg"])


def test_by_default_it_goes_as_far_as_the_answers_and_says_so_once(capsys):
    judge = resolve_judge(PROMPTS[PROMPTS["query_id"] != "q2"])
    world, n = covered(judge, WORLD, None)
    assert (world.query_ids, n) == (["q1", "q3"], DEPTH)
    assert covered(judge, WORLD, None, ["heap", "pointwise"]) == (world, DEPTH)
    assert covered(judge, WORLD, None, ["pointwise"]) == (world, 100) and covered(judge, WORLD, 3) == (world, 3)
    left_out, depth = capsys.readouterr().err.splitlines()
    assert left_out.startswith("Left out 1 of 3 queries") and depth.startswith("n is 5")


@pytest.mark.parametrize("judge", [PROMPTS, SCORES], ids=["recording", "scores"])
def test_single_prompts_are_answered_as_recorded(judge):
    assert simulate("pointwise", judge, SIZE, "margin")["ndcg"].iloc[-1] == pytest.approx(ndcg_by("pointwise"))


@pytest.mark.parametrize(
    ("algorithm", "judge", "world", "cause"),
    [
        ("setwise", PROMPTS, WORLD, "setwise cannot run: .* three or more candidates"),
        ("pointwise", PAIRS, WORLD, "pointwise cannot run: .* no answers to single prompts"),
        ("heap", PAIRS, "trec-dl", "needs their lists and qrels"),
        ("heap", PAIRS.assign(query_id="x" + PAIRS["query_id"]), WORLD, "share no query.*xq1.*q1"),
        ("heap", SCORES.assign(doc_id="x" + SCORES["doc_id"]), WORLD, "scores only to depth 0 .query q1 lacks"),
        ("heap", SCORES.assign(score=0.1), WORLD, "one score"),
        ("heap", SCORES.assign(tokens=1.5), WORLD, "row 1: tokens must be a whole number"),
        ("heap", pd.concat([SCORES, SCORES.head(1)]), WORLD, "row 25: this document appears twice"),
        ("heap", "scroes.tsv", WORLD, "scroes.tsv: No such file"),
        ("heap", "flan-t5-large", WORLD, "unknown judge .* flan-t5-large-dl19"),
        ("heap", "flan-t5-large-dl19:bias=1", WORLD, "takes no settings"),
    ],
)
def test_what_cannot_be_answered_is_refused_before_any_trial(algorithm, judge, world, cause):
    with pytest.raises(InputError, match=cause):
        make_setting(algorithm, judge=judge, world=world, n=DEPTH)


def test_a_users_algorithm_goes_as_deep_as_what_it_asks():
    @plugins.algorithm(jit=False, reads_margins=True)
    def asks(duel, size: int = 1):
        if size == 1:
            return np.argsort(-np.asarray(duel.rate(range(duel.n))))
        duel.beats(0, duel.n - 1) if size == 2 else duel.compare([[0, 1, 2]])
        return []

    assert simulate(asks, PROMPTS, SIZE, "margin")["ndcg"].iloc[-1] == pytest.approx(ndcg_by("pointwise"))
    assert resolve_judge(PROMPTS).depth(WORLD, resolve_algorithm(asks)) == DEPTH
    for size, cause in ((2, "only to depth 5"), (3, "three or more")):
        with pytest.raises(InputError, match=cause):
            simulate(asks(size=size), PROMPTS, SIZE)


def test_without_the_added_terms_a_margin_is_the_difference_of_scores():
    scores = SCORES.set_index(["query_id", "doc_id"])["score"]["q2"][LISTS["q2"]].to_numpy()
    heard = calls("all-pairs", load_judge(SCORES, **EXACT), trial=1)
    assert heard["margin"].to_numpy() == pytest.approx(scores[heard["first"]] - scores[heard["second"]], abs=1e-9)
    table = simulate(["heap", "setwise"], load_judge(SCORES, **EXACT), SIZE, budgets=None)
    assert table["ndcg"].tolist() == pytest.approx([ndcg_by("score")] * 2)


def test_terms_are_in_units_of_the_spread_within_a_query(tmp_path):
    SCORES.to_csv(tmp_path / "scores.tsv", sep="\t", index=False)
    spread = math.sqrt(SCORES.groupby("query_id")["score"].var().mean())
    spec = f"{tmp_path}/scores.tsv:bias=0.5,query_bias=0,item_bias=0,cycles=0,order_noise=0"
    shift = calls("all-pairs", spec)["margin"] - calls("all-pairs", load_judge(SCORES, **EXACT))["margin"]
    assert shift.to_numpy() == pytest.approx(0.5 * spread)
    rescaled = SCORES.assign(score=1024 * SCORES["score"] + SCORES["query_id"].map({"q1": 0, "q2": 50, "q3": -7}))
    assert simulate("heap", rescaled, SIZE).equals(simulate("heap", SCORES, SIZE))
    with pytest.raises(InputError, match=r"unknown setting .* 'signal'"):
        load_judge(SCORES, signal=2)


def test_inlined_verdicts_follow_the_closed_form():
    run = pd.DataFrame({"query_id": "q", "doc_id": ["a", "b"], "score": [2.0, 1.0]})
    world = duelrank.load_world(run, run.assign(score=[1, 0]))
    judge = load_judge(run.assign(score=[0.0, 3.0]))  # b leads by the square root of 2 spreads
    noise = math.hypot(0.15, 0.2, 0.2, 0.36, 0.22)
    chance = np.mean([ndtr((side * 0.59 - math.sqrt(2)) / noise) for side in (1, -1)])
    row = simulate("tournament", judge, 2, world=world, k=1, budgets=None, trials=100_000).iloc[0]
    assert row["ndcg"] == pytest.approx(chance, abs=4 * row["ndcg_se"])


def test_a_run_is_a_file_of_scores_and_a_rank_beside_scores_is_not_read(tmp_path):
    ranked = SCORES.sort_values(["query_id", "score"], ascending=[True, False])
    lines = [
        f"{row.query_id} Q0 {row.doc_id} {at % SIZE + 1} {row.score!r} x\n"
        for at, row in enumerate(ranked.itertuples())
    ]
    (tmp_path / "model.run").write_text("".join(lines))
    (tmp_path / "ranks.tsv").write_text("q1\td0\t1\nq1\td1\t2\n")
    expected = simulate("heap", SCORES, SIZE)
    assert simulate("heap", tmp_path / "model.run", SIZE).equals(expected)
    assert simulate("heap", SCORES.assign(rank=1 - RUN["score"]), SIZE).equals(expected)
    with pytest.raises(InputError, match="ranks but no scores"):
        resolve_judge(tmp_path / "ranks.tsv")


def test_tokens_are_the_files_up_to_the_cut():
    counted = SCORES.assign(tokens=np.where(SCORES["doc_id"] == "d3", 500, 20))
    table = simulate("pointwise", counted, SIZE, budgets=None)
    assert table["tokens"].item() == SIZE * (27 + 8) + 7 * 20 + 128


def test_an_edit_changes_the_manifest_and_the_checkpoints(tmp_path):
    SCORES.to_csv(path := tmp_path / "scores.csv", index=False)
    assert resolve_judge(path).described["answers"]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    judges = [PAIRS, PAIRS.assign(margin=-PAIRS["margin"]), SCORES, load_judge(SCORES, bias=0), PAIRS.copy()]
    assert len({json.dumps(resolve_judge(judge).described) for judge in judges}) == 4
    assert len({Identities().of(make_setting("heap", judge=judge, world=WORLD, n=DEPTH)) for judge in judges}) == 4
