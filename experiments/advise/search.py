"""Choosing plans on one set of trials, and measuring the chosen ones on another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...sim.report import COSTS
from ...sim.spanning import derived_seed
from ..framework.cases import pair_tokens
from ..framework.crossings import stays_from, with_interval, with_resamples
from ..framework.rows import with_ends
from ..framework.study import Tables
from .plans import Plan
from .trials import Outcome, Trials, first_stage

ROLES = ("best", "runner-up", "near ceiling", "ceiling")

_ROUND_TRIALS, _TOKEN_TRIALS = 200, 60
_FINALISTS, _OF_A_FAMILY = 12, 3
_CEILING_STEPS = 350  # about 2% apart, up to 1,000 calls


def within_rounds(plans: Sequence[Plan], trials: Trials, limit: int) -> list[Plan]:
    """Each plan with its reach cut to where none of a sample of queries passes `limit` rounds."""
    budget, furthest = trials.case.options["budget"], max(plan.reach for plan in plans)
    ladder = np.union1d(_ladder(trials, furthest, 60), np.linspace(0, min(budget, furthest), 41).round().astype(int))
    kept = []
    sample = replace(trials, count=_ROUND_TRIALS).each(plans, ladder.tolist(), ["rounds"])
    for plan, own in zip(plans, sample, strict=True):
        kept.append(replace(plan, reach=min(plan.reach, int(ladder[own["rounds"].max(axis=(0, 1)) <= limit][-1]))))
    return kept


def within_tokens(plans: Sequence[Plan], trials: Trials) -> list[Plan]:
    """Under a budget of calls, a plan that shows sets gets only as many as cost what the budget's pairs would."""
    case, budget = trials.case, trials.case.options["budget"]
    if case.unit != "calls" or not (larger := [plan for plan in plans if plan.shows_sets]):
        return list(plans)
    ladder, most = np.unique(np.linspace(0, budget, 51).round().astype(int)), budget * pair_tokens(case)
    few = replace(trials, count=_TOKEN_TRIALS, judges=[case.judge])
    allowances = {
        plan: int(ladder[outcome.mean("tokens") <= most][-1])
        for plan, outcome in zip(larger, few.run(larger, [ladder.tolist()] * len(larger)), strict=True)
    }
    return [replace(plan, allowance=allowances.get(plan, plan.allowance)) for plan in plans]


def choose(plans: Sequence[Plan], trials: Trials) -> tuple[dict[str, Plan], pd.DataFrame]:
    """The plan for each role, and how every plan did in the screening. All plans get a few trials, the best more."""
    budget, margin = trials.case.options["budget"], trials.case.options["margin"] / 100
    ladder = np.union1d(_ladder(trials, max(plan.reach for plan in plans), 30), [budget])
    at = int(np.searchsorted(ladder, budget))

    def orders(outcomes: list[Outcome]) -> list[np.ndarray]:
        """Best first: within the budget, with no regard to it, and by how soon they come near that ceiling."""
        gains, spent = (
            np.array([own.mean(metric) for own in outcomes]).round(12) for metric in ("gain", trials.case.unit)
        )
        soonest = stays_from(ladder, gains, gains[:, -1].max() - margin)
        keys = [(spent[:, at], -gains[:, at]), (spent[:, -1], -gains[:, -1]), (-gains[:, -1], soonest)]
        return [np.lexsort(key) for key in keys]

    first = replace(
        trials, count=max(trials.count // 3, 2), judges=[trials.case.judge], seed=derived_seed(trials.seed, 0, 1)
    )
    screened = first.run(plans, [ladder.tolist()] * len(plans))
    now, later, soon = ([plans[index] for index in order] for order in orders(screened))
    far = [*_leaders(later, 3, 1), *_leaders(soon, 3, 1)]
    finalists = list(dict.fromkeys([*_leaders(now, _FINALISTS, _OF_A_FAMILY), *far]))
    finals = trials.run(
        finalists, [(ladder if plan in far else np.minimum(ladder, budget)).tolist() for plan in finalists]
    )
    now, later, soon = ([finalists[index] for index in order] for order in orders(finals))

    chosen = [now[0], next((plan for plan in now if plan.family != now[0].family), now[0]), soon[0], later[0]]
    rows = [
        {name: getattr(plan, name) for name in ("algorithm", "oracle", "depth", "reach")}
        | {metric: own.mean(metric)[at] for metric in ("gain", *COSTS)}
        for plan, own in zip(plans, screened, strict=True)
    ]
    return dict(zip(ROLES, chosen, strict=True)), pd.DataFrame(rows).sort_values("gain", ascending=False, kind="stable")


def measure(chosen: dict[str, Plan], trials: Trials) -> Tables:
    """A row for each role, and the chosen plans' curves. Of two plans, the one that does better here takes the lead."""
    best, rows, curves = _within_budget([chosen["best"], chosen["runner-up"]], trials)
    far = [chosen["ceiling"], chosen["near ceiling"]]
    far_rows, far_curve = _ceiling(far, trials)
    if far_rows[1]["gain"] < rows[0]["gain"]:
        far_rows, far_curve = _ceiling([*far, replace(best, reach=rows[0]["budget"])], trials)
    results = pd.DataFrame([{"role": role} | row for role, row in zip(ROLES, rows + far_rows, strict=True)])
    results["first_stage"] = first_stage(trials.case)
    if trials.world.query_count:
        level = results["first_stage"].iloc[0]
        results[["gain_low", "gain_high"]] = results[["gain_low", "gain_high"]].clip(-level, 1 - level)
    results["ndcg"] = (results["first_stage"] + results["gain"]).clip(0, 1)
    return {"results": results, "curves": pd.concat([*curves, far_curve], ignore_index=True)}


def _within_budget(pair: list[Plan], trials: Trials) -> tuple[Plan, list[dict[str, Any]], list[pd.DataFrame]]:
    budget, limit = trials.case.options["budget"], trials.case.options["max_rounds"]
    ladder = np.unique(np.linspace(0, min(budget, max(plan.reach for plan in pair)), 21).round().astype(int))
    outcomes = trials.measure(pair, ladder.tolist())
    if _highest(outcomes):
        pair, outcomes = pair[::-1], outcomes[::-1]
    rows = [
        _row(plan, min(budget, plan.reach, plan.allowance), own, -1) for plan, own in zip(pair, outcomes, strict=True)
    ]
    behind = np.array(outcomes[0].minus(outcomes[1]).interval("gain", -1))
    rows[1] |= with_ends("behind", *behind - behind[0] + max(rows[0]["gain"] - rows[1]["gain"], 0))
    if limit is not None:
        sample = replace(trials, count=min(trials.count, 5 * _ROUND_TRIALS))
        for row, own in zip(rows, sample.each(pair, [budget], ["rounds"]), strict=True):
            row["over_round_limit"] = (own["rounds"] > limit).mean()
    return pair[0], rows, [_curve(*parts, ladder) for parts in zip(ROLES[:2], pair, outcomes, strict=True)]


def _ceiling(plans: list[Plan], trials: Trials) -> tuple[list[dict[str, Any]], pd.DataFrame]:
    """The plan that ends highest sets the ceiling, and any of them may be the soonest to come near it."""
    plans = list(dict.fromkeys(plans))
    reaches = [plan.reach for plan in plans]
    budgets = np.union1d(_ladder(trials, max(reaches), _CEILING_STEPS), reaches)
    outcomes = trials.measure(plans, budgets.tolist())
    top = _highest(outcomes)
    curves = [with_resamples(own.values["gain"], own.weights, trials.seed) for own in outcomes]
    near = np.array(
        [stays_from(budgets, own, curves[top][:, -1] - trials.case.options["margin"] / 100) for own in curves]
    )
    which, (budget, low, high) = int(near[:, 0].argmin()), with_interval(near.min(axis=0))
    rows = [
        _row(plans[which], int(budget), outcomes[which], int(np.searchsorted(budgets, budget))),
        _row(plans[top], plans[top].reach, outcomes[top], -1),
    ]
    rows[0] |= {"budget_low": low, "budget_high": high}
    return rows, _curve("ceiling", plans[top], outcomes[top], budgets)


def _highest(outcomes: list[Outcome]) -> int:
    return int(np.argmax([own.interval("gain", -1)[0] for own in outcomes]))


def _row(plan: Plan, budget: int, outcome: Outcome, at: int) -> dict[str, Any]:
    row: dict[str, Any] = {"algorithm": plan.algorithm, "oracle": plan.oracle, "depth": plan.depth, "budget": budget}
    for metric, least in (("gain", -1), ("harmed", 0)):
        row |= with_ends(metric, *np.clip(outcome.interval(metric, at), least, 1))
    return row | {metric: outcome.mean(metric)[at] for metric in COSTS}


def _curve(role: str, plan: Plan, outcome: Outcome, budgets: np.ndarray) -> pd.DataFrame:
    gain, low, high = np.transpose([outcome.interval("gain", at) for at in range(len(budgets))])
    labels = {"role": role, "algorithm": plan.algorithm, "oracle": plan.oracle}
    return pd.DataFrame(labels | {"budget": budgets, "gain": gain, "low": low, "high": high})


def _leaders(ranked: Sequence[Plan], count: int, of_a_family: int) -> list[Plan]:
    seen: Counter[str] = Counter()
    return [plan for plan in ranked if seen.update([plan.family]) or seen[plan.family] <= of_a_family][:count]


def _ladder(trials: Trials, last: int, steps: int) -> np.ndarray:
    """0, and then from one call to `last`, in equal ratios."""
    last = max(last, 1)
    return np.union1d([0], np.geomspace(min(trials.case.pair_cost, last), last, steps).round().astype(int))
