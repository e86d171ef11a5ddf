"""The paper's claimed savings in calls: as it counted them, and on equal terms."""

import itertools
import math

import numpy as np
import pandas as pd

from ....algorithms.registry import PAPER_ORACLES
from ....sim.report import COSTS
from ...framework import published
from ...framework.crossings import stays_from, with_interval
from ...framework.rows import interval, trials_for, with_ends
from ...framework.study import Case
from .scores import SORTS, main_worlds, run_all
from .tables import Grid, plan

PEAK_WITHIN = 0.001  # of the final NDCG; on Table 1 this gives the paper's 450 and 250 calls

_CLAIMED = {
    ("quick", "bidirectional"): published.QUICK_SAVING,
    **{
        ("bubble", oracle): published.BUBBLE_CALLS / published.CALLS["randomized", "mohajer"]
        for oracle in PAPER_ORACLES
    },
}
_FINE_STEPS = 10  # to one of Table 1's


def against_sorts(case: Case, grid: Grid) -> pd.DataFrame:
    """How many times less Mohajer under `randomized` spends to finish than each sort, and its lead in NDCG."""
    rows = []
    for sort, as_published, oracle in itertools.product(SORTS, (True, False), PAPER_ORACLES):
        theirs, own = grid[as_published, oracle, sort], grid[as_published, "randomized", "mohajer"]
        sort_spends, spends = (scores[case.unit][-1].resampled(case.seed) for scores in (theirs, own))
        sides = {"sort": theirs, "mohajer": own}
        rows.append(
            {"sort": sort, "as_published": as_published, "sort_oracle": oracle}
            | {
                f"{side}_{cost}": scores[cost][-1].resampled(case.seed)[0]
                for cost in COSTS
                for side, scores in sides.items()
            }
            | with_ends("saving", *with_interval(sort_spends / spends))
            | {"claimed": _CLAIMED.get((sort, oracle), np.nan) if as_published else np.nan}
            | interval("mohajer_lead", (own["ndcg"] - theirs["ndcg"])[-1].estimate)
        )
    return pd.DataFrame(rows).assign(unit=case.unit)


def calls_to_peak(budgets: np.ndarray, curves: np.ndarray, finals: np.ndarray) -> np.ndarray:
    """For each curve, the budget from which it stays at its final NDCG."""
    return stays_from(budgets, -np.abs(curves - finals[:, None]), -PEAK_WITHIN)


def to_peak(case: Case) -> pd.DataFrame:
    """The share of Mohajer's cost to its peak that `randomized` saves, on Table 1's grid and on a finer one."""
    step = case.budget_for(max(case.n // (2 * _FINE_STEPS), 1))
    budgets = np.arange(0, case.budget_for(10 * case.n + 30 * min(case.k, case.n)) + 1, step)
    cells = list(itertools.product((True, False), PAPER_ORACLES, ["mohajer"]))
    plans = {cell: plan(cell, budgets=[*budgets.tolist(), math.inf]) for cell in cells}
    grid = run_all(case, main_worlds(case), plans, trials_for(case, "mohajer", 2))
    claimed = [np.array([published.TABLE_1[oracle, "mohajer"]]) / 100 for oracle in PAPER_ORACLES]
    dear, cheap = (calls_to_peak(np.array(published.TABLE_1_BUDGETS), curve, curve[:, -1])[0] for curve in claimed)
    rows = []
    for as_published, stride in itertools.product((True, False), (_FINE_STEPS, 1)):
        ndcg = {oracle: grid[as_published, oracle, "mohajer"]["ndcg"] for oracle in PAPER_ORACLES}
        curves = (part.resampled(case.seed) for part in ndcg.values())
        both, coin = (calls_to_peak(budgets[::stride], curve[:, :-1:stride], curve[:, -1]) for curve in curves)
        rows.append(
            {"as_published": as_published, "step": step * stride, "bidirectional": both[0], "randomized": coin[0]}
            | with_ends("saving", *with_interval(1 - coin / both))
            | {"claimed": 1 - cheap / dear if as_published and stride > 1 else np.nan}
            | interval("randomized_lead", (ndcg["randomized"] - ndcg["bidirectional"])[-1].estimate)
        )
    return pd.DataFrame(rows).assign(unit=case.unit)
