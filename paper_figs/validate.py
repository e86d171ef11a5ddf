"""The figure of `duelrank study validate`: measured and predicted gains, a panel for each ranker."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..sim.report import budget_label, unit_of
from .style import Settings, Tables, colour, headline, literal, wrapped_figure

_LABELS = ("real judge", "fitted twin", "wrong judge")


def _looks(own_colour: str) -> dict[str, dict[str, Any]]:
    return {
        "real": {"color": own_colour, "marker": "o", "markersize": 3, "linewidth": 1.8},
        "twin": {"color": "#111111", "linestyle": "--", "linewidth": 1.5},
        "wrong judge": {"color": "#8a8a8a", "linestyle": ":", "linewidth": 1.5},
    }


def _panel(ax: Axes, rows: pd.DataFrame) -> None:
    algorithm, oracle, queries = rows[["algorithm", "oracle", "queries"]].iloc[0]
    ax.axhline(0, color="#8a8a8a", linewidth=0.8)
    for source, look in _looks(colour(algorithm)).items():
        own = rows.loc[rows["source"] == source]
        budgets = own["budget"].to_numpy(float, copy=True)
        if np.isinf(budgets[-1]):  # run to completion: one step past the last budget
            budgets[-1] = budgets[-2] + budgets[0] if len(budgets) > 1 else own[unit_of(own)].iloc[-1]
        (line,) = ax.plot(budgets, 100 * own["gain"], **look)
        if source != "wrong judge":
            band = 100 * own["gain_low"], 100 * own["gain_high"]
            ax.fill_between(
                budgets, *band, color=line.get_color(), alpha=0.2 if source == "real" else 0.08, linewidth=0
            )
    name = algorithm.replace(":as_published=true", " as published")
    ax.set_title(literal(f"{name}\n{oracle}, {queries} queries"))


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    curves = [rows for _, rows in tables["results"].groupby("algorithm", sort=False)]
    columns = min(len(curves), 4)
    size = (max(3.6, 7 / columns), 4.2) if len(curves) <= 4 else (3.0, 2.6)
    figure, axes = wrapped_figure(len(curves), columns, size, sharey=True)
    for ax, rows in zip(axes, curves, strict=False):
        _panel(ax, rows)
        ax.set_xlabel(budget_label(rows))
    figure.supylabel(f"Gain (NDCG@{settings['k']} points)", fontsize="medium")
    handles = [Line2D([], [], **look) for look in _looks("#555555").values()]
    figure.legend(handles, _LABELS, loc="outside lower center", ncols=3, title="Bands: 95% intervals over queries")
    errors = tables["errors"]
    twin, no_gain, wrong = 100 * errors.loc[errors["algorithm"] == "all", "rms"]
    controls = f"no gain by {no_gain:.1f}, the wrong judge by {wrong:.1f}"
    return {
        "validation": headline(
            figure, f"The twin misses the real gain over the first stage by {twin:.1f} points RMS; {controls}"
        )
    }
