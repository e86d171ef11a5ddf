"""Estimates with their intervals, from columns NAME, NAME_low and NAME_high, or just low and high."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .style import MARKERS, headline, literal


def ends(table: pd.DataFrame, column: str, scale: float = 100) -> list[np.ndarray]:
    """The estimate, and the low and high ends of its interval."""
    prefix = f"{column}_" * (f"{column}_low" in table)
    return [scale * table[name].to_numpy(float) for name in (column, f"{prefix}low", f"{prefix}high")]


def line_with_band(ax: Axes, table: pd.DataFrame, x: str, column: str, opacity: float, **look: Any) -> None:
    mean, low, high = ends(table, column)
    ax.plot(table[x], mean, **look)
    ax.fill_between(table[x], low, high, color=look["color"], alpha=opacity, linewidth=0)


def dots_with_intervals(
    ax: Axes,
    table: pd.DataFrame,
    label: str,
    column: str,
    hue: str | None = None,
    palette: Mapping[str, Any] | None = None,
    scale: float = 100,
    dodge: bool = True,
) -> np.ndarray:
    """A line of the chart for each `label`, from the top down. Returns the height of each row's dot."""
    places, labels = pd.factorize(table[label])
    kinds, names = pd.factorize(table[hue]) if hue else (np.zeros(len(table)), [None])
    heights = places + dodge * 0.6 * ((kinds + 0.5) / len(names) - 0.5)
    for at, name in enumerate(names):
        mean, low, high = ends(table.loc[kinds == at], column, scale)
        y = heights[kinds == at]
        look = {"color": palette[str(name)] if palette else f"C{at}", "fmt": MARKERS[at % len(MARKERS) * dodge]}
        ax.errorbar(
            mean, y, xerr=np.abs([mean - low, high - mean]), markersize=4.5, label=name and literal(name), **look
        )
    ax.set_yticks(range(len(labels)), [literal(text) for text in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return heights


def finished(
    figure: Figure, finding: str, columns: int = 0, outer: bool = True, where: Any = "outside lower center"
) -> Figure:
    """With its title, and one legend in `columns`, or as many as fit. `outer` keeps only the outer panels' labels."""
    for ax in figure.axes * outer:
        ax.label_outer()
    entries = {name: handle for ax in figure.axes for handle, name in zip(*ax.get_legend_handles_labels(), strict=True)}
    fitting = int(11 * figure.get_figwidth() // (max(map(len, entries)) + 5))
    figure.legend(entries.values(), entries.keys(), loc=where, ncols=columns or max(1, min(len(entries), fitting)))
    return headline(figure, finding)
