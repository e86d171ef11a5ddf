"""Running plans for `advise`, over one judge, the range, or the many that a fit allows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ...oracles.judges.judge import Judge
from ...sim.curve import Curve
from ...sim.report import COSTS
from ...sim.setting import Setting
from ...sim.spanning import derived_seed, members_of, spanned
from ...sim.stats import estimate, percentile_interval
from ...sim.worlds import World
from ..framework.study import Case
from .plans import Plan

METRICS = ("gain", "harmed", *COSTS)
GROUPS = 60

_FEWEST_JUDGES = 4
_COMMON_TRIALS = 10, 200  # at least and at most, on which a fit's judges are set against each other
_FIRST_STAGE_CANDIDATES = 20_000_000  # drawn in all, to measure a synthetic first stage
_SPREAD_METRICS = ("gain", "harmed")


@dataclass(frozen=True)
class Outcome:
    """One plan's means, indexed [group, budget]. The groups are queries, or else independent batches of trials."""

    values: dict[str, np.ndarray]
    weights: np.ndarray
    by_judge: dict[str, np.ndarray] = field(default_factory=dict)  # [judge, trial, budget], for a fit's judges
    judges_used: int = 1
    by_member: dict[str, np.ndarray] = field(default_factory=dict)  # [member, budget], over a range

    def mean(self, metric: str = "gain") -> np.ndarray:
        return np.average(self.values[metric], axis=0, weights=self.weights)

    def interval(self, metric: str, at: int) -> tuple[float, float, float]:
        """The mean at one budget and its ends, over a range and over all of a fit's judges, not only those run."""
        by_judge = self.by_judge[metric][:, :, at] if self.by_judge else None
        mean, low, high = with_judge_spread(self.values[metric][:, at], self.weights, by_judge, self.judges_used)
        if len(members := self.by_member[metric][:, at]) > 1:
            low, high = spanned(mean, low, high, members - members.mean())
        return mean, low, high

    def minus(self, other: "Outcome") -> "Outcome":
        parts = {name: (getattr(self, name), getattr(other, name)) for name in ("values", "by_judge", "by_member")}
        gaps: Any = {name: {key: own[key] - theirs[key] for key in own} for name, (own, theirs) in parts.items()}
        return replace(self, **gaps)


@dataclass(frozen=True)
class Trials:
    """A set of trials, on which all plans are paired."""

    case: Case
    world: World
    judges: Sequence[Judge]
    count: int
    seed: int

    @property
    def judges_used(self) -> int:
        """On a collection every judge must meet every query."""
        return min(len(self.judges), max(self.count // max(self.world.query_count, 1), _FEWEST_JUDGES))

    def run(self, plans: Sequence[Plan], budgets: Sequence[Sequence[int]]) -> list[Outcome]:
        """Each plan at its own budgets, none of which passes its reach. The judges share the trials equally."""
        used, capped = self.judges_used, [self._capped(*each) for each in zip(plans, budgets, strict=True)]
        shared = {"trials": math.ceil(self.count / used), "groups": GROUPS if used == 1 else 1}
        settings = [
            self._setting(plan, own, judge, derived_seed(self.seed, number), **shared)
            for plan, own in zip(plans, capped, strict=True)
            for number, judge in enumerate(self.judges[:used])
        ]
        curves = self.case.run(settings)
        return [self._pooled([next(curves) for _ in range(used)], own) for own in capped]

    def measure(self, plans: Sequence[Plan], budgets: Sequence[int]) -> list[Outcome]:
        """`run`, with how the results move from one of a fit's judges to the next."""
        outcomes = self.run(plans, [budgets] * len(plans))
        if len(self.judges) == 1:
            return outcomes
        count = int(np.clip(self.count // len(self.judges), *_COMMON_TRIALS))
        common = replace(self, count=count, seed=derived_seed(self.seed, 0, 2))
        spreads = common.each(plans, budgets, _SPREAD_METRICS, len(self.judges))
        return [
            replace(own, by_judge=spread, judges_used=self.judges_used)
            for own, spread in zip(outcomes, spreads, strict=True)
        ]

    def each(
        self, plans: Sequence[Plan], budgets: Sequence[int], metrics: Sequence[str], judges: int = 1
    ) -> Iterator[dict[str, np.ndarray]]:
        """For each plan and metric, [judge, trial, budget], with every judge on the very same trials.

        Over a range, each member has `count` trials in turn.
        """
        capped = [self._capped(plan, budgets) for plan in plans]
        settings = [
            replace(self._setting(plan, own, judge, self.seed), trials=self.count, groups=self.count)
            for plan, own in zip(plans, capped, strict=True)
            for judge in self.judges[:judges]
        ]
        curves = self.case.run(settings)
        for own in capped:
            rows = [[np.concatenate(_at(it, metric, own)) for metric in metrics] for it in islice(curves, judges)]
            yield dict(zip(metrics, np.swapaxes(rows, 0, 1), strict=True))

    def _capped(self, plan: Plan, budgets: Sequence[int]) -> np.ndarray:
        within = np.less_equal(budgets, self.case.options["budget"])
        return np.minimum(budgets, np.where(within, min(plan.allowance, plan.reach), plan.reach))

    def _setting(self, plan: Plan, budgets: Any, judge: Judge, seed: int, **sizes: int) -> Setting:
        there = replace(self.case, judge=judge, worlds=(self.world,), seed=seed)
        return there.setting(plan.algorithm, plan.oracle, budgets=budgets.tolist(), **sizes)

    def _pooled(self, curves: list[Curve], budgets: np.ndarray) -> Outcome:
        values = {metric: np.array([_at(curve, metric, budgets) for curve in curves]) for metric in METRICS}
        by_member = {metric: own.mean(axis=(0, 2)) for metric, own in values.items()}
        join = (lambda own: own.mean(axis=0)) if self.world.query_count else np.concatenate
        joined = {metric: join(own.mean(axis=1)) for metric, own in values.items()}
        return Outcome(joined, join(np.array([curve.weights for curve in curves])), by_member=by_member)


def first_stage(case: Case) -> float:
    """The first stage's NDCG, which owes nothing to the judge: on all of a collection's queries, or on many trials."""
    many = case.world.query_count or case.trials
    if not (case.world.query_count or getattr(case.world, "in_python", False)):
        many = max(many, _FIRST_STAGE_CANDIDATES // max(case.n, 100))
    (curve,) = case.quiet().run([case.setting("first-stage", judge="perfect", budgets=0, trials=many)])
    return float(curve.mean()[0])


def _at(curve: Curve, metric: str, budgets: np.ndarray) -> np.ndarray:
    """[member, group, budget]"""
    columns = np.searchsorted(curve.setting.budgets, budgets)
    return np.array([member.by_group(metric)[:, columns] for member in members_of(curve)])


def with_judge_spread(
    values: np.ndarray, weights: np.ndarray, by_judge: np.ndarray | None, judges_used: int
) -> tuple[float, float, float]:
    """A mean over groups and its interval, widened by how far the truth moves from one plausible judge to the next.

    `by_judge` is [judge, trial] on common trials. Part of the spread of its rows is chance, which the residuals of
    the two-way layout measure, so the rows are shrunk by that much. `values` used only the first `judges_used`.
    """
    found = estimate(values, weights)
    if by_judge is None:
        return float(found.mean), float(found.low), float(found.high)
    judges, trials = by_judge.shape
    offsets = by_judge.mean(axis=1) - by_judge.mean()
    residuals = by_judge - by_judge.mean(axis=0) - offsets[:, None]
    chance, seen = (residuals**2).sum() / ((judges - 1) * (trials - 1) * trials), offsets.var(ddof=1)
    offsets *= math.sqrt(1 - chance / seen) if seen > chance else 0
    mean = float(found.mean - offsets[:judges_used].mean())
    errors = found.se * stdtrit(found.degrees, (np.arange(400) + 0.5) / 400)
    low, high = percentile_interval((mean + offsets[:, None] + errors).ravel())
    return mean, float(low), float(high)
