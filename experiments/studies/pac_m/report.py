"""The findings of the study of PAC's m in words, from its tables."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from ....sim.modes import DEFAULTS, PUBLISHED
from ....support.tidy import levels, records, rows_where
from ...framework.study import Case, Tables
from ...framework.wording import (
    ORACLE_WORDS,
    in_points,
    listing,
    points,
    points_of,
    spans,
    study_report,
    table,
    what_was_run,
)

PAPER_M = 3
NO_HELP, UNPROVEN = "PAC does not help", "no gain shown"
DEFENSIBLE, NOT_DEFENSIBLE, UNDECIDED = "defensible", "not defensible", "undecided"  # the paper's m, where some m helps


def report(tables: Tables, case: Case) -> str:
    oracle, home = case.options["oracles"][0], {"noise": 1, "quality": 1}
    paper = {"anchors": tables["best"]["anchors"].iloc[0], "placement": "spread"}
    best = rows_where(tables["best"], oracle=oracle, **paper)
    results = rows_where(tables["results"], mode=PUBLISHED, oracle=oracle, **paper, **home)
    published = rows_where(best, mode=PUBLISHED, **home)
    whole = f" With n = {case.n:,}, it already takes in every candidate, so only smaller pools differ from it."
    return study_report(
        "How many candidates should PAC look at?",
        f"{_finding(published, case)} PAC looks at the first k x m candidates, and the paper sets m = {PAPER_M}."
        + whole * (PAPER_M * case.k >= case.n),
        _budget_table(published, rows_where(results, m=PAPER_M), case),
        f"This is PAC as published, where {ORACLE_WORDS[oracle]}. Gains are in points over the first stage. Beside "
        "the m with the highest mean is the range of those that no other beats significantly. No m is called best "
        "unless it is shown to beat the first stage. That test and the shortfall's interval allow for the best having "
        "been picked from several.",
        [
            *_run_to_the_end(rows_where(results, budget=math.inf)),
            f"With duelrank's defaults, {_verdicts(rows_where(best, mode=DEFAULTS, **home), case)}.",
            *_anchors(rows_where(tables["tuned"], oracle=oracle, mode=PUBLISHED, **home), paper["anchors"], case),
            *_conditions(rows_where(best, mode=PUBLISHED, budget=math.inf)),
        ],
        what_was_run(case),
        tables,
    )


def _finding(best: pd.DataFrame, case: Case) -> str:
    tolerance, verdicts = in_points(case.options["tolerance"]), set(best["verdict"])
    if verdicts == {NO_HELP}:
        return "**With this judge PAC does not help at any budget, whatever m.**"
    if verdicts <= {NO_HELP, UNPROVEN}:
        return "**With this judge PAC is not shown to beat the first stage at any budget, whatever m.**"
    if short := records(best, verdict=NOT_DEFENSIBLE):
        worst, where = max(short, key=lambda row: row.shortfall), spans((row.budget for row in short), best["budget"])
        return (
            f"**m = {PAPER_M} falls more than {tolerance} short of the best m at some budgets: {where}.** The gap is "
            f"widest {_at(worst.budget, case)}, where m = {worst.m:.0f} leads by {_shortfall(worst)} points."
        )
    if UNDECIDED in verdicts:
        return (
            f"**No m is shown to beat m = {PAPER_M} by {tolerance}, but the intervals allow a lead of up to "
            f"{points(float(best['shortfall_high'].dropna().to_numpy().max()), sign=False)} points.**"
        )
    return f"**m = {PAPER_M} is within {tolerance} of the best m at every budget at which PAC is shown to help.**"


def _verdict(row: Any, case: Case) -> str:
    tolerance = in_points(case.options["tolerance"])
    return {
        NO_HELP: "PAC does not help",
        UNPROVEN: "PAC is not shown to help",
        DEFENSIBLE: f"m = {PAPER_M} is within {tolerance} of the best",
        NOT_DEFENSIBLE: f"m = {PAPER_M} falls more than {tolerance} short",
        UNDECIDED: f"m = {PAPER_M} falls at least a little short"
        if row.shortfall_low > 0
        else "no m is shown to be better",
    }[row.verdict]


def _verdicts(best: pd.DataFrame, case: Case) -> str:
    said = best.assign(words=[_verdict(row, case) for row in records(best)])
    if len(verdicts := levels(said, "words")) == 1:
        return f"{verdicts[0]}, whatever the budget"
    each = (f"{words} at {spans(rows_where(said, words=words)['budget'], best['budget'])}" for words in verdicts)
    return f"by budget: {'; '.join(each)}"


def _budget_table(best: pd.DataFrame, at_paper_m: pd.DataFrame, case: Case) -> str:
    """Budgets that give the same row, as all do once PAC has finished, share it."""
    cells = {
        row.budget: [points_of(own, "gain"), *_against_best(row), _verdict(row, case)]
        for row, own in zip(records(best), records(at_paper_m), strict=True)
    }
    rows = ([spans(budgets, cells), *same] for same, budgets in groupby(cells, cells.__getitem__))
    gain, short = f"Gain at m = {PAPER_M}", f"m = {PAPER_M} falls short by"
    return table([f"Budget ({case.unit})", gain, "Best m", short, "Verdict"], rows)


def _against_best(row: Any) -> list[str]:
    return ["", ""] if math.isnan(row.m) else [f"{row.m:.0f} [{row.m_low:.0f}, {row.m_high:.0f}]", _shortfall(row)]


def _run_to_the_end(finished: pd.DataFrame) -> Iterator[str]:
    (own,), (smallest, *_, largest) = records(finished, m=PAPER_M), records(finished)
    yield (
        f"Run to the end, m = {PAPER_M} takes {own.calls:,.0f} calls and {own.tokens:,.0f} tokens. Against it, "
        + listing(
            f"m = {row.m} changes NDCG by {points_of(row, 'over_paper_m')} points for {row.calls:,.0f} calls"
            for row in (smallest, largest)
            if row.m != PAPER_M
        )
        + "."
    )
    pool, selection, ordering = (points_of(own, f"{it}_loss", sign=False) for it in ("pool", "selection", "ordering"))
    yield (
        f"Against a perfect rerank of all n, m = {PAPER_M} loses {pool} points to candidates outside its pool, "
        f"{selection} in choosing k from the pool, and {ordering} in ordering those."
    )


def _anchors(tuned: pd.DataFrame, count: int, case: Case) -> Iterator[str]:
    if ahead := [
        it for it in records(tuned) if it.shortfall_low > 0 and (it.anchors, it.placement) != (count, "spread")
    ]:
        best = max(ahead, key=lambda row: row.shortfall_low)
        yield (
            f"PAC compares its pool with a few candidates, the anchors: in the paper {count}, spread over all n. With "
            f"those free too, `pac:m={best.m:.0f},anchors={best.anchors:.0f},placement={best.placement}` beats the "
            f"paper's settings by {_shortfall(best)} points {_at(best.budget, case)}."
        )


def _at(budget: float, case: Case) -> str:
    return f"at {budget:,.0f} {case.unit}" if math.isfinite(budget) else "with no limit"


def _conditions(best: pd.DataFrame) -> Iterator[str]:
    for axis, other, words in (
        ("noise", "quality", "the judge's noise"),
        ("quality", "noise", "the first stage's quality"),
    ):
        if len(rows := records(best.sort_values(axis), **{other: 1})) > 1:
            times = listing(f"{getattr(row, axis):g}" for row in rows)
            best_m = listing(_against_best(row)[0] or "none" for row in rows)
            yield f"With no limit on the budget, and {times} times {words}, the best m is {best_m}."


def _shortfall(row: Any) -> str:
    return points_of(row, "shortfall", sign=False)
