"""The table that `simulate` returns, with intervals and for reading."""

from typing import Any

import numpy as np
import pandas as pd

from ..outputs.markdown import ARROWS, Table, bold, escaped
from ..outputs.report import Report
from ..support.errors import InputError
from .stats import ALPHA, ROUNDING, Estimate, difference_p_value, holm

COSTS = ("calls", "tokens", "rounds")
MODES = {True: "as published", False: "sound defaults"}

_BUDGETS_ACROSS = 9
_MOST_TABLES = 30
_CURVES = {"algorithm", "oracle", "budget", "trials", "ndcg", "ndcg_se", "gain", "gain_se"}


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


def ndcg_estimate(table: pd.DataFrame, name: str = "ndcg") -> Estimate:
    """Row by row. On a user's collection the error is that over its queries; elsewhere, Monte Carlo's."""
    error, count = (f"{name}_query_se", "queries") if over_queries(table) else (f"{name}_se", "trials")
    degrees = table[count].to_numpy().min() - 1 if count in table else np.inf
    return Estimate(table[name].to_numpy(float), table[error].to_numpy(float), float(degrees))


def scenarios(results: pd.DataFrame) -> pd.Series:
    """For each setting of a sweep, in words, what sets it apart from the others besides its algorithm and oracle."""
    labels = results.drop_duplicates("setting").set_index("setting")
    names = [*labels.columns[: list(labels.columns).index("budget")].drop(["algorithm", "oracle"]), "trials"]
    names = [name for name in names if len(set(labels[name])) > 1]
    words = [", ".join(f"{name} {row[name]}" for name in names) for row in labels.to_dict("records")]
    return pd.Series(words, labels.index)


def format_curves(table: pd.DataFrame, cutoff: int) -> str:
    """NDCG by budget, for a terminal: a block for each oracle, a line for each algorithm."""
    cells = table.assign(cell=[mean + rest for mean, rest in _cells(table)])
    blocks = [_heading(table, cutoff)]
    for oracle, rows in cells.groupby("oracle", sort=False):
        grid = rows.pivot(index="algorithm", columns="budget", values="cell").loc[rows["algorithm"].unique()]
        grid = grid.rename(columns=_budget)
        grid = grid.T if grid.shape[1] > _BUDGETS_ACROSS else grid
        blocks.append(grid.rename_axis(index=None, columns=oracle).to_string())
    return "\n\n".join(blocks + _assumed(table))


def report(table: pd.DataFrame, cutoff: int | None = None) -> Report:
    """Give a table `to_latex`, `to_markdown` and `to_csv`. A simulation's is laid out as NDCG by budget.

    Args:
        table: What `simulate` or `sweep` returned, or any other DataFrame.
        cutoff: NDCG's cutoff, for the caption. A sweep's table knows its own.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError("report takes a DataFrame. Other results have their own to_latex, to_markdown and to_csv")
    if table.empty or not set(table) >= _CURVES:
        return Report("", {"results": table})
    names = scenarios(table).loc[table["setting"]].to_numpy() if "setting" in table else np.full(len(table), "")
    groups, parts = table.groupby(names, sort=False), ["# Simulated quality"]
    if len(groups) > _MOST_TABLES:
        parts.append(f"These are the first {_MOST_TABLES} of {len(groups):,} scenarios. The results table has all.")
    for _, (name, rows) in zip(range(_MOST_TABLES), groups, strict=False):
        parts += [f"## With {escaped(name)}"] * bool(name)
        parts.append(str(_curves(_without_empty_range(rows), rows["cutoff"].iloc[0] if "cutoff" in rows else cutoff)))
    return Report("\n\n".join(parts + _assumed(table)), {"results": table})


def _assumed(table: pd.DataFrame) -> list[str]:
    return [text] if (text := table.attrs.get("assumes")) else []


def _without_empty_range(rows: pd.DataFrame) -> pd.DataFrame:
    """In a sweep, only some scenarios may have one."""
    return rows.drop(columns=rows.filter(regex="_(least|most)$").isna().all().loc[lambda empty: empty].index)


def budget_grid(caption: str, cells: pd.DataFrame) -> Table:
    """From columns that name a row, then `budget` and `cell`: a column for each budget, or with many a row."""
    labels = list(cells.columns[:-2])
    if cells.duplicated([*labels, "budget"]).any():
        raise InputError("this table holds an algorithm, oracle and budget twice: take the rows of one run")
    order: Any = pd.MultiIndex.from_frame(cells.filter(labels).drop_duplicates())
    grid: Any = cells.pivot(index=labels, columns="budget", values="cell").reindex(order).fillna("")
    budgets, body = list(map(_budget, grid.columns)), grid.to_numpy()
    if len(budgets) > _BUDGETS_ACROSS:
        rows = [[budget, *row] for budget, row in zip(budgets, body.T, strict=True)]
        return Table(caption, ["Budget", *map(", ".join, order)], rows)
    return Table(caption, [*labels, *budgets], [[*names, *row] for names, row in zip(order, body, strict=True)])


def _curves(table: Any, cutoff: int | None) -> Table:
    caption, signs = f"{_heading(table, cutoff)}.", np.zeros(len(table), int)
    highest = (table["ndcg"] >= table.groupby("budget")["ndcg"].transform("max") - ROUNDING).to_numpy()
    if "ndcg_least" in table:
        highest = np.zeros(len(table), bool)
    else:
        gain = ndcg_estimate(table, "gain")
        tested = (table["algorithm"] != "first-stage").to_numpy()
        signs = np.sign(gain.mean) * (holm(np.where(tested, difference_p_value(gain), np.nan)) < ALPHA)
        caption += (
            " Bold is the highest mean at that budget, whether or not its lead is significant. ↑ and ↓ mark a "
            f"significant difference from the first stage (paired t-test, Holm's correction, p below {ALPHA:.2f})."
        )
    marked = zip(_cells(table), highest, signs, strict=True)
    cells = {
        "Algorithm": table["algorithm"].map(escaped),
        "Oracle": table["oracle"],
        "budget": table["budget"],
        "cell": [bold(mean, best) + rest + ARROWS[sign] for (mean, rest), best, sign in marked],
    }
    return budget_grid(caption, pd.DataFrame({name: list(column) for name, column in cells.items()}))


def _heading(table: pd.DataFrame, cutoff: int | None) -> str:
    spread = f"± 95% interval ({'over queries' if over_queries(table) else 'Monte Carlo'})"
    spread = "from the worst to the best judge that the fit allows" if "ndcg_least" in table else spread
    spread = "from the least to the most that the evidence allows" if "gain_least" in table else spread
    measure = f"NDCG@{cutoff}" if cutoff else "NDCG"
    return f"{measure} in points by budget of {unit_of(table)}, {spread}; {table['trials'].max():,} trials"


def _cells(table: pd.DataFrame) -> list[tuple[str, str]]:
    """Each row's figure, and what follows it."""
    if "ndcg_least" in table:
        ends = 100 * table[["ndcg_least", "ndcg_most"]].to_numpy()
        return [(f"{least:.1f}", f" to {most:.1f}") for least, most in ends]
    found = ndcg_estimate(table)
    points = zip(100 * found.mean, 100 * found.half_width(), strict=True)
    return [(f"{mean:.2f}", f"±{half:.2f}" if np.isfinite(half) else "") for mean, half in points]


def _budget(budget: float) -> str:
    return f"{budget:.0f}" if np.isfinite(budget) else "none"
