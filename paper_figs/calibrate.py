"""The figure of `duelrank calibrate`: the real judge beside its twin."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .style import Settings, Tables, headline, new_figure

_REAL, _TWIN = "#222222", "#e69f00"


def _side_by_side(ax: Axes, rows: pd.DataFrame, labels: list[str]) -> None:
    x = np.arange(len(rows))
    real, low, high, simulated = 100 * rows[["real", "low", "high", "simulated"]].to_numpy(float).T
    ax.errorbar(
        x - 0.08, real, [real - low, high - real], fmt="o", color=_REAL, capsize=3, label="real, 95% over queries"
    )
    ax.plot(x + 0.08, simulated, "D", color=_TWIN, label="simulated")
    ax.set_xticks(x, labels)
    ax.set_xlim(-0.5, len(rows) - 0.5)


def _histogram(ax: Axes, rows: pd.DataFrame) -> None:
    x = rows["level"].to_numpy(float)
    ax.fill_between(x, 100 * rows["low"], 100 * rows["high"], step="mid", color=_REAL, alpha=0.12, linewidth=0)
    ax.step(x, 100 * rows["real"], where="mid", color=_REAL)
    ax.step(x, 100 * rows["simulated"], where="mid", color=_TWIN)
    ax.set(xlabel="Margin (above 0: prefers the first)", ylabel="Calls (%)")


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    table = tables["comparison"]
    rates = table.loc[table["level"].isna()]
    accuracy, margins = (table.loc[table["statistic"] == name] for name in ("accuracy", "margins"))
    panels = 1 + (len(accuracy) > 0) + (len(margins) > 0)
    figure, axes = new_figure(1, panels, size=(4.0 if panels > 1 else 6.0, 3.7))
    _side_by_side(axes[0], rates, [name.replace(" ", "\n") for name in rates["statistic"]])
    axes[0].set_ylabel("Share (%)")
    axes[0].set_ylim(bottom=0)
    if len(accuracy):
        _side_by_side(axes[1], accuracy, [f"{gap:.0f}" + " or more" * (gap == 3) for gap in accuracy["level"]])
        axes[1].set(xlabel="Gap in grade", ylabel="Right verdicts (%)")
    if len(margins):
        _histogram(axes[-1], margins)
    figure.legend(loc="outside lower center", ncols=2, handles=axes[0].get_legend_handles_labels()[0][::-1])
    shown = pd.concat([rates, accuracy])
    inside = int(shown["simulated"].between(shown["low"], shown["high"]).sum())
    where = "queries left out of the fit" if settings.get("folds") else "the queries it was fitted to"
    return {
        "calibration": headline(
            figure, f"On {where}, the twin is inside the real judge's interval for {inside} of {len(shown)} rates"
        )
    }
