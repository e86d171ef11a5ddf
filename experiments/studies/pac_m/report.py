"""The findings of the study of PAC's m in words, from its tables."""

import math
from typing import Any

import pandas as pd

from ....sim.report import COSTS
from ....support.tidy import levels, records, rows_where
from ...framework.conditions import fixed_axes
from ...framework.study import Case, Tables
from ...framework.wording import costs, in_points, listing, points, points_of, preamble, table

PAPER_M = 3
NO_HELP, UNPROVEN = "PAC does not help", "no gain shown"
VERDICTS = ("defensible", "not defensible", "undecided")  # on the paper's m, where some m helps
LOSSES = {"pool_loss": "the pool excluded", "selection_loss": "selection missed", "ordering_loss": "ordering lost"}


def report(tables: Tables, case: Case) -> str:
    tolerance, oracle = case.options["tolerance"], case.options["oracles"][0]
    paper = {"anchors": tables["best"]["anchors"].iloc[0], "placement": "spread"}
    everywhere = rows_where(tables["best"], **paper)
    best, tuned = (rows_where(rows, noise=1, quality=1) for rows in (everywhere, tables["tuned"]))
    finished = rows_where(tables["results"], noise=1, quality=1, oracle=oracle, budget=math.inf, **paper)
    findings = [
        line
        for mode in levels(best, "mode")
        for line in _findings(*(rows_where(rows, mode=mode, oracle=oracle) for rows in (best, finished, tuned)))
    ]
    parts = [
        preamble("PAC's pool multiplier m", case),
        "## Findings",
        f"m = {PAPER_M} is called defensible where the whole interval of its shortfall from the best m is under "
        f"{in_points(tolerance)}, and not defensible where it is all above. No m is called best unless one is "
        "shown to beat the first stage, and may do so by that much. Anchors are the paper's "
        f"({paper['anchors']}, spread over all n) unless stated.",
        "\n".join(f"- {line}" for line in findings),
        "## The best m for each budget",
        "Beside it, the range of those that no other m beats significantly. The shortfall's interval allows for the "
        "best being picked; p tests for any shortfall, with Holm's correction over the budgets.",
        table(
            ["mode", "oracle", "budget", "best m", "its gain", f"m = {PAPER_M} falls short by", "p", "verdict"],
            (
                [r.mode, r.oracle, _budget(r), _m(r), points(r.gain), _shortfall(r), _p(r), r.verdict]
                for r in records(best)
            ),
        ),
        f"## Where the loss comes from ({oracle}, no budget)",
        "In points below a perfect rerank of all n.",
        table(
            ["mode", "m", *COSTS, "NDCG", *LOSSES.values()],
            (
                [r.mode, r.m, *costs(r), *(points_of(r, name, sign=False) for name in ("ndcg", *LOSSES))]
                for r in records(finished)
            ),
        ),
        f"## The best m, anchors and placement together ({oracle})",
        table(
            ["mode", "budget", "m", "anchors", "placement", "gain", "the paper's falls short by", "p"],
            (
                [r.mode, _budget(r), *_design(r), points(r.gain), _shortfall(r), _p(r)]
                for r in records(tuned, oracle=oracle)
            ),
        ),
        f"## The best m by judge noise and first-stage quality ({oracle})",
        f"Both are multiples of the given ones. A star marks where m = {PAPER_M} is not defensible, and "
        "none where no m is called best." + fixed_axes(everywhere["noise"], everywhere["quality"]),
        _by_condition(rows_where(everywhere, oracle=oracle)),
    ]
    return "\n\n".join(parts)


def _findings(best: pd.DataFrame, finished: pd.DataFrame, tuned: pd.DataFrame) -> list[str]:
    (own,), where = records(finished, m=PAPER_M), f"{best['mode'].iloc[0].capitalize()}, {best['oracle'].iloc[0]}"
    lines = []
    for verdict, claim in {NO_HELP: NO_HELP, UNPROVEN: "PAC is not shown to help"}.items():
        if rows := records(best, verdict=verdict):
            loss = -min(row.paper_gain for row in rows)
            lines.append(
                f"{where}: {claim} at budgets of {listing(map(_budget, rows))}, whatever m."
                + f" There m = {PAPER_M} loses up to {points(loss, sign=False)} points to the first stage."
                * bool(loss > 0)
            )
    verdicts = [
        f"{verdict} at budgets of {listing(map(_budget, rows))}"
        for verdict in VERDICTS
        if (rows := records(best, verdict=verdict))
    ]
    if verdicts:
        worst = max(records(best.dropna(subset="m")), key=lambda row: row.shortfall)
        cost = f" It falls furthest short of m = {_m(worst)}, by {_shortfall(worst)} points (budget: {_budget(worst)})."
        lines.append(f"{where}: m = {PAPER_M} is {'; '.join(verdicts)}." + cost * bool(worst.shortfall > 0))
    lines.append(
        f"Run to completion, m = {PAPER_M} takes {own.calls:,.0f} calls and {own.tokens:,.0f} tokens. "
        + listing(f"{words} {points(getattr(own, name), sign=False)}" for name, words in LOSSES.items()).capitalize()
        + " points."
    )
    if ahead := [row for row in records(tuned) if row.shortfall_low > 0]:
        together = max(ahead, key=lambda row: row.shortfall_low)
        lines.append(
            "With the anchors free too, pac:m={},anchors={},placement={} ".format(*_design(together))
            + f"beats the paper's settings by {_shortfall(together)} points (budget: {_budget(together)})."
        )
    return lines


def _by_condition(best: pd.DataFrame) -> str:
    rows = []
    for _, group in best.groupby(["mode", "noise", "quality"]):
        cells = records(group)
        labels = [cells[0].mode, f"{cells[0].noise:g}", f"{cells[0].quality:g}", f"{cells[0].trials:,}"]
        rows.append([*labels, *(_m(cell) + "*" * (cell.verdict == "not defensible") for cell in cells)])
    return table(["mode", "noise", "quality", "trials", *dict.fromkeys(map(_budget, records(best)))], rows)


def _budget(row: Any) -> str:
    return "no limit" if math.isinf(row.budget) else f"{row.budget:,.0f}"


def _m(row: Any) -> str:
    return "none" if math.isnan(row.m) else f"{row.m:.0f} [{row.m_low:.0f}, {row.m_high:.0f}]"


def _design(row: Any) -> list[str]:
    return ["none", "", ""] if math.isnan(row.m) else [f"{row.m:.0f}", f"{row.anchors:.0f}", row.placement]


def _shortfall(row: Any) -> str:
    return "" if math.isnan(row.m) else points_of(row, "shortfall", sign=False)


def _p(row: Any) -> str:
    return "" if math.isnan(row.m) else "<0.001" if row.p_holm < 0.001 else f"{row.p_holm:.3f}"
