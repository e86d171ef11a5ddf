"""Estimates with their intervals, from columns NAME, NAME_low and NAME_high, or just low and high."""

import textwrap
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .style import Look, literal, series_looks

_MOST_MARKERS = 16
_LETTERS = 24  # in a line of a row's name
_LINE = 0.125  # inches


def ends(table: pd.DataFrame, column: str, scale: float = 100) -> list[np.ndarray]:
    """The estimate, and the low and high ends of its interval."""
    prefix = f"{column}_" * (f"{column}_low" in table)
    return [scale * table[name].to_numpy(float) for name in (column, f"{prefix}low", f"{prefix}high")]


def line(ax: Axes, x: Any, y: Any, **look: Any) -> None:
    """Of many points only some are marked, and each series starts its marks elsewhere."""
    start = zlib.crc32(str(look.get("label")).encode()) % 10 / 70
    ax.plot(x, y, markevery=(start, 0.15) if len(x) > _MOST_MARKERS else None, **look)


def line_with_band(ax: Axes, table: pd.DataFrame, x: str, column: str, opacity: float = 0.13, **look: Any) -> None:
    """A single point gets a bar, and an `opacity` of 0 leaves the intervals out."""
    mean, low, high = ends(table, column)
    line(ax, across := table[x].to_numpy(float), mean, **look)
    if opacity and len(table) > 1:
        ax.fill_between(across, low, high, color=look["color"], alpha=opacity, linewidth=0)
    elif opacity:
        ax.vlines(across, low, high, color=look["color"], linewidth=0.7)


def dots_with_intervals(
    ax: Axes,
    table: pd.DataFrame,
    label: str,
    column: str,
    hue: str | None = None,
    palette: Mapping[Any, Look] | None = None,
    scale: float = 100,
    dodge: bool = True,
) -> np.ndarray:
    """A row of the chart for each `label`, from the top down. Returns the height of each row's dot."""
    places, labels = pd.factorize(table[label])
    kinds, names = pd.factorize(table[hue]) if hue else (np.zeros(len(table)), [""])
    heights = places + dodge * 0.8 * ((kinds + 0.5) / len(names) - 0.5)
    for at, name in enumerate(names):
        (mean, low, high), look = ends(table.loc[kinds == at], column, scale), (palette or series_looks(names))[name]
        ax.hlines(heights[kinds == at], low, high, color=look["color"], linewidth=0.9)
        ax.plot(mean, heights[kinds == at], **look | {"linestyle": "none"})
    ax.set_yticks(range(len(labels)), [literal("\n".join(_lines(text))) for text in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return heights


def dots_height(labels: Any, dots: int = 1) -> float:
    """The inches that `dots_with_intervals` needs for these rows, with that many dots in each."""
    lines = [len(_lines(text)) for text in set(labels)]
    return 0.6 + len(lines) * max(0.05 + _LINE * max(lines), 0.05 + 0.055 * dots)


def _lines(text: str) -> list[str]:
    return textwrap.wrap(text, _LETTERS, break_on_hyphens=False)


def with_interval(row: Any, name: str) -> str:
    """For a caption: `+1.2 points (95% interval +0.4 to +2.0)`."""
    mean, low, high = (100 * getattr(row, name + end) for end in ("", "_low", "_high"))
    return f"{mean:+z.1f} points (95% interval {low:+z.1f} to {high:+z.1f})"
