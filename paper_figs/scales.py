"""Axes: the first stage's line, ticks in plain numbers, and a scale that one collapsing curve does not flatten."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from .style import GREY

_COMPRESSED = 0.22  # of the height of the rest


def first_stage_line(ax: Axes, points: float = 0, upright: bool = False) -> None:
    (ax.axvline if upright else ax.axhline)(points, color=GREY, linewidth=1, zorder=1.5, label="first stage")


def zero_line(ax: Axes, at: float = 0, upright: bool = False) -> None:
    (ax.axvline if upright else ax.axhline)(at, color="0.3", linewidth=0.6, zorder=1.5)


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value, max(axis.get_view_interval()) >= 10_000)))


class _LogLocator(LogLocator):
    """At 1, 2 and 5 times each power of ten, or at fewer where those would be crowded."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        axis: Any = self.axis
        room = axis.get_tick_space() / max(np.log10(vmax / vmin), 1e-3) if vmin > 0 else 0  # labels for each power
        return LogLocator(subs=(1, 2, 5) if room > 4 else (1, 3) if room > 2 else (1,), numticks=99).tick_values(
            vmin, vmax
        )


def log_ticks(axis: Axis) -> None:
    """matplotlib's own are powers of ten, whose exponents are in smaller type."""
    axis.set_major_locator(_LogLocator())
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value)))


def brief(value: float, shorten: bool = True) -> str:
    """13000 as 13k."""
    size, letter = next(((size, it) for size, it in ((1e6, "M"), (1e3, "k")) if shorten and value >= size), (1, ""))
    return f"{value / size:zg}{letter}"


def compress_collapse(axes: Sequence[Axes], first_stage: float, share: float = 0.5) -> str:
    """The range under study holds the first stage, and this share of the curves. Compress what lies far below it."""
    lines = [np.asarray(it.get_ydata(), float) for ax in axes for it in ax.lines if it.get_transform() == ax.transData]
    if not (curves := [line[np.isfinite(line)] for line in lines if np.isfinite(line).any()]):
        return ""
    values, lows = np.concatenate([*curves, [first_stage]]), sorted(curve.min() for curve in curves)
    base = min(first_stage, lows[min(int((1 - share) * len(lows)), len(lows) - 1)])
    span = max(values.max() - base, 1)
    floor = values[values >= base - span / 3].min() - span / 12
    return compress_below(axes, floor) if values.min() < floor - span / 2 else ""


def compress_below(axes: Sequence[Axes], floor: float) -> str:
    """For panels on one scale, if much of it lies below `floor`. Returns the sentence that a caption then needs."""
    lowest, highest = min(ax.dataLim.y0 for ax in axes), max(ax.dataLim.y1 for ax in axes)
    if not 0 < (highest - floor) / 2 < floor - lowest:
        return ""
    bottom, top = lowest - (floor - lowest) / 8, highest + (highest - floor) / 20
    rate = _COMPRESSED * (top - floor) / (floor - bottom)

    def scaled(by: float) -> Any:
        return lambda y: np.where(y < floor, floor + (y - floor) * by, y)

    above, below = (
        [tick for tick in MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
        for count, low, high in ((6, floor, top), (8, bottom, (bottom + floor) / 2))
    )
    for ax in axes:
        ax.set_yscale("function", functions=(scaled(rate), scaled(1 / rate)))
        ax.axhspan(bottom, floor, color="0.93", linewidth=0, zorder=0)
        ax.set(yticks=[*below[len(below) // 3 :][:1], *above], ylim=(bottom, top))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:zg}".replace("-", "\N{MINUS SIGN}")))
    return "The scale is compressed in the shaded strip."
