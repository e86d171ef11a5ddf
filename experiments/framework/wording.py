"""Numbers and tables as the reports print them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ...sim.report import COSTS
from .study import Case

NONE_IN_RANGE = "none in range"


def points(mean: float, low: float | None = None, high: float | None = None, sign: bool = True) -> str:
    """NDCG from 0 to 1, or a difference of it, in points: `+1.23 [+1.01, +1.45]`."""
    spec = "+.2f" if sign else ".2f"
    interval = "" if low is None or high is None else f" [{100 * low:{spec}}, {100 * high:{spec}}]"
    return f"{100 * mean:{spec}}{interval}"


def points_of(row: Any, name: str, sign: bool = True) -> str:
    """`points` of a row's columns NAME, NAME_low and NAME_high."""
    return points(getattr(row, name), getattr(row, f"{name}_low"), getattr(row, f"{name}_high"), sign)


def in_points(size: float) -> str:
    return f"{size:g} point{'s' * (size != 1)}"


def costs(row: Any) -> list[str]:
    """Its calls, tokens and rounds."""
    return [f"{getattr(row, cost):,.0f}" for cost in COSTS]


def amount(budget: float, low: float | None = None, high: float | None = None) -> str:
    """A budget with its interval. An infinite one was not found."""
    ends = ["none" if math.isinf(end) else f"{end:,.0f}" for end in (low, high) if end is not None]
    interval = f" [{', '.join(ends)}]" if ends and ends != ["none", "none"] else ""
    return (NONE_IN_RANGE if math.isinf(budget) else f"{budget:,.0f}") + interval


def listing(items: Iterable[object]) -> str:
    *most, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(most)} and {last}" if most else last


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A Markdown table whose columns also line up in a terminal."""
    lines = [[str(cell).replace("|", r"\|") for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def preamble(title: str, case: Case) -> str:
    """The heading of a report, and what it was run on."""
    settings = case.settings
    over = f"the {settings['queries']:,} queries" if settings["queries"] else "trials"
    left_out = "".join(f" {text}" for world in case.worlds if (text := getattr(world, "left_out", "")))
    pair = f", of which a call on a pair takes about {case.pair_cost:,}" * (case.unit == "tokens")
    return (
        f"# {title}\n\nJudge: {settings['judge']}. World: {settings['world']}. n = {case.n:,}, k = {case.k:,}, "
        f"{case.trials:,} trials, seed {case.seed}. Brackets hold 95% intervals over {over}.{left_out} "
        f"Budgets are in {case.unit}{pair}."
    )
