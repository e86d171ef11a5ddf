from dataclasses import replace

import numpy as np
import pytest
from planted import covers, planted_world

import duelrank
from duelrank.cli.main import run
from duelrank.experiments.advise.plans import Plan
from duelrank.experiments.advise.search import ROLES, measure
from duelrank.experiments.advise.trials import Trials, with_judge_spread
from duelrank.experiments.framework.cases import make_case
from duelrank.sim.calibration.fit import PARAMETERS, Fit, Uncertainty
from duelrank.sim.engine import Engine
from duelrank.support.tidy import rows_where

SMALL = {"n": 12, "k": 3, "budget": 25, "trials": 600, "progress": False, "threads": 1}


@pytest.fixture
def seen(monkeypatch):
    """The settings that are run."""
    seen, call = [], Engine.__call__
    monkeypatch.setattr(Engine, "__call__", lambda engine, settings: seen.extend(settings) or call(engine, settings))
    return seen


def fit_with_signal(low, high, has_margins=True, trust=None):
    """A fit that is sure of everything but the signal."""
    values = dict.fromkeys(PARAMETERS, 0.0) | {"signal": (low + high) / 2, "misread": 1.0}
    measured = {name: [value] * 3 for name, value in values.items()} | {"signal": [low, values["signal"], high]}
    uncertainty = Uncertainty(measured, np.eye(len(measured)).tolist(), [])
    return Fit(values, dict.fromkeys([*values, "trust"]), trust, [], {"has_margins": has_margins}, uncertainty)


def test_the_planted_depth_is_found():
    """The relevant candidate is among the first five, so four calls are enough to find it."""
    world = planted_world([[1], [2], [3], [4]] * 2, n=40)
    advice = duelrank.advise(40, 1, 4, "perfect", world, pairs_only=True, trials=16, progress=False)
    assert advice.rerank
    assert (advice.best.gain, advice.best.harmed, advice.ceiling.gain, advice.near_ceiling.gain) == (1, 0, 1, 1)
    assert advice.near_ceiling.budget <= 4
    knockouts = rows_where(advice.tables["screening"], oracle="one-way").set_index("algorithm")["gain"]
    assert knockouts["mohajer:depth=5"] == 1 > knockouts["mohajer:depth=3"]
    margins = np.subtract.outer(*[np.arange(40) == 4] * 2, dtype=float)
    ranking = duelrank.rank(margins, k=1, budget=advice.budget, algorithm=advice.algorithm, oracle=advice.oracle)
    assert ranking.order[0] == 4


def test_a_useless_judge_is_not_advised():
    advice = duelrank.advise(judge="bradley-terry:signal=0", world="gaussian:quality=0.9", **SMALL)
    assert (advice.rerank, advice.algorithm, advice.budget) == (False, "first-stage", 0)
    assert "Do not rerank" in advice.report


def test_a_gain_under_the_least_worthwhile_is_not_advised():
    assert not duelrank.advise(min_gain=60, **SMALL).rerank


def test_the_figures_come_from_trials_that_took_no_part_in_the_choice(seen):
    advice = duelrank.advise(seed=3, algorithms="pac:m=2,anchors=1", **SMALL)
    seen.pop()  # the first stage's own score
    reported = {(own.algorithm.spec, own.oracle) for own in seen if own.seed == 3}
    assert reported <= {(row.algorithm, row.oracle) for row in advice.tables["results"].itertuples()} | {
        (own.algorithm.spec, own.oracle) for own in seen[-2:]
    }
    assert [own.seed == 3 for own in seen] == sorted(own.seed == 3 for own in seen)
    assert "pac:m=2,anchors=1" in set(advice.tables["screening"]["algorithm"])
    shared = {name: SMALL[name] for name in ("n", "k", "trials", "progress")}
    (direct,) = duelrank.simulate(advice.algorithm, advice.oracle, budgets=advice.budget, seed=3, **shared).itertuples()
    assert (advice.best.gain, advice.best.harmed) == pytest.approx((direct.gain, direct.harmed))
    assert advice.runner_up.algorithm.split(":")[0] != advice.algorithm.split(":")[0]


def test_a_large_collection_reports_on_other_queries(seen):
    world = planted_world([[query % 6] for query in range(220)], n=6)
    advice = duelrank.advise(6, 1, 5, "like-flan-t5-xl", world, trials=600, progress=False)
    seen[:] = [own for own in seen if own.judge.misread]  # a perfect judge measures the first stage, and tokens
    chose, reported = ({q for own in seen if (own.seed == 0) == last for q in own.world.query_ids} for last in (0, 1))
    assert chose and reported and not chose & reported
    assert "others give the figures" in advice.report


def test_the_gain_s_interval_covers():
    shared, truths, hits = {"n": 4, "k": 2, "progress": False, "threads": 1}, {}, []
    for seed in range(30):
        best = duelrank.advise(budget=4, oracles="randomized", pairs_only=True, trials=120, seed=seed, **shared).best
        if best.algorithm not in truths:
            table = duelrank.simulate(best.algorithm, best.oracle, budgets=4, trials=30_000, seed=999, **shared)
            truths[best.algorithm] = table["gain"][0]
        hits.append(best.gain_low <= truths[best.algorithm] <= best.gain_high)
    assert covers(hits)


@pytest.mark.parametrize("spread", [0, 0.5])
def test_the_judge_s_spread_is_covered_and_chance_is_not_taken_for_it(spread):
    random, hits, widths = np.random.default_rng(0), [], []
    for _ in range(300):
        judges, truth = random.normal(0, spread, 60), random.normal(0, spread)
        by_judge = judges[:, None] + random.normal(0, 3, 50) + random.normal(0, 1, (60, 50))
        _, low, high = with_judge_spread(judges + random.normal(0, 1, 60), np.ones(60), by_judge, 60)
        hits.append(low <= truth <= high)
        widths.append(high - low)
    assert covers(hits)
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.hypot(spread, 60**-0.5), rel=0.15)


def test_a_fit_s_uncertainty_reaches_the_interval(tmp_path):
    fit_with_signal(0.5, 3.5).save(path := tmp_path / "fit.json")
    options = SMALL | {"n": 6, "k": 2, "budget": 8, "oracles": "one-way", "world": "gaussian", "trials": 1800}
    unsure, held = (duelrank.advise(judge=judge, **options).best for judge in (path, f"{path}:signal=2"))
    assert unsure.gain_high - unsure.gain_low > 3 * (held.gain_high - held.gain_low)
    shared = {"world": "gaussian", "n": 6, "k": 2, "budgets": 8, "trials": 5000, "progress": False}
    weak = duelrank.simulate(unsure.algorithm, "one-way", "perfect:misread=1,signal=1", **shared)["gain"][0]
    assert unsure.gain_low < weak < held.gain_low


def test_a_fit_gives_bayes_its_trust_and_verdicts_rule_out_margins(seen):
    fit = fit_with_signal(1, 1, has_margins=False, trust=0.3)
    duelrank.advise(judge=fit, **SMALL | {"n": 4, "trials": 60})
    assert "margin" not in {own.oracle for own in seen}
    assert {own.algorithm.options["trust"] for own in seen if own.algorithm.name == "bayes"} == {0.3}
    with pytest.raises(duelrank.InputError, match="only verdicts"):
        duelrank.advise(judge=fit, oracles="margin", **SMALL)


def test_the_limit_on_rounds_holds_and_costs_follow_the_calls():
    free, advice = (duelrank.advise(max_rounds=limit, price=0.002, seconds_per_call=2, **SMALL) for limit in (None, 2))
    assert advice.best.rounds <= 2 < free.best.rounds
    assert advice.best.over_round_limit <= 0.02
    assert advice.ceiling.rounds <= 2
    assert "--max-rounds 2 --n 12 --k 3`" in advice.report and (free.max_rounds, advice.max_rounds) == (None, 2)
    assert f"a price of {2 * advice.best.calls:.3g} for 1,000 queries" in advice.report
    assert f"or {2 * advice.best.rounds:.3g} s with each round" in advice.report


@pytest.mark.parametrize(
    "flags", ["--budget -1", "--price -1", "--price nan", "--n 1", "--oracles loud", "--algorithms nope", "--run a.txt"]
)
def test_bad_input_gets_one_line(flags, capsys):
    assert run(["advise", *flags.split()]) == 1
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("flags", ["--budget 0", "--max-rounds 0", "--k 9 --budget 1e9"])
def test_edges(flags, capsys):
    assert run(["advise", "--n", "5", "--trials", "200", *flags.split()]) == 0
    assert ("Do not rerank" in capsys.readouterr().out) == flags.endswith(" 0")


@pytest.mark.parametrize("seed", range(4))
def test_with_few_trials_the_first_stage_is_exact_and_the_roles_are_in_order(seed):
    ranks = [query % 6 for query in range(30)]
    world, fit = planted_world([[rank] for rank in ranks], n=6), fit_with_signal(0.5, 5)
    advice = duelrank.advise(6, 3, 8, fit, world, oracles="one-way", trials=20, seed=seed, progress=False, threads=1)
    truth = np.mean([(rank < 3) / np.log2(rank + 2) for rank in ranks])
    assert f"which scores {100 * truth:.2f}" in advice.report
    assert advice.best.ndcg - advice.best.gain == pytest.approx(truth)
    assert advice.runner_up.gain <= advice.best.gain <= advice.ceiling.gain
    assert advice.runner_up.behind == pytest.approx(advice.best.gain - advice.runner_up.gain)


def families(advice):
    return {spec.split(":")[0] for spec in advice.tables["screening"]["algorithm"]}


def test_other_prompts_join_where_the_judge_offers_them():
    few, singles, sets = SMALL | {"n": 6, "trials": 30}, {"pointwise", "cascade"}, {"setwise", "listwise", "realm"}
    others = singles | sets | {"mixed"}
    assert others <= families(duelrank.advise(**few))
    for pairwise in ({"pairs_only": True}, {"judge": "uniform"}, {"judge": fit_with_signal(1, 1)}):
        assert not others & families(duelrank.advise(**few, **pairwise))
    advice = duelrank.advise(judge=replace(fit_with_signal(1, 1), data={"single_prompts": 50}), **few)
    assert others & families(advice) == singles | {"mixed"}
    assert all("sets=false" in spec for spec in advice.tables["screening"]["algorithm"] if spec.startswith("mixed"))


def test_a_budget_of_calls_buys_no_more_tokens_in_sets_than_in_pairs():
    screening = duelrank.advise(**SMALL | {"budget": 8}).tables["screening"].set_index("algorithm")
    pairs, sets = screening.loc["anchor"], screening.loc["listwise"]
    assert pairs["calls"] == 8 and sets["calls"] == 4  # a set of four costs 1.9 pairs
    assert sets["tokens"] <= pairs["tokens"]


def test_a_runner_up_that_does_better_on_the_fresh_trials_takes_the_lead():
    case = make_case("perfect", "trec-dl", 12, 3, 40, 0, options={"budget": 40, "max_rounds": None, "margin": 1})
    poor, good = Plan("heap:depth=4", "one-way", 4, 40), Plan("mohajer", "one-way", 12, 40)
    chosen = dict(zip(ROLES, [poor, good, poor, poor], strict=True))
    results = measure(chosen, Trials(case, case.world, [case.judge], 40, 0))["results"]
    assert results["algorithm"].tolist() == ["mohajer", "heap:depth=4", "mohajer", "mohajer"]
    assert results["first_stage"][0] == pytest.approx(
        duelrank.simulate("first-stage", n=12, k=3, budgets=0, trials=100_000, seed=1)["ndcg"][0], abs=0.005
    )
