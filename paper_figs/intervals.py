"""Estimates with their intervals, from columns NAME, NAME_low and NAME_high."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .style import MARKERS, literal


def ends(table: pd.DataFrame, column: str, scale: float = 100) -> list[np.ndarray]:
    """The estimate, and the low and high ends of its interval."""
    return [scale * table[column + end].to_numpy(float) for end in ("", "_low", "_high")]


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


def legend_below(figure: Figure, axes: Sequence[Axes], where: Any = "outside lower center", columns: int = 4) -> None:
    """One legend for all the panels."""
    entries = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(entries.values(), entries.keys(), loc=where, ncols=columns)
