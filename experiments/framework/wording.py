"""Numbers and tables as the reports print them."""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from ...outputs.markdown import escaped
from ...outputs.markdown import table as table
from ...sim.answers import Recording, Scores
from ...sim.report import COSTS
from .study import Case, Tables

ORACLE_WORDS = {
    "randomized": "each pair is shown once, in random order",
    "bidirectional": "each pair is shown in both orders",
    "one-way": "each pair is shown once, in the order asked",
}
_KINDS = {
    Recording: " It is a recording, so no answer is simulated.",
    Scores: " The scores are a real model's, but its position bias and its noise on pairs are simulated.",
}


def points(mean: float, low: float | None = None, high: float | None = None, sign: bool = True, digits: int = 2) -> str:
    """NDCG from 0 to 1, or a difference of it, in points: `+1.23 [+1.01, +1.45]`."""
    spec = f"{'+' * sign}z.{digits}f"
    interval = "" if low is None or high is None else f" [{100 * low:{spec}}, {100 * high:{spec}}]"
    return f"{100 * mean:{spec}}{interval}"


def points_of(row: Any, name: str, sign: bool = True, digits: int = 2) -> str:
    """`points` of a row's columns NAME, NAME_low and NAME_high."""
    return points(getattr(row, name), getattr(row, f"{name}_low"), getattr(row, f"{name}_high"), sign, digits)


def percent(share: float, low: float = math.nan, high: float = math.nan) -> str:
    interval = "" if math.isnan(low) else f" [{100 * low:z.1f}, {100 * high:z.1f}]"
    return "no data" if math.isnan(share) else f"{100 * share:z.1f}%{interval}"


def in_points(size: float) -> str:
    return f"{size:g} point{'s' * (size != 1)}"


def costs(row: Any) -> list[str]:
    """Its calls, tokens and rounds."""
    return [f"{getattr(row, cost):,.0f}" for cost in COSTS]


def amount(budget: float, low: float, high: float) -> str:
    """A budget that was searched for, with its interval. An infinite one was not found."""
    if math.isinf(budget):
        return "not reached" + f" (at the earliest, {low:,.0f})" * math.isfinite(low)
    if math.isinf(high):
        return f"{budget:,.0f} (at the earliest, {low:,.0f}; perhaps never)"
    return f"{budget:,.0f} [{low:,.0f}, {high:,.0f}]"


def limit(budget: float) -> str:
    """A budget that was set."""
    return f"{budget:,.0f}" if math.isfinite(budget) else "no limit"


def spans(chosen: Iterable[float], budgets: Iterable[float]) -> str:
    """Some of the budgets, with neighbours joined: `100 to 300 and 500`."""
    runs = (list(run) for inside, run in groupby(sorted(set(budgets)), set(chosen).__contains__) if inside)
    return listing(
        f"{limit(run[0])} or more"
        if run[1:] and math.isinf(run[-1])
        else " to ".join(map(limit, sorted({run[0], run[-1]})))
        for run in runs
    )


def listing(items: Iterable[object]) -> str:
    *most, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(most)} and {last}" if most else last


def what_was_run(case: Case) -> str:
    settings = case.settings
    over = f"the {settings['queries']:,} queries" if settings["queries"] else "trials"
    left_out = "".join(f" {text}" for world in case.worlds if (text := getattr(world, "left_out", "")))
    pair = f", of which a call on a pair takes about {case.pair_cost:,}" * (case.unit == "tokens")
    return (
        f"Judge: {escaped(settings['judge'])}.{_KINDS.get(type(case.judge), '')} World: {escaped(settings['world'])}. "
        f"n = {case.n:,}, k = {case.k:,}, {case.trials:,} trials, seed {case.seed}. A point is 0.01 of NDCG@{case.k}. "
        f"Brackets hold 95% intervals over {over}.{left_out} Budgets are in {case.unit}{pair}."
    )


def preamble(title: str, case: Case) -> str:
    return f"# {title}\n\n{what_was_run(case)}"


def study_report(
    question: str, finding: str, main_table: str, note: str, details: Iterable[str], setup: str, tables: Tables
) -> str:
    """The shape of every study's report. `note` says how to read its one table, and `details` are further findings."""
    saved = f"Everything measured is in the tables {listing(f'`{name}`' for name in tables)}, which `--out` saves."
    parts = [f"# {question}", finding, main_table, note, "\n".join(f"- {line}" for line in details), f"{setup} {saved}"]
    return "\n\n".join(part.strip() for part in parts if part)
