"""The type, colours and markers that all figures share. Nothing here changes matplotlib's global settings."""

import colorsys
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import to_hex

from ..support.user_files import REFERENCE

Tables = Mapping[str, pd.DataFrame]
Settings = Mapping[str, Any]
Look = Any  # a dict of the keywords of `Axes.plot`

TYPE_SIZE = 7  # points
GREY = "#767676"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2, 1)))
_MARKS = [(marker, hollow) for hollow in (False, True) for marker in "osD^vPX<>*"]

# Colour, marker, whether it is hollow, and dashes. No two have one marker, so grey print tells them apart.
_ALGORITHMS = {
    "bubble": ("#e69f00", "^", False, 3),
    "heap": ("#8c564b", "s", True, 1),
    "quick": ("#009e73", "D", False, 2),
    "mohajer": ("#0072b2", "o", False, 0),
    "mohajer-bubble": ("#56b4e9", "o", True, 4),
    "pac": ("#cc79a7", "v", False, 4),
    "all-pairs": ("#222222", "*", True, 1),
    "first-stage": (GREY, "X", True, 0),
    "bayes": ("#d62728", "P", False, 0),
    "mixed": ("#c000c0", "*", False, 0),
    "swiss": ("#999933", "<", False, 1),
    "trueskill": ("#7b3fb5", ">", False, 3),
    "random-pairs": ("#c2a888", ">", True, 2),
    "anchor": ("#2fbfa9", "X", False, 4),
    "tournament": ("#882255", "<", True, 1),
    "pointwise": ("#d4ac00", "s", False, 2),
    "cascade": ("#00306e", "D", True, 1),
    "setwise": ("#1b5e20", "^", True, 3),
    "listwise": ("#7fbf3f", "v", True, 4),
    "realm": ("#6b8ba4", "P", True, 2),
}
_OWN_COLOURS = ("#ff5a00", "#2a2aff", "#00b800", "#006d77", "#4a2500", "#a98bff")  # kept for users' algorithms

_SIZED = ("font", "axes.label", "axes.title", "xtick.label", "ytick.label", "legend.font", "legend.title_font")
_THEME: Any = {
    **sns.axes_style("whitegrid"),
    **{f"{part}{'.' * (part == 'font')}size": TYPE_SIZE for part in _SIZED},
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlepad": 4,
    "axes.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "legend.borderpad": 0,
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.35,
    "lines.linewidth": 1.1,
    "lines.markeredgewidth": 0.7,
    "lines.markersize": 3.2,
    "lines.scale_dashes": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "pdf.use14corefonts": False,
    "ps.fonttype": 42,
    "savefig.bbox": "standard",  # cropping would change the width
    "text.parse_math": True,  # which `literal` expects
    "text.usetex": False,
    **{f"{axis}tick.major.{name}": 1.5 for axis in "xy" for name in ("size", "pad")},
}

theme = partial(mpl.rc_context, _THEME)  # draw inside `with theme():`, or decorate with `@theme()`


def literal(text: object) -> str:
    """Users' text as a label: matplotlib would read $...$ as mathematics, and hide a label that starts with _."""
    escaped = "".join(each if each.isprintable() or each == "\n" else " " for each in str(text)).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def short_names(specs: Iterable[str]) -> dict[str, str]:
    """A user's algorithm goes by its own name, without its file, unless another has that name."""
    short = {spec: _without_file(spec) for spec in specs}
    taken = list(short.values())
    return {
        spec: name if taken.count(name) == 1 and _family(name) not in _ALGORITHMS else spec
        for spec, name in short.items()
    }


def looks(specs: Iterable[str]) -> dict[str, Look]:
    """Each algorithm's colour, marker, dashes and label."""
    names = short_names(specs)
    return {spec: look | {"label": literal(names[spec])} for spec, look in zip(names, each_look([*names]), strict=True)}


def each_look(specs: Sequence[str]) -> list[Look]:
    """An algorithm's settings share its colour, but no two series share a marker until all are used."""
    families, colours, found = list(map(_family, specs)), dict[str, str](), list[Look]()
    reserved = [_ALGORITHMS[family][1:3] for family in families if family in _ALGORITHMS]
    spare = enumerate(cycle(sorted(_MARKS, key=reserved.__contains__)))
    for family in families:
        if family in _ALGORITHMS and family not in colours:
            _, marker, hollow, dashes = _ALGORITHMS[family]
        else:
            dashes, (marker, hollow) = next(spare)
        found.append(_look(colours.setdefault(family, _colour(family, colours.values())), marker, hollow, dashes))
    return found


def colour(algorithm: str) -> str:
    """An algorithm's colour, whatever its settings."""
    return _colour(_family(algorithm), ())


def series_looks(names: Iterable[Any]) -> dict[Any, Look]:
    """For series that are not algorithms, from dark to light."""
    names = list(dict.fromkeys(names))
    shades = mpl.colormaps["viridis"](np.linspace(0, min(0.3 * len(names), 0.75), len(names)))
    return {
        name: _look(to_hex(shade), marker, at % 2 != hollow, at) | {"label": literal(name)}
        for at, (name, shade, (marker, hollow)) in enumerate(zip(names, shades, cycle(_MARKS)))
    }


def _look(shade: str, marker: str, hollow: bool, dashes: int) -> Look:
    """Hollow markers are larger and lie beneath, so that curves that coincide both show."""
    return {
        "color": shade,
        "marker": marker,
        "markerfacecolor": "white" if hollow else shade,
        "markersize": (4.3 if hollow else 3.1)
        * {"*": 1.5 if hollow else 1.9, "D": 0.85, "o": 1, "s": 0.9}.get(marker, 1.2),
        "markeredgewidth": 0.7 if hollow else 0.3,
        "linestyle": DASHES[dashes % len(DASHES)],
        "zorder": 2.1 if hollow else 2.2,
    }


def _colour(family: str, taken: Iterable[str]) -> str:
    """A user's algorithm gets one from its name, and the next if another in the figure has it."""
    if family in _ALGORITHMS:
        return _ALGORITHMS[family][0]
    number, taken = zlib.crc32(_without_file(family).encode()), set(taken)
    choices = islice(cycle(_OWN_COLOURS), start := number % len(_OWN_COLOURS), start + len(_OWN_COLOURS))
    return next((each for each in choices if each not in taken), to_hex(colorsys.hls_to_rgb(number / 2**32, 0.4, 0.7)))


def _family(spec: str) -> str:
    """Without its settings. A run's name need not be a valid spec."""
    return re.sub(r":[^:]*=[^:]*$", "", spec)


def _without_file(spec: str) -> str:
    return spec[found.start(2) :] if (found := REFERENCE.match(spec)) and found[2] else spec
