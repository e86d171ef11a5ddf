"""Figures at their printed size: panels that fit the width, one legend, and a caption."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.textpath import text_to_path

from ..outputs.figures import DPI
from ..support.errors import InputError
from .style import TYPE_SIZE, theme

Width = str | float | None

WIDTHS = {"column": 3.25, "page": 6.75}  # inches

_NARROWEST, _WIDEST = 2.8, 20
_TALLEST, _LOWEST = 8, 1.15  # inches, of all the panels and of one
_MARGIN = 0.3  # inches, for the labels of the leftmost panel
_LINE = 1.4 * TYPE_SIZE / 72  # inches, of a legend
_chosen: ContextVar[float | None] = ContextVar("width", default=None)


def inches(width: Width) -> float | None:
    """From `column`, `page` or a number of inches. None leaves each figure its own."""
    if width is None or str(width) in WIDTHS:
        return WIDTHS.get(str(width))
    try:
        if _NARROWEST <= float(width) <= _WIDEST:
            return float(width)
    except (TypeError, ValueError):
        pass
    raise InputError(f"width must be column, page, or from {_NARROWEST} to {_WIDEST} inches, not {width!r}")


@contextmanager
def drawing(width: Width = None) -> Iterator[None]:
    """Figures made inside have the theme, and this width."""
    before = _chosen.set(inches(width))
    try:
        with theme():
            yield
    finally:
        _chosen.reset(before)


class PaperFigure(Figure):
    """A matplotlib figure with a `caption`, which states its finding."""

    caption = ""
    places: dict[tuple[int, int], Axes]  # by row and column

    @theme()  # ticks and fonts are settled only now
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)

    @theme()
    def savefig(self, *arguments: Any, **options: Any) -> None:
        super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=DPI)
        return picture.getvalue()


class _Wrapping(ConstrainedLayoutEngine):
    """It also breaks each title and label that is longer than its panel."""

    def __init__(self) -> None:
        super().__init__(h_pad=0.03, w_pad=0.04)
        self._unbroken: dict[str, str] = {}

    def execute(self, fig: Figure) -> Any:
        for _ in range(3):
            layout = super().execute(fig)
            if not any([self._wrap_labels(ax, fig.get_size_inches()) for ax in fig.axes]):
                return layout
        return super().execute(fig)

    def _wrap_labels(self, ax: Axes, size: np.ndarray) -> bool:
        (wide, high), changed = np.maximum(ax.get_position().size * size, 0.7), False
        for label, room in ((ax.title, wide), (ax.xaxis.label, wide + 0.05), (ax.yaxis.label, high + 0.1)):
            if _length(text := label.get_text(), font := label.get_fontproperties()) > room:
                whole = self._unbroken.get(text, text)
                label.set_text("\n".join(wrapped(line, room, font) for line in whole.split("\n")))
                self._unbroken[label.get_text()], changed = whole, True
        return changed


def wrapped(text: str, room: float, font: FontProperties | None = None) -> str:
    """Broken into lines of at most `room` inches. A text that fits is left as it is."""
    if _length(text, font) <= room:
        return text
    letters = int(len(flat := text.replace("\n", " ")) * room / _length(flat, font)) + 2
    while letters > 4 and _length(_filled(flat, letters), font) > room:
        letters -= 1
    return _filled(flat, letters)


def _filled(text: str, letters: int) -> str:
    """No break may part a dollar sign from its escape."""
    return textwrap.fill(text.replace(r"\$", "$"), letters).replace("$", r"\$")


def _length(text: str, font: FontProperties | None = None) -> float:
    font = font or FontProperties(family="DejaVu Sans", size=TYPE_SIZE)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 72


@theme()
def new_figure(
    rows: int = 1,
    columns: int = 1,
    height: float = 2.1,
    *,
    narrowest: float = 1.4,
    width: str | None = None,
    share: str = "",
    share_in_rows: str = "",
    count: int | None = None,
) -> tuple[PaperFigure, list[Axes]]:
    """A figure that needs no display, and its first `count` panels row by row. `height` is each panel's, in inches.

    Unless `drawing` or `width` says otherwise, one column of panels is a column wide, and more are a page wide. Where
    they would be under `narrowest` inches, rows become columns, or else they wrap. `share` holds "x", "y" or both.
    """
    usual = WIDTHS[width or ("column" if columns == 1 else "page")]
    wide, count = _chosen.get() or usual, count or rows * columns
    fitting = max(int((wide - _MARGIN) // narrowest), 1)
    if columns > fitting >= rows > 1:
        places = [(at % columns, at // columns) for at in range(count)]
    else:
        lines = -(-columns // fitting)
        places = [divmod(at, -(-columns // lines)) for at in range(count)]
    down, across = np.max(places, axis=0) + 1
    height *= max(wide / usual, 1) ** 0.4
    if count > rows * columns:  # any number of panels must still fit a page
        height = min(height, max(_TALLEST / down, _LOWEST))
    figure = PaperFigure(figsize=(wide, height * down), layout=_Wrapping())
    grid, axes = figure.add_gridspec(down, across), list[Axes]()
    for at, place in enumerate(places):
        partners = {f"share{axis}": axes[at - at % columns] for axis in share_in_rows if at % columns}
        partners |= {f"share{axis}": axes[0] for axis in share if at}
        axes.append(figure.add_subplot(grid[place], **partners))
    figure.places = dict(zip(places, axes, strict=True))
    return figure, axes


def wrapped_figure(count: int, columns: int, height: float, **options: Any) -> tuple[PaperFigure, list[Axes]]:
    """That many panels, in rows of at most `columns`."""
    across = -(-count // -(-count // columns))
    return new_figure(1, across, height, count=count, **options)


@theme()
def finished(figure: PaperFigure, caption: str, handles: Sequence[Artist] = ()) -> PaperFigure:
    """With its caption, one legend for all panels and any further `handles`, and no label that a neighbour repeats."""
    _drop_repeats(figure.places)
    entries = {name: handle for ax in figure.axes for handle, name in zip(*ax.get_legend_handles_labels(), strict=True)}
    if entries := entries | {str(handle.get_label()): handle for handle in handles}:
        _add_legend(figure, entries)
    figure.caption = " ".join(caption.split())
    return figure


def _drop_repeats(places: dict[tuple[int, int], Axes]) -> None:
    labels = {ax: {"x": ax.get_xlabel(), "y": ax.get_ylabel()} for ax in places.values()}
    for (row, column), ax in places.items():
        for axis, side, place in (("x", "bottom", (row + 1, column)), ("y", "left", (row, column - 1))):
            if (neighbour := places.get(place)) and labels[neighbour][axis] == labels[ax][axis]:
                getattr(ax, f"set_{axis}label")("")
                if getattr(ax, f"get_shared_{axis}_axes")().joined(ax, neighbour):
                    ax.tick_params(**{f"label{side}": False})  # pyright: ignore[reportArgumentType]


def _add_legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Above the panels, in as few lines as fit. The figure grows to hold it."""
    wide, high = figure.get_size_inches()
    handle, gap = 3.3 * TYPE_SIZE / 72, 1.2 * TYPE_SIZE / 72
    labels = [wrapped(name, wide - 2 * handle) for name in entries]
    lengths, lines = np.array([[_length(label) + handle + gap, 1 + label.count("\n")] for label in labels]).T
    fitting = (
        columns
        for columns in {-(-len(labels) // rows): None for rows in range(1, len(labels) + 1)}
        if sum(part.max() for part in np.array_split(lengths, columns)) <= wide
    )
    columns = next(fitting, 1)
    figure.legend(entries.values(), labels, loc="outside upper center", ncols=columns)
    figure.set_size_inches(wide, high + 0.08 + _LINE * max(part.sum() for part in np.array_split(lines, columns)))
