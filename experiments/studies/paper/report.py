"""The findings of the paper study, in words."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ....algorithms.registry import PAPER_ORACLES
from ....outputs.markdown import escaped
from ....sim.modes import MODE_WORDS
from ....sim.report import MODES
from ....sim.stats import ALPHA
from ....support.tidy import levels, records, rows_where
from ...framework import published
from ...framework.study import Case, Tables
from ...framework.wording import (
    ORACLE_WORDS,
    limit,
    listing,
    points,
    points_of,
    spans,
    study_report,
    table,
    what_was_run,
)
from .savings import PEAK_WITHIN
from .scores import main_worlds, matches_table_1, published_name
from .tables import WANTED_POWER, published_model

_POOR_FIT = 0.03
_CLAIMED_LEADS = ("200 to 450 calls", "from 500 calls")  # of the active rankers and of the sorts, under bidirectional
_SORTS = {"quick": "Quicksort", "bubble": "Bubble sort"}


def report(tables: Tables, case: Case) -> str:
    dear, _, _, fair = records(tables["savings"], sort="quick")
    header = [
        "Measure",
        f"The paper (n = {published.N}, k = {published.K})",
        *(f"Here, {it}" for it in MODE_WORDS.values()),
    ]
    main = main_worlds(case)
    return study_report(
        "Do the paper's other results hold?",
        f"**Quicksort spends {_times(dear)} times as many {case.unit} as Mohajer's ranker when they are run as in "
        f"the paper, which says {dear.claimed:g}, and {_times(fair)} times on equal terms.** There both use one "
        "oracle, the sort stops at k, and Mohajer's NDCG differs from the sort's by "
        f"{points_of(fair, 'mohajer_lead')} points. "
        f"{_table_1(tables['results'], case)}",
        table(header, [*_savings(tables, case), *_leads(tables["significance"]), _batches(tables["latency"], case)]),
        "The paper is Figueiredo Paschmann et al., arXiv:2605.14236. "
        + " ".join(f"Under `{oracle}`, {ORACLE_WORDS[oracle]}." for oracle in PAPER_ORACLES)
        + " Savings are against Mohajer under `randomized`, run to the end. Its peak is the budget from which NDCG "
        f"stays within {100 * PEAK_WITHIN:g} points of its final value. Leads are significant after Holm's correction."
        + f" Results are the mean of {listing(map(escaped, main))}."
        * (len(main) > 1),
        [
            *_completion(tables["completion"], case),
            *_own_rankers(tables["results"], case),
            *_k_sweep(tables["k_sweep"], case),
            _power(tables["significance"]),
            *_latency(tables, case),
        ],
        what_was_run(case),
        tables,
    )


def _times(row: Any) -> str:
    return f"{row.saving:.2f} [{row.saving_low:.2f}, {row.saving_high:.2f}]"


def _share(row: Any) -> str:
    ends = (row.saving, row.saving_low, row.saving_high)
    return "{:.0%} [{:.0%}, {:.0%}]".format(*ends) if np.isfinite(ends).all() else "undefined"


def _fit(rows: pd.DataFrame) -> str:
    residuals = rows["residual"].dropna().to_numpy()
    rms = points(np.sqrt(np.mean(residuals**2)), sign=False)
    return f"{rms} points (root mean square), and by {points(residuals.mean())} on average"


def _table_1(results: pd.DataFrame, case: Case) -> str:
    if case.unit != "calls":
        return "The paper's Table 1 is by budgets of calls, so it is not compared with this run, which counts tokens."
    if not matches_table_1(case):
        return (
            f"The paper's Table 1 is for n = {published.N} and k = {published.K}, so it is not compared with this run."
        )
    rows = rows_where(results, as_published=True).query("budget < inf")
    finding = f"This run differs from the {len(rows)} NDCG figures of the paper's Table 1 by {_fit(rows)}."
    if sorted(str(published_name(world)) for world in main_worlds(case)) != list(published.TABLE_1_COLLECTIONS):
        finding += " Table 1 is the mean of DL19 and DL20, and this run is not, which adds to the difference."
    if case.settings["judge"] == "like-flan-t5-xl":
        finding += " This judge was fitted to Table 1, so the agreement is a fit and not a prediction."
    return finding


def _savings(tables: Tables, case: Case) -> Iterator[list[str]]:
    for sort, name in _SORTS.items():
        for oracle in PAPER_ORACLES:
            rows = records(tables["savings"], sort=sort, sort_oracle=oracle)
            claimed = "" if math.isnan(rows[0].claimed) else f"{rows[0].claimed:.1f}"
            yield [f"{name}'s {case.unit} under `{oracle}`, over Mohajer's", claimed, *map(_times, rows)]
    coarse, fine, _, defaults = records(tables["peak"])
    saved = f"{case.unit.capitalize()} that `randomized` saves Mohajer, to its peak"
    yield [saved, f"{coarse.claimed:.0%}", _share(fine), _share(defaults)]


def _leads(tests: pd.DataFrame) -> Iterator[list[str]]:
    signed = tests.assign(sign=np.sign(tests["difference"]) * (tests["p_holm"] < ALPHA))
    sides = [("An active ranker beats every sort", "algorithm", 1), ("A sort beats every active ranker", "rival", -1)]
    for oracle in PAPER_ORACLES:
        for (words, side, sign), claimed in zip(sides, _CLAIMED_LEADS, strict=True):
            cells = []
            for mode in MODES:
                rows: Any = rows_where(signed, as_published=mode, oracle=oracle, rival_oracle=oracle)
                leads = (rows["sign"] == sign).groupby([rows["budget"], rows[side]]).all().groupby("budget").any()
                cells.append(spans(leads.index[leads], leads.index) if leads.any() else "at no budget tried")
            yield [f"{words}, `{oracle}`", claimed * (oracle == "bidirectional"), *cells]


def _batches(latency: pd.DataFrame, case: Case) -> list[str]:
    rows = records(latency, algorithm="mohajer", oracle="randomized", budget=latency["budget"].max())
    size = case.options["batch_size"]
    cells = (f"{row.batches:,.0f}, for {row.calls:,.0f} calls" for row in rows)
    return [f"Batches of up to {size:,} that Mohajer sends in turn", f"its calls / {size:,}", *cells]


def _completion(completion: pd.DataFrame, case: Case) -> Iterator[str]:
    for name in levels(completion, "collection"):
        own = rows_where(completion, as_published=True, collection=name)
        ndcg, residuals = own["ndcg"].to_numpy(), own["residual"].dropna().to_numpy()
        where = "the synthetic world" if name == "synthetic" else escaped(name)
        line = (
            f"Run to the end as published on {where}, the paper's "
            f"rankers score from {points(ndcg.min(), sign=False)} to {points(ndcg.max(), sign=False)}, and the first "
            f"stage {points(own['first_stage'].iloc[0], sign=False)}."
        )
        if residuals.size:
            line += f" They differ from the paper's figures for {published_model(case)} by {_fit(own)}."
            if np.abs(residuals).mean() > _POOR_FIT:
                line += " This judge does not describe that model here: calibrate one on this collection."
        yield line


def _own_rankers(results: pd.DataFrame, case: Case) -> Iterator[str]:
    for spec in case.algorithms:
        each = (
            f"{points_of(row, 'ndcg', sign=False)} for {getattr(row, case.unit):,.0f} {case.unit} under `{row.oracle}`"
            for row in records(results, algorithm=spec, as_published=False, budget=math.inf)
        )
        yield f"Run to the end, `{spec}` scores {'; '.join(each)}."


def _k_sweep(sweep: pd.DataFrame, case: Case) -> Iterator[str]:
    budget = min(sweep["budget"])
    for mode, name in MODES.items():
        rows = records(sweep, algorithm="mohajer", budget=budget, as_published=mode, oracle="randomized")
        sides = {
            words: [row.k for row in rows if row.p_holm < ALPHA and row.over_heap * sign > 0]
            for words, sign in (("ahead of", 1), ("behind", -1))
        }
        said = [f"significantly {words} heapsort at k = {listing(ks)}" for words, ks in sides.items() if ks]
        yield (
            f"{MODE_WORDS[name].capitalize()}, at {limit(budget)} {case.unit} under `randomized`, Mohajer is "
            f"{', and '.join(said) or 'not shown to differ from heapsort at any k tried'}."
        )


def _power(tests: pd.DataFrame) -> str:
    real = tests.loc[tests["p_holm"] < ALPHA]
    finding = f"Of {len(tests)} paired comparisons of rankers and oracles, {len(real)} hold after Holm's correction."
    if len(real):
        finding += (
            f" An experiment with one run on each of {tests['queries'].iloc[0]:,} queries would have "
            f"{WANTED_POWER:.0%} power for {(real['power'] >= WANTED_POWER).sum()} of those, even with no correction."
        )
    if len(known := real.dropna(subset="published")):
        agree = (np.sign(known["published"]) == np.sign(known["difference"])).sum()
        finding += f" Of the {len(known)} that Table 1 also gives, {agree} have its sign."
    return finding


def _latency(tables: Tables, case: Case) -> Iterator[str]:
    best = [
        f"within {row.limit_seconds:.3g} s, `{row.algorithm}` with {row.budget:,} calls"
        + (
            f", ahead of `{row.runner_up}` by {points_of(row, 'lead')}"
            if row.p_holm < ALPHA
            else f" or `{row.runner_up}`"
        )
        for row in records(tables["latency_leaders"])
    ]
    if best:
        yield f"If a batch takes {case.options['seconds_per_call']:g} s, the best ranker is: {'; '.join(best)}."
