"""`study validate`, with a synthetic judge playing the real one."""

import numpy as np
import pandas as pd
import pytest
from printed import assert_printable
from samples import synthetic_sample
from scipy import stats

import duelrank
from duelrank.api.reranking import rerank_lists
from duelrank.corpora.lists import CandidateList
from duelrank.oracles.llm.replay import Replay
from duelrank.sim.calibration.calibrate import read_design
from duelrank.sim.calibration.compare import cross_fits
from duelrank.sim.collection import Collection
from duelrank.support.tidy import rows_where

JUDGE = {"signal": 2.0, "lexical": 0.2, "misread": 1.0, "bias": 0.5, "cycles": 0.3, "order_noise": 0.3}
MOHAJER = "mohajer:as_published=true"


def world_of(labels):
    return Collection(labels.run.assign(score=-np.log(labels.run["rank"])), labels.qrels)


def validate(world, judgements, **options):
    options = {"n": 24, "k": 4, "trials": 2400, "folds": 2, "mohajer_calls": 30, "threads": 1, **options}
    return duelrank.study("validate", world=world, judgements=judgements, progress=False, **options)


@pytest.fixture(scope="module")
def recorded():
    table, labels = synthetic_sample(JUDGE, queries=24, n=24)
    labels.run["rank"] = labels.run.groupby("query_id").cumcount() + 1
    world = world_of(labels)
    lists = [
        CandidateList(query_id, "", own["doc_id"].tolist(), [""] * 24, own["score"].tolist())
        for query_id, own in world.run.groupby("query_id")
    ]
    runs = {
        MOHAJER: rerank_lists(lists, Replay(table), 4, None, "mohajer", "randomized", as_published=True),
        "bayes": rerank_lists(lists, Replay(table), 4, 100, "bayes", "margin"),
    }
    return world, pd.concat([run.judgements for run in runs.values()]), runs


def test_it_replays_what_rerank_did_and_the_twin_beats_both_controls(recorded, tmp_path):
    world, judgements, runs = recorded
    result = validate(world, judgements, out=tmp_path)
    ndcg = {spec: world.ndcg(run.run, 4) for spec, run in runs.items()}
    for spec in runs:
        real = rows_where(result.tables["results"], algorithm=spec, source="real")
        assert real["ndcg"].iloc[-1] == pytest.approx(ndcg[spec].mean())
    before_any_answer_counts = rows_where(result.tables["results"], algorithm=MOHAJER, budget=10)
    assert not before_any_answer_counts["scored"].any()

    twin, no_gain, wrong = rows_where(result.tables["errors"], algorithm="all").to_dict("records")
    assert twin["rms"] < 3 * twin["chance"] and no_gain["excess"] > 0 and wrong["low"] > 0
    duel = result.tables["duels"].iloc[-1]
    paired = stats.ttest_rel(ndcg["bayes"], ndcg[MOHAJER]).confidence_interval()
    assert (duel["low"], duel["high"]) == pytest.approx(paired)
    assert "The twin beats the wrong judge" in result.report.split("\n\n")[1] and result.report.count("\n| ---") == 1
    assert "does not replay pac" in result.report and (tmp_path / "validation.png").exists()
    assert_printable(tmp_path)


def test_a_judge_that_no_twin_can_be_fails_the_check():
    """It buries grades 1 and 3 and prizes grade 2, a zigzag in relevance that the model cannot follow."""
    table, labels = synthetic_sample({"signal": 0, "cycles": 0.1, "order_noise": 0.1}, queries=30, n=8)
    grades = np.tile([2, 1, 2, 3, 0, 0, 1, 0], 30)
    labels.qrels["relevance"] = grades
    strength = np.where(grades % 2, -2, 2 * grades)[:8]
    table["margin"] += strength[table["first"].astype(int)] - strength[table["second"].astype(int)]
    result = validate(world_of(labels), table, k=2, trials=300)
    assert {"heap", "quick", "all-pairs", "bayes"} <= set(result.tables["results"]["algorithm"])
    last = rows_where(result.tables["results"], algorithm="all-pairs", source="real").iloc[-1]
    assert last["ndcg"] == pytest.approx((2 + 2 / np.log2(3)) / (3 + 2 / np.log2(3)), abs=0.01)
    twin = rows_where(result.tables["errors"], algorithm="all").iloc[0]
    assert twin["rms"] > 2 * twin["chance"]


def test_a_query_is_never_in_its_own_twins_fit():
    table, labels = synthetic_sample(JUDGE, queries=8)
    changed = table.assign(margin=table["margin"] + 3 * (table["query_id"] == "0"))
    (own, other), (own_after, other_after) = (
        list(cross_fits(read_design(each, labels), 2)) for each in (table, changed)
    )
    assert "0" in own[0] and own[1] == own_after[1]
    assert other_after[1].parameters["bias"] > other[1].parameters["bias"] + 0.5


def test_it_says_what_it_needs(recorded):
    world, judgements, _ = recorded
    with pytest.raises(duelrank.InputError, match="--judgements, --run and --qrels"):
        validate("trec-dl", judgements)
    with pytest.raises(duelrank.InputError, match="replay no ranker"):
        validate(world, judgements.groupby("query_id").head(5))
