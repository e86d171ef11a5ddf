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


def dependence_tables(case: Case) -> Tables:
    subjects = served(case)
    reciprocal = equivalence_table(case, subjects, ("randomized",)).drop(columns=["oracle", "pairs"])
    return {
        "dependent_pairs": reciprocal.merge(shrinkage_tables(case, subjects)[0], on="judge"),
        "dependent_top_k": _top_k(case),
    }


def _top_k(case: Case) -> pd.DataFrame:
    """Differences in NDCG for each judge, and how far each moves from its value under independent calls."""
    judges = {name: subject.judge for name, subject in served(case).items()}
    budgets = equal_budgets(case)
    settings = [
        case.setting(algorithm, oracle, judge=unbiased(judge) if plain else judge, budgets=budgets)
        for judge in judges.values()
        for algorithm, oracle, plain in [
            (ALGORITHM, "randomized", False),
            (ALGORITHM, "randomized", True),
            (ALGORITHM, "bidirectional", False),
            (REPEATED, "randomized", False),
        ]
    ]
    curves, differences = list(case.run(settings)), {}
    for at, name in enumerate(judges):
        coin, plain, both, repeated = (curve.by_group() for curve in curves[4 * at : 4 * at + 4])
        differences[name] = {
            "bias's effect under randomized": (coin - plain)[:, -1],
            f"randomized less bidirectional, {budgets[0]:,} calls": (coin - both)[:, 0],
            "randomized less bidirectional, no budget": (coin - both)[:, -1],
            "gain from five repeats": (repeated - coin)[:, -1],
        }
    weights = curves[0].weights
    rows = [
        {"judge": name, "measure": measure}
        | interval("difference", estimate(values, weights))
        | tested("change", estimate(values - differences[INDEPENDENT][measure], weights))
        for name, measures in differences.items()
        for measure, values in measures.items()
    ]
    table = pd.DataFrame(rows)
    return with_holm(table.assign(p_value=table["p_value"].where(table["judge"] != INDEPENDENT)))
