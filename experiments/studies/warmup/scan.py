"""The five thresholds of each algorithm at one point of the grid, to the single call, or a tenth of its tokens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ....oracles.prompt import PASSAGE_CUT, QUERY_CUT, Lengths
from ....sim.setting import Setting
from ....sim.stats import estimate
from ....support.limits import MAX_BUDGET
from ...framework.crossings import largest, lead_span, stays_from, with_interval, with_resamples
from ...framework.rows import interval, with_ends
from ...framework.study import Case

THRESHOLDS = ("ahead", "half_gain", "ninety_gain", "passes_sorts", "sorts_catch_up")
GROUPS = 50

_DEAREST_PAIR = Lengths.pair_template + QUERY_CUT + 2 * PASSAGE_CUT  # tokens
_TAIL_STEP = 1.02
_MOST_CELLS = 300_000  # groups x budgets in one pass, which bounds its memory


def calls_per_question(oracle: str) -> int:
    return 2 if oracle == "bidirectional" else 1


def horizon(n: int, k: int, oracle: str = "randomized") -> int:
    """The range searched. A bubble sort of k passes and a full heapsort both end within it."""
    return min(calls_per_question(oracle) * math.ceil(n * max(k, 2 * math.log2(n), 2)), MAX_BUDGET)


def first_pass(n: int, k: int, oracle: str, groups: int) -> np.ndarray:
    """Every call while the knockouts and the heap are at work, where a curve can dip for one call; then 2% steps."""
    last = horizon(n, k, oracle)
    busy = min(calls_per_question(oracle) * math.ceil(2 * n + 2 * k * math.log2(2 * k)), last)
    step = math.ceil(busy / max(_MOST_CELLS // groups, 100))
    tail = np.geomspace(busy, last, math.ceil(math.log(last / busy, _TAIL_STEP)) + 1).round()
    return np.unique(np.concatenate([np.arange(0, busy, step), tail, [last]])).astype(np.int64)


def find_thresholds(
    budgets: np.ndarray, gains: Sequence[np.ndarray], sorts: Sequence[np.ndarray], min_gain: float
) -> np.ndarray:
    """From curves as `with_resamples` gives them, [algorithm, threshold, (budget, low, high)]; inf if there is none."""
    best_sort, found = np.maximum.reduce(sorts), []
    for curves in gains:
        final = np.where(curves[:, -1] >= min_gain, curves[:, -1], np.inf)  # a share of no gain means nothing
        levels = [stays_from(budgets, curves, level) for level in (min_gain, 0.5 * final, 0.9 * final)]
        found.append([with_interval(own) for own in (*levels, *lead_span(budgets, curves - best_sort, min_gain))])
    return np.array(found)


@dataclass(frozen=True)
class Scan:
    """Paired settings, the sorts last, with their gains over the first stage as [setting, group, budget]."""

    settings: Sequence[Setting]
    budgets: np.ndarray
    gains: np.ndarray
    weights: np.ndarray
    first_stage: float
    thresholds: np.ndarray
    leads: Sequence[tuple[float, float, float]]  # each ranker's largest over the best sort

    def threshold_table(self, labels: dict[str, Any]) -> pd.DataFrame:
        rows = []
        for setting, gains, found, lead in zip(self.settings, self.gains, self.thresholds, self.leads, strict=False):
            final = estimate(gains[:, -1], self.weights)
            shared = labels | _labels(setting) | {"trials": setting.trials, "range": self.budgets[-1]}
            summary = {
                "first_stage_ndcg": self.first_stage,
                **interval("final_gain", final),
                "lowest_gain": np.average(gains, axis=0, weights=self.weights).min(),
                **with_ends("largest_lead", *lead),
            }
            for name, (budget, low, high) in zip(THRESHOLDS, found, strict=True):
                rows.append(shared | {"threshold": name, "budget": budget, "low": low, "high": high} | summary)
        return pd.DataFrame(rows)

    def curve_table(self, labels: dict[str, Any]) -> pd.DataFrame:
        tables = []
        for setting, gains in zip(self.settings, self.gains, strict=True):
            gain = estimate(gains, self.weights)
            columns = {"budget": self.budgets, "gain": gain.mean, "low": gain.low, "high": gain.high}
            tables.append(pd.DataFrame(labels | _labels(setting) | columns))
        return pd.concat(tables, ignore_index=True)


def scan(case: Case, rankers: Sequence[Setting], sorts: Sequence[Setting], min_gain: float) -> Scan:
    """Run a first pass, then the same trials again inside each step that holds a threshold or an interval's end."""
    settings, model = [*rankers, *sorts], sorts[0]
    calls = first_pass(model.n, model.k, model.oracle, model.groups)
    last = calls[-1] * (_DEAREST_PAIR if case.unit == "tokens" else 1)
    wanted = np.unique(np.minimum([*calls * case.pair_cost, last], MAX_BUDGET))
    budgets, gains = np.empty(0, np.int64), np.empty((len(settings), model.groups, 0))
    while True:
        fresh, limits = [], tuple(wanted.tolist())
        for curve in case.run([replace(setting, budgets=limits) for setting in settings]):
            fresh.append(curve.by_group("gain"))
        weights, first_stage = curve.weights, curve.mean("ndcg")[0] - curve.mean("gain")[0]  # pyright: ignore
        budgets, order = np.unique(np.concatenate([budgets, wanted]), return_index=True)
        gains = np.concatenate([gains, fresh], axis=2)[:, :, order]
        curves = [with_resamples(own, weights, model.seed) for own in gains]
        thresholds = find_thresholds(budgets, curves[: len(rankers)], curves[len(rankers) :], min_gain)
        wanted = _unresolved(budgets, thresholds, max(_MOST_CELLS // model.groups, 100), max(case.pair_cost // 10, 1))
        if not len(wanted):
            leads = [largest(own - np.maximum.reduce(curves[len(rankers) :])) for own in curves[: len(rankers)]]
            return Scan(settings, budgets, gains, weights, first_stage, thresholds, leads)


def _unresolved(budgets: np.ndarray, thresholds: np.ndarray, room: int, finest: int) -> np.ndarray:
    """Budgets not yet run between each threshold and the budget before it."""
    ends = np.flatnonzero(np.isin(budgets[1:], thresholds) & (np.diff(budgets) > finest))
    share = max(room // max(len(ends), 1), 2)
    steps = [range(budgets[at] + finest, budgets[at + 1], finest) for at in ends]
    return np.array([budget for step in steps for budget in step[:: -(-len(step) // share)]], np.int64)


def _labels(setting: Setting) -> dict[str, Any]:
    return {"algorithm": setting.algorithm.spec, "oracle": setting.oracle}
