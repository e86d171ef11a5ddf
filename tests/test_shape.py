"""The shape of the synthetic judge's strengths, and its other kinds of prompt: drawing them, and fitting them."""

import ctypes
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import SHAPED, Labels, synthetic_sample, with_other_prompts
from scipy import stats

import duelrank
from duelrank.cli.main import run
from duelrank.corpora.judgements import read_prompts, write_judgements
from duelrank.oracles.first_stage import rank_prior
from duelrank.oracles.judges.presets import SET_TERMS, SHAPE, SINGLE_TERMS
from duelrank.sim.calibration.calibrate import fit_design, read_design
from duelrank.sim.calibration.fit import FURTHER, PARAMETERS, load_fit
from duelrank.sim.calibration.imitate import Imitation
from duelrank.sim.calibration.matching import Matching, Term

PLAIN = {"signal": 1.0, "lexical": 0.3, "misread": 1.2, "bias": 0.5, "cycles": 0.4, "order_noise": 0.3}
SINGLES = {"single_shared": 0.3, "single_misread": 1.5, "single_bias": -1, "single_query_bias": 1, "single_scale": 3}
SETS = {"set_shared": 0.4, "set_misread": 1.5}
JUDGE = PLAIN | SHAPED | SINGLES | SETS | {"single_noise": 1}
GRADES, RANKS, DRAWS = np.array([0, 0, 1, 1, 2, 3]), np.array([1, 90, 5, 40, 20, 60]), 20_000
CHANCE = 4 / math.sqrt(DRAWS)  # four standard errors of a standard normal's mean, or of a correlation


def drawn(size=1, **parameters):
    """Strengths, and the scores of all six candidates in prompts of this size."""
    candidates = pd.DataFrame({"query": 0, "rank": RANKS, "relevance": GRADES})
    return Imitation(candidates, np.arange(6), np.full(6 // size, size))(parameters, DRAWS)


def fitted(table, labels, **fixed):
    return fit_design(read_design(table, labels), {"temperature": 0, **fixed}, profile=False)


def misses(fit, names, truth=JUDGE):
    """Those whose truth lies half as far again as the interval reaches, which is three standard errors."""
    reach = {name: np.array(fit.intervals[name]) * 1.5 - fit.parameters[name] / 2 for name in names}
    return [name for name, (low, high) in reach.items() if not low <= truth[name] <= high]


def test_misreadings_have_the_stated_means_sizes_and_correlations():
    strengths, _ = drawn(signal=2, first_grade=0.5, lexical=0.3, misread=1.5, grade_share=0.4, top_misread=0.2)
    trend = 2 * np.array([0, 0, 1.5, 1.5, 2.5, 3.5]) + 0.3 * rank_prior(RANKS)
    errors = (strengths - trend) / (1.5 * np.exp(0.2 * rank_prior(RANKS)))
    assert errors.mean(axis=0) == pytest.approx(0, abs=CHANCE)
    assert np.cov(errors.T) == pytest.approx(0.4 * np.equal.outer(GRADES, GRADES) + 0.6 * np.eye(6), abs=1.5 * CHANCE)


def test_each_query_has_its_own_spread_and_its_own_slopes_on_each_side_of_zero():
    strengths, _ = drawn(lexical=1, query_spread=0.4, skew=0.3, query_skew=0.7)
    slopes = strengths / (GRADES + rank_prior(RANKS))
    above, below = slopes[:, 0], slopes[:, 1]
    assert np.allclose(slopes[:, 2:], above[:, None])
    spread, skew = np.log((above + below) / 2), np.arctanh((above - below) / (above + below))
    assert stats.kstest(spread, "norm", (-0.16, 0.4)).pvalue > 1e-3 < stats.kstest(skew, "norm", (0.3, 0.7)).pvalue


def test_other_kinds_of_prompt_share_as_much_of_a_misreading_as_is_stated():
    strengths, scores = drawn(misread=1, **SINGLES)
    own = scores / 3 - (GRADES - 0.5 - 1)
    assert own.mean(axis=0) == pytest.approx(0, abs=2 * CHANCE)
    assert np.cov(own.T) == pytest.approx(1 + 1.5**2 * np.eye(6), abs=5 * CHANCE)
    assert np.mean(own * (strengths - GRADES), axis=0) == pytest.approx(0.3 * 1.5, abs=2 * CHANCE)
    strengths, scores = drawn(3, misread=1, **SETS)
    gaps = strengths[:, 0] - strengths[:, 1], scores[:, 0] - scores[:, 1]
    assert np.corrcoef(gaps)[0, 1] == pytest.approx(0.4, abs=CHANCE)
    assert gaps[1].std() / gaps[0].std() == pytest.approx(1.5, rel=CHANCE)


def test_a_judge_that_misreads_nothing_is_perfect_in_any_shape_and_any_kind_of_prompt():
    options = {"oracles": "margin", "n": 30, "budgets": None, "trials": 200, "threads": 1, "progress": False}
    table = duelrank.simulate(["heap", "pointwise", "setwise"], judge=SHAPED | SINGLES | SETS, **options)
    assert table["exact"].tolist() == [1, 1, 1]


def test_the_largest_grade_and_the_wildest_shape_overflow_nothing():
    candidates = pd.DataFrame({"query": 0, "rank": [1, 2], "relevance": [1e6, 0]})
    wild = {"query_spread": 1, "skew": 5, "first_grade": 100, "weak_bias": 2}
    assert (Imitation(candidates, np.arange(2), np.array([2]))(wild, DRAWS)[0][:, 0] > 0).all()


def test_matching_a_mean_gives_the_normal_posterior_and_its_bayes_factor():
    noise = np.random.default_rng(0).normal(size=(4000, 25))
    real, term = {"top": np.full((1, 25), 0.4)}, {"bias": Term(1.0, 0.5, 0.1)}
    matching = Matching(real, lambda values, draws: {"top": values["bias"] + noise[:draws]}, 4000, term, {"bias": 0})
    odds = stats.norm.logpdf(0.4, 0, 0.2) - stats.norm.logpdf(0.4, 1, math.hypot(0.2, 0.5))
    assert matching.log_odds_of_start(["bias"]) == pytest.approx(odds, abs=0.15)
    expected = (25 * 0.4 + 4 * 1) / 29 + np.array([-1.96, 0, 1.96]) / math.sqrt(29)
    assert matching.solve().measured["bias"] == pytest.approx(expected, abs=0.015)


@pytest.fixture(scope="module")
def sample():
    return synthetic_sample(JUDGE, queries=80, n=24, prompts=70)


@pytest.fixture(scope="module")
def every_kind(sample):
    table, labels = sample
    return with_other_prompts(with_other_prompts(table, labels, JUDGE, 1, 24), labels, JUDGE, 4, 24)


@pytest.fixture(scope="module")
def fit(sample, every_kind):
    return fitted(every_kind, sample[1])


def test_a_planted_judge_is_found_and_draws_follow_the_intervals(fit):
    assert not misses(fit, JUDGE)
    assert all(fit.intervals[name][0] > 0 for name in ("grade_share", "query_spread", "skew", "single_query_bias"))
    assert fit.intervals["single_shared"][1] < 0.7 > fit.intervals["set_shared"][1]
    draws = pd.DataFrame(fit.draws(2000))
    for name in FURTHER:
        low, high = fit.intervals[name]
        assert draws[name].quantile([0.025, 0.975]).tolist() == pytest.approx([low, high], abs=0.07 * (high - low))
    assert draws["signal"].corr(draws["first_grade"]) < -0.3
    assert all(fit.as_judge(draw) for draw in draws.head(200).to_dict("records"))


def test_single_noise_scales_what_a_single_prompt_takes_of_a_pairs_noise():
    _, scores = drawn(cycles=3, order_noise=4, single_noise=0.1)
    assert scores.std(axis=0) == pytest.approx(0.5, rel=CHANCE)


def test_a_judge_that_is_far_better_at_single_prompts_than_at_pairs_is_fitted_so():
    judge = {"signal": 1, "misread": 3, "cycles": 2, "order_noise": 2, "single_misread": 0.2, "single_noise": 0.2}
    table, labels = synthetic_sample(judge, queries=80, n=24, prompts=70)
    fit = fitted(with_other_prompts(table, labels, judge, 1, 24), labels, **dict.fromkeys(SHAPE, 0))
    options = {"budgets": None, "trials": 1000, "progress": False}
    real, twin = (duelrank.simulate("pointwise", "auto", each, **options)["ndcg"][0] for each in (judge, fit))
    assert fit.intervals["single_noise"][1] < 1 and twin == pytest.approx(real, abs=0.04)


def test_holding_all_the_terms_of_pairs_prints_nothing(sample, every_kind, fit, capfd):
    held = {name: fit.parameters[name] for name in (*PARAMETERS, *SHAPE)}
    assert not misses(fitted(every_kind, sample[1], **held), SINGLES)
    ctypes.CDLL(None).fflush(None)  # LAPACK writes through C's buffer
    assert capfd.readouterr() == ("", "")


def test_other_prompts_leave_the_fit_to_pairs_alone_and_without_them_sharing_is_assumed(sample, fit):
    alone = fitted(*sample)
    assert all(alone.parameters[name] == fit.parameters[name] for name in PLAIN | SHAPED)
    assert set(alone.table().query("not identified")["parameter"]) == {*SINGLE_TERMS, *SET_TERMS}
    assert np.ptp([draw["single_shared"] for draw in alone.draws(50)]) > 0.3


def test_the_order_of_rows_and_the_unit_do_not_matter(sample, every_kind, fit):
    other = fitted(every_kind.assign(margin=every_kind["margin"] * 100).iloc[::-1], sample[1])
    for name in (*SHAPE, "single_shared", "single_misread", *SET_TERMS):
        assert other.parameters[name] == pytest.approx(fit.parameters[name], abs=0.02)
    assert other.parameters["signal"] == pytest.approx(100 * fit.parameters["signal"], rel=0.02)


def test_a_plain_judge_keeps_the_likelihood_s_fit():
    sample = synthetic_sample(PLAIN, queries=80, n=24, prompts=70)
    assert fitted(*sample).parameters == fitted(*sample, **dict.fromkeys(SHAPE, 0)).parameters


def test_a_fixed_term_is_held(sample):
    held = fitted(*sample, skew=0.1, single_shared=0.2)
    assert held.intervals["skew"] == (0.1, 0.1) and held.intervals["single_shared"] == (0.2, 0.2)
    assert held.parameters["grade_share"] > 0.1


def test_what_the_labels_cannot_show_is_left_out(sample, every_kind):
    table, (ranks, qrels) = sample
    binary = fitted(table, Labels(ranks, qrels.assign(relevance=qrels["relevance"].clip(upper=1))))
    assert [name for name in SHAPE if not binary.intervals[name]] == ["first_grade"]
    assert binary.parameters["first_grade"] == 0 < binary.intervals["query_spread"][0]
    sparse = fitted(table, Labels(ranks, qrels.query("relevance > 1").groupby("query_id").head(1).assign(relevance=1)))
    assert sparse.intervals["signal"][0] > 0 < sparse.intervals["query_spread"][0]
    unlabelled = fitted(every_kind, None)
    assert not any(unlabelled.intervals[name] for name in FURTHER)
    assert not any(unlabelled.parameters[name] for name in SHAPE)


def test_a_tiny_sample_gets_the_usual_shape_with_wide_intervals():
    tiny = fitted(*synthetic_sample(JUDGE, queries=3, n=6, prompts=15))
    assert 0 < tiny.parameters["grade_share"] < 0.4 < np.ptp(tiny.intervals["grade_share"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("scores", ["[-2.5]", "[Infinity]", None], ids=["stuck", "certain", "as given"])
def test_odd_single_prompts_and_partial_labels_give_a_judge(sample, every_kind, scores):
    """Pairs and single prompts share only some queries, the run ends early, and the qrels omit some queries."""
    ranks, qrels = sample[1]
    single = every_kind["scores"].str.count(",") == 0
    table = every_kind.assign(scores=every_kind["scores"].mask(single, scores or every_kind["scores"]))
    table = table[np.where(table["margin"].notna(), table["query_id"] < "3", table["query_id"].between("2", "4"))]
    fit = fitted(table, Labels(ranks.query("rank < 70"), qrels.query("query_id > '12'")))
    assert fit.to_json() and fit.intervals["single_bias"] and not misses(fit, ["signal", "set_shared"])
    assert (fit.parameters["single_bias"] > 0) == (scores == "[Infinity]")


def test_on_a_real_model_s_scores_the_twin_predicts_another_year_where_the_plain_model_errs_high(data):
    paths = [data / "scores" / f"{year}.e5.flan-t5-xl.tsv.gz" for year in ("dl19", "dl20")]
    seen, unseen = (
        duelrank.load_world(data / "trec-dl" / f"{year}.e5.run", data / "trec-dl" / f"{year}.qrels")
        for year in ("dl19", "dl20")
    )
    rows, judge = pd.read_csv(paths[0], sep="\t", dtype={"query_id": str, "doc_id": str}), duelrank.load_judge(paths[0])
    rows = rows.assign(query=rows.index // 100, rank=1, relevance=rows["score"] / judge.spread)
    order = np.random.default_rng(0).random((43, 100)).argsort() + 100 * np.arange(43)[:, None]
    pairs = np.stack([np.tile(order, 2), np.hstack([np.roll(order, 1, 1), np.roll(order, -2, 1)])], 2).reshape(-1, 2)
    margins = Imitation(rows, pairs.ravel(), np.full(len(pairs), 2))(judge.terms.parameters, 1)[1][0, ::2]
    query_id, doc_id = (rows[name].to_numpy()[pairs.T] for name in ("query_id", "doc_id"))
    table = pd.DataFrame({"query_id": query_id[0], "first": doc_id[0], "second": doc_id[1], "margin": margins})
    real, twin, plain = (
        duelrank.simulate("anchor", judge=each, world=unseen, budgets=None, trials=20_000, progress=False)["ndcg"][0]
        for each in (paths[1], fitted(table, seen), fitted(table, seen, **dict.fromkeys(SHAPE, 0)))
    )
    assert abs(twin - real) < 0.02 < plain - real


def test_the_shipped_twins_are_judges():
    twins = pd.read_csv(Path(__file__).parents[1] / "recordings" / "twins.tsv", sep="\t")
    for parameters in twins.loc[:, "signal":].to_dict("records"):
        table = duelrank.simulate("anchor", judge=parameters, budgets=None, trials=500, progress=False)
        assert 0.4 < table["ndcg"][0] < 0.8


def test_the_command_fits_verdicts_of_every_kind(sample, every_kind, tmp_path, capsys):
    table = read_prompts(every_kind)
    table.attrs["has_margins"] = False
    write_judgements(table.query("query_id < '4'"), tmp_path / "verdicts.tsv")
    sample[1].run.assign(score=-sample[1].run["rank"]).to_parquet(tmp_path / "run.parquet")
    sample[1].qrels.to_parquet(tmp_path / "qrels.parquet")
    flags = "calibrate {0}/verdicts.tsv --run {0}/run.parquet --qrels {0}/qrels.parquet --out {0}/fit.json"
    assert run([*flags.format(tmp_path).split(), "--fixed", "temperature=0,query_bias=0,item_bias=0"]) == 0
    report = capsys.readouterr().out
    assert "query_spread=0, skew=0, query_skew=0. To measure" in report and "below rank 24" in report
    fit = load_fit(tmp_path / "fit.json")
    assert not misses(fit, ["grade_share", "single_shared", "set_shared"]) and fit.intervals["single_bias"][1] < 0
    spreads = np.array([fit.parameters[name] for name in ("misread", "cycles", "order_noise")])
    assert spreads**2 @ [2, 1, 1] == pytest.approx(1)
