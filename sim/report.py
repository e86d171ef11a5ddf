"""The table that `simulate` returns, with intervals and for reading."""

import numpy as np
import pandas as pd

from ..support.errors import InputError
from .stats import Estimate

COSTS = ("calls", "tokens", "rounds")
MODES = {True: "as published", False: "sound defaults"}

_BUDGETS_ACROSS = 9


def unit_of(table: pd.DataFrame) -> str:
    """What its budgets count. Tables of duelrank 0.2.0 do not say, and count calls."""
    units = set(table["unit"]) if "unit" in table else {"calls"}
    if len(units) != 1:
        raise InputError("this table mixes budgets in calls and in tokens: take the rows of one unit")
    return units.pop()


def budget_label(table: pd.DataFrame, note: str = "") -> str:
    return f"Budget ({unit_of(table)} per query{note})"


def over_queries(table: pd.DataFrame) -> bool:
    return "ndcg_query_se" in table and bool(table["ndcg_query_se"].notna().to_numpy().any())


def ndcg_estimate(table: pd.DataFrame) -> Estimate:
    """Row by row. On a user's collection the error is that over its queries; elsewhere, Monte Carlo's."""
    error, count = ("ndcg_query_se", "queries") if over_queries(table) else ("ndcg_se", "trials")
    degrees = table[count].to_numpy().min() - 1 if count in table else np.inf
    return Estimate(table["ndcg"].to_numpy(float), table[error].to_numpy(float), float(degrees))


def format_curves(table: pd.DataFrame, cutoff: int) -> str:
    """NDCG by budget: a block for each oracle, a line for each algorithm."""
    found = ndcg_estimate(table)
    points = zip(100 * found.mean, 100 * found.half_width(), strict=True)
    cells = table.assign(cell=[f"{mean:.2f}" + (f"±{half:.2f}" if np.isfinite(half) else "") for mean, half in points])
    spread = f"± 95% interval ({'over queries' if over_queries(table) else 'Monte Carlo'})"
    if "ndcg_least" in table:
        ends = 100 * table[["ndcg_least", "ndcg_most"]].to_numpy()
        cells["cell"] = [f"{least:.1f} to {most:.1f}" for least, most in ends]
        spread = "from the worst to the best judge that the fit allows"
    blocks = [f"NDCG@{cutoff} in points by budget of {unit_of(table)}, {spread}; {table['trials'].max():,} trials"]
    for oracle, rows in cells.groupby("oracle", sort=False):
        grid = rows.pivot(index="algorithm", columns="budget", values="cell").loc[rows["algorithm"].unique()]
        grid = grid.rename(columns=lambda budget: f"{budget:.0f}" if np.isfinite(budget) else "none")
        grid = grid.T if grid.shape[1] > _BUDGETS_ACROSS else grid
        blocks.append(grid.rename_axis(index=None, columns=oracle).to_string())
    return "\n\n".join(blocks)
