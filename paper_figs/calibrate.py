"""The figure of `duelrank calibrate`: the real judge beside its twin."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .layout import PaperFigure, finished, new_figure
from .style import DASHES, Settings, Tables

_REAL, _TWIN = "#222222", "#e69f00"


def _side_by_side(ax: Axes, rows: pd.DataFrame, labels: list[str]) -> None:
    x = np.arange(len(rows))
    real, low, high, simulated = 100 * rows[["real", "low", "high", "simulated"]].to_numpy(float).T
    ax.vlines(x - 0.08, low, high, color=_REAL, linewidth=0.9)
    ax.plot(x - 0.08, real, "o", color=_REAL, label="real")
    ax.plot(x + 0.08, simulated, "D", color=_TWIN, markerfacecolor="white", markeredgewidth=1, label="simulated")
    ax.set_xticks(x, labels)
    ax.set_xlim(-0.5, len(rows) - 0.5)


def _histogram(ax: Axes, rows: pd.DataFrame) -> None:
    x = rows["level"].to_numpy(float)
    ax.fill_between(x, 100 * rows["low"], 100 * rows["high"], step="mid", color=_REAL, alpha=0.12, linewidth=0)
    ax.step(x, 100 * rows["real"], where="mid", color=_REAL, linewidth=0.8)
    ax.step(x, 100 * rows["simulated"], where="mid", color=_TWIN, linestyle=DASHES[4])
    ax.set(xlabel="Margin (above 0: prefers the first)", ylabel="Calls (%)")


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    table = tables["comparison"]
    rates = table.loc[table["level"].isna()]
    accuracy, margins = (table.loc[table["statistic"] == name] for name in ("accuracy", "margins"))
    figure, axes = new_figure(1, 1 + (len(accuracy) > 0) + (len(margins) > 0), 1.8, narrowest=2)
    _side_by_side(axes[0], rates, [name.replace(" ", "\n") for name in rates["statistic"]])
    axes[0].set_ylabel("Share (%)")
    axes[0].set_ylim(bottom=0)
    if len(accuracy):
        _side_by_side(axes[1], accuracy, [f"{gap:.0f}" + " or more" * (gap == 3) for gap in accuracy["level"]])
        axes[1].set(xlabel="Gap in grade", ylabel="Right verdicts (%)")
    if len(margins):
        _histogram(axes[-1], margins)
    shown = pd.concat([rates, accuracy])
    inside = int(shown["simulated"].between(shown["low"], shown["high"]).sum())
    where = "queries left out of the fit" if settings.get("folds") else "the queries it was fitted to"
    caption = (
        f"On {where}, the simulated judge is inside the real one's 95% interval over queries for {inside} of "
        f"{len(shown)} rates.{' Of the margins, the dashed line is simulated.' * (len(margins) > 0)}"
    )
    return {"calibration": finished(figure, caption)}
