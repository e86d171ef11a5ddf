"""With no judge named, or no qrels, intervals span what is not known."""

import numpy as np
import pandas as pd
import pytest
from planted import planted_world

import duelrank
from duelrank.api.settings import make_setting, resolve_judge
from duelrank.cli.main import run
from duelrank.oracles.first_stage import rank_prior
from duelrank.sim.calibration.calibrate import fit_design, read_design
from duelrank.sim.collection import Collection
from duelrank.sim.engine import Engine
from duelrank.sim.judge_range import MEMBERS, evidence, judge_range, skills
from duelrank.sim.spanning import alternatives, run_spanning

QUIET = {"threads": 1, "progress": False}
RANDOM = np.random.default_rng(0)
THIN = planted_world([np.flatnonzero(RANDOM.random(30) < 0.8 / np.arange(1, 31) ** 0.6) for _ in range(40)], 30)


def fully_judged(world, top_grade=1):
    qrels = world.run[["query_id", "doc_id"]].merge(world.qrels, how="left").fillna(0)
    return Collection(world.run, qrels.assign(relevance=top_grade * qrels["relevance"]))


def members(judge, world):
    return [member for member, _ in alternatives(judge, world)]


@pytest.mark.parametrize("top_grade", [1, 2, 40])
def test_members_reach_past_the_evidence_on_any_scale_of_grades(top_grade):
    world, rows = fully_judged(THIN, top_grade), evidence().query("judged > 0.4")
    found = skills(members(judge_range(), world), world, 4000)
    assert found[0] < rows["skill"].min() and found[-1] > rows["skill"].max()
    assert found[0] > 0.3 and found[-1] < 0.82


def test_thinly_judged_lists_also_meet_the_judges_that_failed_on_such_lists():
    assert judge_range().used(THIN) == len(evidence()) > judge_range().used(fully_judged(THIN))
    worst, without = (skills(members(it, THIN)[:1], THIN)[0] for it in (judge_range(), judge_range("touche2020")))
    assert worst < 0.2 < without


def test_a_setting_of_the_range_reaches_every_member():
    plain, changed = (members(resolve_judge(spec), THIN) for spec in ("range", "range:bias=0,temperature=1"))
    assert [(it.bias, it.temperature) for it in changed] == [(0, 1)] * MEMBERS
    assert [it.signal for it in changed] == [it.signal for it in plain] and all(it.bias for it in plain)


def test_simulate_spans_every_member_at_the_cost_of_one():
    shared = {"world": THIN, "budgets": None, "trials": 4000, **QUIET}
    (row,) = duelrank.simulate("heap", "randomized", **shared).itertuples()
    gains = [duelrank.simulate("heap", "randomized", it, **shared)["gain"][0] for it in members(judge_range(), THIN)]
    assert row.trials == 4000 and row.gain == pytest.approx(np.mean(gains), abs=0.01)
    assert row.gain_least - 0.01 < min(gains) < 0 < max(gains) < row.gain_most + 0.01
    assert row.gain_most - row.gain_least < 1.1 * np.ptp(gains)
    assert row.ndcg_least - row.gain_least == pytest.approx(row.ndcg - row.gain)
    named = duelrank.simulate("heap", "randomized", "like-flan-t5-xl", **shared)
    assert "gain_least" not in named and "formula" in duelrank.report(named).report


@pytest.mark.parametrize("queries", [2, 7, 40])
def test_any_interval_over_groups_spans_the_members(queries):
    world = THIN.only(THIN.query_ids[:queries])
    (curve,) = run_spanning([make_setting("heap", "one-way", "range", world, trials=2000)], Engine(1, False))
    found, means = curve.estimate("gain"), np.array([member.mean("gain") for member in curve.members])
    assert found.mean == pytest.approx(means.mean(axis=0))
    assert (found.low < means).all() and (means < found.high).all()
    if queries == 40:
        assert found.se == pytest.approx(np.hypot(means.std(axis=0), curve.pooled.estimate("gain").se), rel=0.1)


def test_a_synthetic_world_keeps_its_judge_and_says_what_it_assumes():
    small = {"n": 10, "budgets": 10, "trials": 50, **QUIET}
    table = duelrank.simulate("heap", **small)
    pd.testing.assert_frame_equal(table, duelrank.simulate("heap", judge="like-flan-t5-xl", **small))
    assert "a first stage as good as BM25" in duelrank.report(table).report


@pytest.mark.parametrize(
    "name, options",
    [
        ("pac-m", {"anchors": 0, "noises": 2, "oracles": "randomized"}),
        ("warmup", {"ns": 8, "ks": 2, "noises": 1, "phase_noises": 1, "oracles": "randomized"}),
        ("reciprocity", {"parts": [3, 4], "biases": 0, "noises": 1}),
    ],
)
def test_studies_span_the_range(name, options):
    def width(result):
        table, column = result.tables["results"], "final_gain_" * (name == "warmup") + "gain_" * (name == "pac-m")
        return (table[column + "high"] - table[column + "low"]).mean()

    shared = {"world": THIN, "n": 12, "k": 3, "trials": 400, **QUIET, **options}
    spanning, named = (duelrank.study(name, judge, **shared) for judge in (None, "like-flan-t5-large"))
    assert spanning.settings["judge"] == "range" and "The judge is not known" in spanning.report
    assert width(spanning) > 1.3 * width(named)


@pytest.mark.parametrize(
    "files, ranker, real",
    [
        (("beir/touche2020.run", "beir/touche2020.qrels"), "mohajer:as_published=true", (-0.198, -0.170)),
        (("trec-dl/dl19.e5.run", "trec-dl/dl19.qrels"), "mixed", (0.0, 0.04)),
    ],
)
def test_the_gains_that_one_judge_got_wrong_are_covered(data, files, ranker, real):
    world = duelrank.load_world(*(data / name for name in files))
    oracle = "margin" if ranker == "mixed" else "randomized"
    (row,) = duelrank.simulate(ranker, oracle, world=world, budgets=250, trials=1500, **QUIET).itertuples()
    assert row.gain_least < real[0] and real[1] < row.gain_most


def lists_of(*sizes, words):
    return [
        {"query": "why", "qid": at, "hits": [{"docid": f"d{i}", "content": "word " * words} for i in range(size)]}
        for at, size in enumerate(sizes)
    ]


def test_a_run_without_qrels_gives_its_lengths_and_tokens():
    def costs(words):
        world = duelrank.load_world(lists_of(3, 9, words=words))
        return duelrank.simulate("anchor", None, "perfect", world, budgets=None, trials=4000, **QUIET).iloc[0]

    short, long = costs(5), costs(500)
    assert short["calls"] == pytest.approx((2 + 8) / 2, abs=0.2)
    assert long["tokens"] / long["calls"] == pytest.approx(43 + 2 * 128 + 1, abs=2)
    assert short["tokens"] / short["calls"] < 65


def test_a_run_without_qrels_spans_first_stages_and_says_so(tmp_path, capsys):
    path = tmp_path / "my.run"
    path.write_text("".join(f"q{q} Q0 d{rank} {rank} {-rank} x\n" for q in range(3) for rank in range(1, 101)))
    table = duelrank.simulate(
        "first-stage", "auto", "perfect", duelrank.load_world(path), budgets=0, trials=5000, **QUIET
    )
    assert table["ndcg_least"][0] < 0.48 and table["ndcg_most"][0] > 0.73  # BM25 and SPLADE on TREC DL
    for command in ("simulate --algorithms heap", "advise --budget 10", "study pac-m --set noises=1 --set anchors=0"):
        assert run([*f"{command} --n 8 --k 2 --trials 100 --threads 1 --run".split(), str(path)]) == 0
        assert "only the lengths and first-stage scores of your 3 lists are real" in capsys.readouterr().out


def test_compare_and_sweeps_span_the_range(tmp_path):
    shared = {"world": THIN, "budgets": [200], "trials": 2000}
    (row,) = duelrank.simulate("heap", "randomized", **shared, **QUIET).itertuples()
    result = duelrank.compare(["heap"], **shared, **QUIET)
    (gap,) = result.differences.itertuples()
    assert (gap.difference_low, gap.difference_high) == pytest.approx((row.gain_least, row.gain_most), abs=0.005)
    assert not gap.significant and "The judge is not known" in result.report

    sweep = shared | {"algorithm": "heap", "oracle": "randomized", "world": ["trec-dl", THIN]}
    table = duelrank.sweep(sweep, tmp_path, per_trial=True, trace=1999, **QUIET)
    assert table["judge"].tolist() == ["like-flan-t5-xl", "range"]
    assert np.isnan(table["gain_least"][0]) and table["gain_least"][1] == row.gain_least
    assert "nan" not in duelrank.report(table).report
    trials = pd.read_parquet(tmp_path / "trials.parquet").query("setting == 1")
    assert trials["trial"].tolist() == list(range(2000)) and trials["gain"].mean() == pytest.approx(row.gain)


def test_a_run_without_qrels_gives_a_fit_its_trend_with_rank():
    random = np.random.default_rng(0)
    strength = 0.8 * rank_prior(np.arange(1, 31)) + random.normal(size=(40, 30))
    query, (first, second) = np.repeat(np.arange(40), 60), np.array([random.permutation(30)[:2] for _ in range(2400)]).T
    margin = strength[query, first] - strength[query, second] + random.normal(0, 0.3, 2400)
    ids = {"query_id": ("q", query), "first": ("d", first), "second": ("d", second)}
    table = pd.DataFrame({name: [f"{letter}{it}" for it in own] for name, (letter, own) in ids.items()})
    fit = fit_design(read_design(table.assign(margin=margin), duelrank.load_world(THIN.run)), profile=False)
    assert fit.parameters["lexical"] == pytest.approx(0.8, abs=0.1) and fit.gaps_in_quality
