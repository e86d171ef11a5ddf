"""Who leads in a table of `simulate`, for captions. A lead counts only if it holds against every rival."""

import numpy as np
import pandas as pd

from ..sim.differences import behind_p_values
from ..sim.report import ndcg_estimate, unit_of
from ..sim.stats import ALPHA, Estimate

_MOST_NAMED = 4


def contenders(rows: pd.DataFrame) -> pd.DataFrame:
    """Of one budget's rows, the highest mean and those that are not significantly behind it."""
    rows = rows.drop_duplicates("name")  # the first stage is one under every oracle
    top = rows["ndcg"].to_numpy().argmax()
    if "p_behind" in rows:
        p_values = rows["p_behind"].to_numpy(float)
    else:  # however two gains correlate, the error of their difference is at most the sum of theirs
        gain = ndcg_estimate(rows, "gain")
        p_values = behind_p_values(Estimate(gain.mean[top] - gain.mean, gain.se[top] + gain.se, gain.degrees))
    behind = p_values < ALPHA
    if "ndcg_least" in rows and not spans_judges(rows):
        behind &= rows["ndcg_most"].to_numpy() < rows["ndcg_least"].iloc[top]
    return rows.loc[~behind]


def spans_judges(table: pd.DataFrame) -> bool:
    """Whether its paired differences allow for a range of judges, as those of a fit's estimates do not."""
    return "spans_judges" in table and bool(table["spans_judges"].to_numpy().all())


def leads(table: pd.DataFrame) -> str:
    """At the smallest budget and the largest. The table has each row's `name`."""
    budgets = table["budget"].to_numpy(float)
    return " ".join(_lead(table.loc[budgets == budget]) for budget in dict.fromkeys([budgets.min(), budgets.max()]))


def how_tested(table: pd.DataFrame) -> str:
    if "p_behind" in table:
        return "Tests are paired, with Bonferroni's correction for picking the highest mean."
    return "Tests use a bound on the paired error, with Bonferroni's correction for picking the highest mean."


def _lead(rows: pd.DataFrame) -> str:
    budget, level, rows = rows["budget"].iloc[0], contenders(rows), rows.drop_duplicates("name")
    where = f"At {budget:,.0f} {unit_of(rows)}" if np.isfinite(budget) else "With no budget"
    names, gain = list(level["name"]), f"{100 * level['gain'].iloc[0]:+z.1f} points from the first stage"
    if len(rows) == 1:
        return f"{where}, {names[0]} is {gain}."
    if len(level) == 1:
        lead = -100 * np.diff(np.sort(rows["ndcg"].to_numpy())[::-1][:2])[0]
        return f"{where}, {names[0]} is significantly ahead of every other, by {lead:.2f} points or more."
    named = f"{', '.join(names[:-1])} and {names[-1]}" if len(names) <= _MOST_NAMED else f"{len(names)} of {len(rows)}"
    return f"{where}, no ranker is significantly ahead of all the others: {named} may each be the best."
