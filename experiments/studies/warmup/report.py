"""The warm-up study's findings in words, from its tables."""

import math
from itertools import groupby
from typing import Any

import pandas as pd

from ....sim.report import MODES
from ....sim.stats import ALPHA
from ....support.tidy import records, rows_where
from ...framework.conditions import fixed_axes
from ...framework.study import Case, Tables
from ...framework.wording import amount, in_points, listing, points, points_of, preamble, table
from .laws import TOLERANCE
from .scan import THRESHOLDS, calls_per_question

_HEADINGS = dict(
    zip(THRESHOLDS, ["stays ahead", "50% of gain", "90% of gain", "passes sorts", "sorts catch up"], strict=True)
)
_PUBLISHED, _SOUND = MODES[True], MODES[False]


def report(tables: Tables, case: Case) -> str:
    margin, oracle = case.options["margin"], case.options["oracles"][0]
    at_size = rows_where(tables["results"], n=case.n, k=case.k)
    home = rows_where(at_size, noise=1, quality=1)
    varied = rows_where(at_size, algorithm="mohajer", oracle=oracle)
    parts = [
        preamble("Warm-up", case),
        "## Findings",
        "\n".join(f"- {line}" for line in _findings(rows_where(home, algorithm="mohajer", oracle=oracle), case)),
        f"## Thresholds, in {case.unit}",
        f'"Stays ahead" is by {in_points(margin)} of NDCG over the first-stage order. A lead over the best sort '
        f"counts if it reaches {in_points(margin)} somewhere. The sorts share the ranker's oracle, except that bayes "
        f"and its rivals meet {oracle} sorts. The range is long enough for the sorts to finish.",
        _threshold_table(home, ["mode", "algorithm", "oracle"]),
        f"## By judge noise and first-stage quality (mohajer, {oracle})",
        "Both are multiples of the given ones." + fixed_axes(varied["noise"], varied["quality"]),
        _threshold_table(varied, ["mode", "noise", "quality"]),
        "## Laws in n and k (mohajer)",
        *_laws(rows_where(tables["laws"], algorithm="mohajer")),
        "## Who wins, by budget and noise",
        "In brackets: ahead of the next algorithm, but not significantly after Holm's correction.",
        table(["field", "noise", "winner at each budget"], _phase_rows(tables["phases"])),
    ]
    return "\n\n".join(parts)


def _findings(rows: pd.DataFrame, case: Case) -> list[str]:
    published, sound = (_by_threshold(rows_where(rows, mode=mode)) for mode in (_PUBLISHED, _SOUND))
    before, after = published["ahead"], sound["ahead"]
    cost, unit = case.budget_for(calls_per_question(before.oracle)), case.unit
    lines = [
        f"As published, mohajer ({before.oracle}) stays ahead of the first stage from a budget of {_found(before)}. "
        f"At its worst budget it gains {points(before.lowest_gain)} points. k x k questions would cost "
        f"{cost * case.k**2:,} {unit}, and the first phase's n - k cost {cost * max(case.n - case.k, 0):,}.",
        f"With the sound defaults it stays ahead from {_found(after)}, and at its worst gains "
        f"{points(after.lowest_gain)} points.",
    ]
    if math.isinf(after.budget):
        lines.append(
            f"It ends {points_of(after, 'final_gain')} points from the first stage, so no warm-up is long enough."
        )
    else:
        if math.isfinite(before.budget) and after.high < before.low:
            lines.append(
                f"So {before.budget - after.budget:,.0f} of the published {before.budget:,.0f} {unit} of warm-up are "
                "caused by the published behaviour, whose fallback order discards the first stage's."
            )
        lines.append(
            f"What is inherent: with the sound defaults, half of the final gain of "
            f"{points_of(after, 'final_gain')} points takes "
            f"{_found(sound['half_gain'])} {unit}, and 90% takes {_found(sound['ninety_gain'])}."
        )
    for label, found in (("As published", published), ("With the sound defaults", sound)):
        start, end = found["passes_sorts"], found["sorts_catch_up"]
        span = f"it passes the best sort at {_found(start)} {unit}; sorting catches up at: {_found(end)}"
        never = f"it never leads the best sort by {in_points(case.options['margin'])}"
        lines.append(f"{label}, {never if math.isinf(start.budget) else span}.")
    return lines


def _threshold_table(results: pd.DataFrame, keys: list[str]) -> str:
    rows = []
    for _, group in results.groupby(keys, sort=False):
        found = _by_threshold(group)
        first = found["ahead"]
        labels = [f"{value:g}" if isinstance(value := getattr(first, key), float) else value for key in keys]
        rows.append([*labels, *map(_found, found.values()), points(first.final_gain), f"{first.trials:,}"])
    if "noise" in keys:
        rows.sort(key=lambda row: (row[0], float(row[1]), float(row[2])))
    return table([*keys, *_HEADINGS.values(), "final gain", "trials"], rows)


def _laws(laws: pd.DataFrame) -> list[str]:
    if laws.empty:
        return ["The grid has too few points with a threshold to fit a law and judge it."]
    rows, met = [], []
    for _, group in laws.groupby(["mode", "oracle", "threshold"], sort=False):
        rivals = records(group)
        fitted = rivals[-1]
        errors = [f"{law.median_error:.0%} / {law.worst_error:.0%}" for law in rivals]
        within = f"{fitted.within_tolerance} of {fitted.held_out_points}"
        rows.append([fitted.mode, fitted.oracle, _HEADINGS[fitted.threshold], *errors, within, fitted.formula])
        if fitted.within_tolerance == fitted.held_out_points:
            met.append(f"{_HEADINGS[fitted.threshold]} ({fitted.mode}, {fitted.oracle})")
    closer = rows_where(laws, law="n - k")["median_error"].to_numpy() < rows_where(laws, law="k x k")["median_error"]
    return [
        "Median / worst relative error, on the grid points left out of the fit. Points with no threshold are left out "
        f"of both. n - k is closer than k x k in {closer.sum()} of {len(closer)} rows. The fitted law is within "
        f"{TOLERANCE:.0%} at every held-out point for: {listing(met)}.",
        table(["mode", "oracle", "threshold", "k x k", "n - k", "fitted", f"within {TOLERANCE:.0%}", "law"], rows),
    ]


def _phase_rows(phases: pd.DataFrame) -> list[list[str]]:
    rows = []
    for _, group in phases.groupby(["field", "noise"], sort=False):
        cells = records(group)
        spans = []
        for name, run in groupby(cells, lambda cell: cell.winner if cell.p_holm < ALPHA else f"({cell.winner})"):
            budgets = [f"{cell.budget:,.0f}" for cell in run]
            spans.append(f"{name} {'-'.join(dict.fromkeys([budgets[0], budgets[-1]]))}")
        rows.append([cells[0].field, f"{cells[0].noise:g}", ", ".join(spans)])
    return rows


def _by_threshold(rows: pd.DataFrame) -> dict[str, Any]:
    return dict(zip(rows["threshold"], rows.itertuples(), strict=True))


def _found(row: Any) -> str:
    return amount(row.budget, row.low, row.high)
