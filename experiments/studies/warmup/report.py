"""The warm-up study's findings in words, from its tables."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ....sim.modes import DEFAULTS, MODE_WORDS, PUBLISHED
from ....sim.stats import ALPHA
from ....support.tidy import levels, records, rows_where
from ...framework.contenders import newer_rankers
from ...framework.study import Case, Tables
from ...framework.wording import (
    ORACLE_WORDS,
    amount,
    in_points,
    listing,
    points,
    points_of,
    spans,
    study_report,
    table,
    what_was_run,
)
from .laws import ABOUT, ruled_out, simple_laws
from .phases import EVERY_RANKER


def report(tables: Tables, case: Case) -> str:
    min_gain, oracle = in_points(case.options["min_gain"]), case.options["oracles"][0]
    results, home = tables["results"], {"n": case.n, "k": case.k, "noise": 1, "quality": 1}
    mohajer = rows_where(results, algorithm="mohajer", oracle=oracle)
    grid = rows_where(mohajer, mode=PUBLISHED, noise=1, quality=1)
    published, defaults = (records(mohajer, **home, mode=mode, threshold="ahead")[0] for mode in MODE_WORDS)
    return study_report(
        "How long is an active ranker's warm-up?",
        f"{_warm_up(published, defaults, case)} {_laws_at_home(published, grid, case)}",
        _threshold_table(rows_where(results, **home), case),
        f'Each entry is the budget from which the mean NDCG stays at that level. "Not reached" means not within '
        f"{published.range:,} {case.unit}, by when the sorts have finished. A gain counts from {min_gain}. Unless "
        f"another oracle is named, {ORACLE_WORDS[oracle]}. The paper's code, when stopped early, discards the first "
        "stage's order, and duelrank's defaults keep it.",
        [
            *_worst_budget(published, defaults),
            *_half_gain_laws(grid, case),
            *_fitted_law(rows_where(tables["laws"], algorithm="mohajer", oracle=oracle, mode=PUBLISHED)),
            *(_against_sorts(rows_where(mohajer, **home, mode=mode), case) for mode in MODE_WORDS),
            *_conditions(rows_where(mohajer, n=case.n, k=case.k, threshold="ahead"), case),
            _winners(rows_where(tables["phases"], field=EVERY_RANKER, noise=1), case),
        ],
        what_was_run(case),
        tables,
    )


def _warm_up(published: Any, defaults: Any, case: Case) -> str:
    ahead = f"{in_points(case.options['min_gain'])} ahead of the first stage"
    if math.isfinite(published.high):
        return (
            f"**As published, Mohajer's ranker needs {_found(published)} {case.unit} before it stays {ahead}.** "
            f"With duelrank's defaults that budget is {_found(defaults)}."
        )
    final = (
        f"Run to the end as published, Mohajer's ranker changes NDCG by {points_of(published, 'final_gain')} points."
    )
    if math.isinf(published.low):
        return f"**With this judge, no warm-up is long enough to stay {ahead}.** {final}"
    return f"**This run cannot tell whether any warm-up is long enough to stay {ahead}.** {final}"


def _laws_at_home(row: Any, grid: pd.DataFrame, case: Case) -> str:
    paper, phase, _ = simple_laws(case.n, case.k, row.oracle, case.pair_cost).values()
    laws = (
        f"The paper's law, k x k questions, predicts {paper:,} {case.unit}, and the ranker's opening knockouts cost "
        f"about n - k questions, or {phase:,}."
    )
    return f"{laws} {_count_ruled_out(rows_where(grid, threshold='ahead'), 'it is shown to get ahead', case)}"


def _count_ruled_out(rows: pd.DataFrame, where: str, case: Case) -> str:
    out = [ruled_out(row, case.pair_cost) for row in records(rows) if math.isfinite(row.high)]
    if not out:
        return ""
    counts = (f"{law} at {sum(law in laws for laws in out)}" for law in simple_laws(case.n, case.k, "randomized"))
    return (
        f"Of the {len(out)} setting{'s' * (len(out) > 1)} of n and k at which {where}, the interval rules out "
        f"{listing(counts)}, allowing each law a factor of {ABOUT:g}."
    )


def _threshold_table(home: pd.DataFrame, case: Case) -> str:
    oracle, rows = case.options["oracles"][0], []
    for spec in dict.fromkeys(["mohajer", "pac", newer_rankers(case.n, case.k)[0], *case.algorithms]):
        own = rows_where(home, algorithm=spec)
        for mode in levels(own, "mode"):
            shown = levels(rows_where(own, mode=mode), "oracle")
            others = case.options["oracles"][1:]
            for used in [name for name in shown if name not in others] or shown:
                ahead, half, most = records(own, mode=mode, oracle=used)[:3]
                name = f"`{spec}`" + f" {MODE_WORDS[mode]}" * (levels(own, "mode") != [DEFAULTS])
                name += f", {used} oracle" * (used != oracle)
                rows.append([name, *map(_found, (ahead, half, most)), points_of(ahead, "final_gain")])
    ahead = f"{case.unit.capitalize()} to stay {in_points(case.options['min_gain'])} ahead"
    return table(["Ranker", ahead, "To half of its final gain", "To 90% of it", "Final gain (points)"], rows)


def _worst_budget(published: Any, defaults: Any) -> Iterator[str]:
    before, after = (points(max(-row.lowest_gain, 0), sign=False) for row in (published, defaults))
    if published.lowest_gain < 0:
        yield f"At its worst budget, `mohajer` loses {before} points as published, and {after} with the defaults."


def _half_gain_laws(grid: pd.DataFrame, case: Case) -> Iterator[str]:
    if counts := _count_ruled_out(rows_where(grid, threshold="half_gain"), "it is shown to gain", case):
        yield f"The warm-up can also be taken as the budget for half of the final gain. {counts}"


def _fitted_law(laws: pd.DataFrame) -> Iterator[str]:
    if rivals := records(laws, threshold="ahead"):
        paper, phase, fitted = rivals
        yield (
            f"A law for staying ahead as published, fitted to half of the settings, is {fitted.formula}. On the "
            f"other {fitted.held_out_points} its median error is {fitted.median_error:.0%}, against "
            f"{paper.median_error:.0%} for k x k and {phase.median_error:.0%} for n - k."
        )


def _against_sorts(rows: pd.DataFrame, case: Case) -> str:
    start, end = records(rows)[3:]
    who, lead = f"{MODE_WORDS[start.mode].capitalize()}, `mohajer`", points_of(start, "largest_lead")
    if start.largest_lead_low <= 0 or math.isinf(start.budget):
        min_gain = in_points(case.options["min_gain"])
        return f"{who} is not shown to lead the best sort by {min_gain} at any budget: its largest lead is {lead}."
    caught = "The sorts do not catch up" if math.isinf(end.budget) else f"The sorts catch up at {_found(end)}"
    return f"{who} passes the best sort at {_found(start)} {case.unit}, and leads by up to {lead} points. {caught}."


def _conditions(rows: pd.DataFrame, case: Case) -> Iterator[str]:
    varied = [
        f"{words} from {rows[name].min():g} to {rows[name].max():g} times as given"
        for name, words in {"noise": "the judge's noise", "quality": "the first stage's quality"}.items()
        if len(levels(rows, name)) > 1
    ]
    for mode, words in MODE_WORDS.items() if varied else ():
        budgets = rows_where(rows, mode=mode)["budget"].to_numpy()
        found = budgets[np.isfinite(budgets)]
        needs = f", after {found.min():,.0f} to {found.max():,.0f} {case.unit}" if len(found) else ""
        yield f"With {listing(varied)}, `mohajer` {words} gets ahead in {len(found)} of {len(budgets)} cases{needs}."


def _winners(phases: pd.DataFrame, case: Case) -> str:
    sure = phases.loc[phases["p_holm"] < ALPHA]
    if sure.empty:
        return "Of all the rankers tried, none is significantly ahead of the next at any budget."
    leads = (
        f"`{name}` at {spans(rows_where(sure, winner=name)['budget'], phases['budget'])} {case.unit}"
        for name in levels(sure, "winner")
    )
    return f"Of all the rankers tried, these are significantly ahead of the next: {'; '.join(leads)}."


def _found(row: Any) -> str:
    return amount(row.budget, row.low, row.high)
