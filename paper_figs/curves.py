"""NDCG by budget, from the table that `simulate` returns."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..sim.report import budget_label, ndcg_estimate, over_queries, unit_of
from .intervals import finished
from .style import MARKERS, ORACLE_DASHES, Settings, Tables, colour, literal, new_figure

MOST_MARKERS = 25


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    return {"curves": curves_figure(tables["results"], settings.get("cutoff") or settings.get("k"))}


def plot_curves(table: pd.DataFrame, ax: Axes, cutoff: int | None = None) -> None:
    """One line for each algorithm and oracle, with its 95% interval. A star is a run with no budget, at its cost."""
    several_oracles = len(set(table["oracle"])) > 1
    algorithms = list(dict.fromkeys(table["algorithm"]))
    for _, rows in table.groupby(["algorithm", "oracle"], sort=False):
        algorithm, oracle = rows["algorithm"].iloc[0], rows["oracle"].iloc[0]
        shade = colour(algorithm)
        variant = [other for other in algorithms if colour(other) == shade].index(algorithm)
        label = literal(f"{algorithm}, {oracle}" if several_oracles else algorithm)
        rows = rows.sort_values("budget")
        budgets = rows["budget"].to_numpy(float, na_value=np.inf)
        points, reach = 100 * rows["ndcg"].to_numpy(), 100 * _reach(rows)
        limited = np.isfinite(budgets)
        x, y, half = budgets[limited], points[limited], reach[:, limited]
        if len(x):
            dashes = ORACLE_DASHES.get(oracle, "-") if several_oracles else "-"
            marks: dict[str, Any] = {"marker": MARKERS[variant % len(MARKERS)], "markevery": -(-len(x) // MOST_MARKERS)}
            # It equals mohajer until mohajer ends, and would hide it.
            marks |= {"lw": 3.6, "ms": 6, "zorder": 1.9} if algorithm == "mohajer-bubble" else {"lw": 1.6, "ms": 3.5}
            ax.plot(x, y, color=shade, linestyle=dashes, label=label, **marks)
            if len(x) > 1:
                ax.fill_between(x, y - half[0], y + half[1], color=shade, alpha=0.12, linewidth=0)
            else:
                ax.errorbar(x, y, half, color=shade, capsize=3)
        if not limited.all():
            spent = rows[unit_of(rows)].to_numpy()[~limited]
            ax.errorbar(spent, points[~limited], reach[:, ~limited], color=shade, linestyle="none", capsize=3)
            ax.plot(spent, points[~limited], "*", color=shade, markersize=10, label=None if len(x) else label)
    band = f"95% interval, {'over queries' if over_queries(table) else 'Monte Carlo'}"
    band = "shaded: all that the fit allows" if "ndcg_least" in table else band
    stars = "" if np.isfinite(table["budget"].to_numpy(float, na_value=np.inf)).all() else "; stars: no budget"
    ax.set_xlabel(budget_label(table, stars))
    ax.set_ylabel(f"NDCG{f'@{cutoff}' if cutoff else ''} (points)\n{band}")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def _reach(rows: pd.DataFrame) -> np.ndarray:
    """How far each interval goes down and up."""
    if "ndcg_least" in rows:
        return np.array([rows["ndcg"] - rows["ndcg_least"], rows["ndcg_most"] - rows["ndcg"]])
    return np.array([ndcg_estimate(rows).half_width()] * 2)


def curves_figure(table: pd.DataFrame, cutoff: int | None = None) -> Figure:
    """A panel for each oracle, on one scale, under a title that names the leaders."""
    oracles = list(dict.fromkeys(table["oracle"]))
    figure, axes = new_figure(1, len(oracles), size=(7.2 if len(oracles) == 1 else 5.2, 4.4), sharey=True)
    for ax, oracle in zip(axes, oracles, strict=True):
        plot_curves(table.loc[table["oracle"] == oracle], ax, cutoff)
        ax.set_title(literal(f"{oracle} oracle"))
    return finished(figure, leaders(table))


def leaders(table: pd.DataFrame) -> str:
    budgets = table["budget"].to_numpy(float, na_value=np.inf)
    ends: dict[str, list[str]] = {}
    for budget in dict.fromkeys([budgets.min(), budgets.max()]):
        rows = table.loc[budgets == budget]
        best = rows.loc[rows["ndcg"] == rows["ndcg"].max()]
        leader = f"{best['algorithm'].iloc[0]} ({best['oracle'].iloc[0]})" + (" and others" if len(best) > 1 else "")
        ends.setdefault(leader, []).append(
            f"at {budget:,.0f} {unit_of(table)}" if np.isfinite(budget) else "with no budget"
        )
    return "Highest mean NDCG: " + "; ".join(f"{leader} {' and '.join(where)}" for leader, where in ends.items())
