"""Part 4: parts 1 to 3 again, for a judge with a cache or a drifting hidden state."""

import pandas as pd

from ....sim.stats import estimate
from ...framework.rows import interval, tested, with_holm
from ...framework.study import Case, Tables
from .equivalence import equivalence_table
from .judges import INDEPENDENT, served, unbiased
from .shrinkage import shrinkage_tables
from .top_k import equal_budgets

ALGORITHM, REPEATED = "mohajer", "mohajer:repeats=5"
BIAS_EFFECT, FROM_REPEATS = "bias's effect under randomized", "gain from five repeats"


def dependence_tables(case: Case) -> Tables:
    subjects = served(case)
    reciprocal = equivalence_table(case, subjects, ("randomized",)).drop(columns=["oracle", "pairs"])
    return {
        "dependent_pairs": reciprocal.merge(shrinkage_tables(case, subjects)[0], on="judge"),
        "dependent_top_k": _top_k(case),
    }


def _top_k(case: Case) -> pd.DataFrame:
    """Differences in NDCG for each judge, and how far each moves from its value under independent calls."""
    budgets, differences, weights = equal_budgets(case), {}, None
    for name, subject in served(case).items():
        arms = [(ALGORITHM, "randomized", subject.judge), (ALGORITHM, "randomized", unbiased(subject.judge))]
        arms += [(ALGORITHM, "bidirectional", subject.judge), (REPEATED, "randomized", subject.judge)]
        curves = list(case.run([case.setting(*arm, judge=judge, budgets=budgets) for *arm, judge in arms]))
        coin, plain, both, repeated = (curve.by_group() for curve in curves)
        weights = curves[0].weights
        differences[name] = {
            BIAS_EFFECT: (coin - plain)[:, -1],
            f"randomized less bidirectional, {budgets[0]:,} {case.unit}": (coin - both)[:, 0],
            "randomized less bidirectional, no budget": (coin - both)[:, -1],
            FROM_REPEATS: (repeated - coin)[:, -1],
        }
    rows = [
        {"judge": name, "measure": measure}
        | interval("difference", estimate(values, weights))
        | tested("change", estimate(values - differences[INDEPENDENT][measure], weights))
        for name, measures in differences.items()
        for measure, values in measures.items()
    ]
    table = pd.DataFrame(rows)
    return with_holm(table.assign(p_value=table["p_value"].where(table["judge"] != INDEPENDENT)))
