"""The figure of `duelrank study validate`: measured and predicted gains, a panel for each ranker."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..sim.report import budget_label, unit_of
from ..support.tidy import rows_where
from .intervals import ends, line
from .layout import PaperFigure, finished, wrapped_figure
from .scales import compress_collapse, first_stage_line, whole_ticks
from .style import DASHES, Settings, Tables, looks

_PREDICTIONS = {
    "twin": {"color": "black", "linestyle": DASHES[1], "label": "fitted twin"},
    "wrong judge": {"color": "0.45", "linestyle": DASHES[2], "label": "wrong judge"},
}
_REAL = {"marker": "o", "markersize": 2.5, "linewidth": 1.4}


def _panel(ax: Axes, rows: pd.DataFrame, shade: str) -> None:
    real = rows_where(rows, source="real")
    budgets, gain = real["budget"].to_numpy(float, copy=True), 100 * real["gain"].to_numpy()
    if np.isinf(budgets[-1]):  # run to completion: one step past the last budget
        budgets[-1] = budgets[-2] + budgets[0] if len(budgets) > 1 else real[unit_of(real)].iloc[-1]
    first_stage_line(ax)
    line(ax, budgets, gain, color=shade, **_REAL)
    for source, look in _PREDICTIONS.items():
        ax.plot(budgets, 100 * rows_where(rows, source=source)["gain"], marker="_" * (len(budgets) == 1), **look)
    _, low, high = ends(rows_where(rows, source="twin"), "error")
    ax.fill_between(budgets, gain + low, gain + high, color="black", alpha=0.1, linewidth=0)
    whole_ticks(ax.xaxis)


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    results = tables["results"]
    styles = looks(results["algorithm"])
    figure, axes = wrapped_figure(len(styles), 4, 2.1 if len(styles) <= 4 else 1.5, share="y")
    for ax, (algorithm, look) in zip(axes, styles.items(), strict=True):
        _panel(ax, rows := rows_where(results, algorithm=algorithm), look["color"])
        name, queries = look["label"].replace(":as_published=true", " as published"), rows["queries"].iloc[0]
        ax.set_title(f"{name}\n{rows['oracle'].iloc[0]}" + f", {queries} queries" * (len(set(results["queries"])) > 1))
        ax.set(xlabel=budget_label(rows), ylabel=f"Gain (NDCG@{settings['k']} points)")
    twin, no_gain, wrong = 100 * rows_where(tables["errors"], algorithm="all")["rms"]
    return {
        "validation": finished(
            figure,
            f"The twin, a synthetic judge fitted on other queries, misses the real gain over the first stage by "
            f"{twin:.1f} points RMS. Predicting no gain misses by {no_gain:.1f}, and the wrong judge by {wrong:.1f}. "
            "The band is the 95% interval over queries of the paired difference between the twin and the real judge: "
            f"they differ where the real curve leaves it. {compress_collapse(axes, 0)}",
            [Line2D([], [], color="0.3", label="real judge", **_REAL)],
        )
    }
