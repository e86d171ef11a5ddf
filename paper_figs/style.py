"""The look that all figures share. Nothing here changes matplotlib's global settings."""

import colorsys
import textwrap
import zlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

Tables = Mapping[str, pd.DataFrame]
Settings = Mapping[str, Any]

COLOURS = {
    "bubble": "#e69f00",
    "heap": "#8c564b",
    "quick": "#009e73",
    "mohajer": "#0072b2",
    "mohajer-bubble": "#56b4e9",
    "pac": "#cc79a7",
    "all-pairs": "#222222",
    "first-stage": "#8a8a8a",
    "bayes": "#d62728",
    "swiss": "#999933",
    "trueskill": "#7b3fb5",
    "random-pairs": "#c2a888",
    "anchor": "#44cdb8",
    "tournament": "#882255",
    "pointwise": "#f0c808",
    "setwise": "#1b5e20",
}
ORACLE_DASHES = {"randomized": "-", "bidirectional": "--", "one-way": ":", "margin": "-."}
MARKERS = "osD^vP<X>*"

_THEME: Any = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper", font_scale=1.15),
    "axes.prop_cycle": cycler(color=sns.color_palette("colorblind")),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "image.cmap": "viridis",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def colour(algorithm: str) -> str:
    """An algorithm's colour, whatever its parameters. A user's own gets one from its name, the same every time."""
    if (name := algorithm.partition(":")[0]) in COLOURS:
        return COLOURS[name]
    hue = zlib.crc32(algorithm.partition("=")[0].encode()) / 2**32
    return to_hex(colorsys.hls_to_rgb(hue, 0.38, 0.75))


def literal(text: object) -> str:
    """Users' text as a label: matplotlib would read $...$ as mathematics, and hide a label that starts with _."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


theme = partial(mpl.rc_context, _THEME)  # draw inside `with theme():`, or decorate with `@theme()`


class _ThemedFigure(Figure):
    """Ticks and fonts are settled only on saving, so that too needs the theme."""

    @theme()
    def savefig(self, *arguments: Any, **options: Any) -> None:
        super().savefig(*arguments, **options)


@theme()
def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.2), **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure that needs no display, and its axes row by row. `size` is each panel's, in inches."""
    figure = _ThemedFigure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def wrapped_figure(count: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, list[Axes]]:
    """That many panels, in rows of `columns`."""
    figure, axes = new_figure(-(-count // columns), columns, size, **options)
    for ax in axes[count:]:
        ax.set_visible(False)
    return figure, axes[:count]


@theme()
def headline(figure: Figure, finding: str) -> Figure:
    """Title a figure with its finding, wrapped to its width."""
    figure.suptitle(textwrap.fill(literal(finding), int(8.5 * figure.get_figwidth())), fontweight="bold")
    return figure
