"""The findings of the paper study, in words."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ....algorithms.registry import PAPER_ORACLES
from ....sim.report import COSTS, MODES
from ....sim.stats import ALPHA
from ....support.tidy import levels, records, rows_where
from ...framework import published
from ...framework.rows import starred
from ...framework.study import Case, Tables
from ...framework.wording import amount, costs, listing, points, points_of, preamble, table
from .savings import PEAK_WITHIN
from .scores import main_worlds, matches_table_1, published_name
from .tables import WANTED_POWER, published_model

_POOR_FIT = 0.03
_ARMS = [(mode, oracle) for mode in MODES for oracle in PAPER_ORACLES]


def report(tables: Tables, case: Case) -> str:
    parts = (_table_1, _completion, _savings, _k_sweep, _significance, _latency)
    return "\n\n".join(
        [preamble("The paper, in simulation", case), *(text for part in parts for text in part(tables, case))]
    )


def _budget(budget: float) -> str:
    return f"{budget:,.0f}" if math.isfinite(budget) else "no budget"


def _fit(rows: pd.DataFrame) -> str:
    residuals = rows["residual"].dropna().to_numpy()
    return (
        f"an RMS residual of {100 * np.sqrt(np.mean(residuals**2)):.2f} points and a mean of {points(residuals.mean())}"
    )


def _beside(row: Any) -> str:
    return points(row.ndcg, sign=False) + ("" if math.isnan(row.residual) else f" ({100 * row.residual:+.1f})")


def _table_1(tables: Tables, case: Case) -> list[str]:
    rows, main = rows_where(tables["results"], as_published=True).query("budget < inf"), main_worlds(case)
    if matches_table_1(case):
        worst = max(records(rows), key=lambda row: abs(row.residual))
        finding = (
            f"Against the {len(rows)} published cells, the simulation has {_fit(rows)}. The largest is "
            f"{points(worst.residual)}, for {worst.algorithm}, {worst.oracle}, at {_budget(worst.budget)} calls. Each "
            "cell is NDCG as published, with its residual: simulated less published."
        )
        if sorted(str(published_name(world)) for world in main) != list(published.TABLE_1_COLLECTIONS):
            finding += " Table 1 is the mean of DL19 and DL20, and this run is not, which adds to the residuals."
        if case.settings["judge"] == "like-flan-t5-xl":
            finding += " This judge was fitted to Table 1, so the agreement is a fit and not a prediction."
    elif case.unit != "calls":
        finding = "The paper's Table 1 is by budgets of calls, so none of its figures is set beside these, in tokens."
    else:
        finding = f"The published figures are for n = {published.N} and k = {published.K}, so none is set beside these."
    if len(main) > 1:
        finding += f" Here and below, results are the mean of {listing(main)}, which share the trials."
    lines = ([*key, *map(_beside, records(own))] for key, own in rows.groupby(["oracle", "algorithm"], sort=False))  # pyright: ignore
    return ["## Table 1", finding, table(["Oracle", "Ranker", *map(_budget, levels(rows, "budget"))], lines)]


def _completion(tables: Tables, case: Case) -> list[str]:
    found, findings = tables["completion"], []
    rows, names = rows_where(found, as_published=True), levels(found, "collection")
    for name in names:
        own = rows_where(rows, collection=name)
        best, residuals = max(records(own), key=lambda row: row.ndcg), own["residual"].dropna().to_numpy()
        fit = f" Against the published {published_model(case)}: {_fit(own)}." if residuals.size else ""
        if residuals.size and np.abs(residuals).mean() > _POOR_FIT:
            fit += " This judge does not describe that model here: calibrate one on this collection."
        findings.append(
            f"- {name}: the highest is {best.algorithm}, {best.oracle}, at {points_of(best, 'ndcg', sign=False)}; the "
            f"first stage scores {points(best.first_stage, sign=False)}.{fit}"
        )

    def line(own: pd.DataFrame) -> list[str]:
        first = records(own)[0]
        claimed = "" if math.isnan(first.published_calls) else f" (published: {first.published_calls:.0f})"
        calls, *others = costs(own[list(COSTS)].mean())
        return [first.oracle, first.algorithm, *map(_beside, records(own)), calls + claimed, *others]

    lines = (line(own) for _, own in rows.groupby(["oracle", "algorithm"], sort=False))
    return [
        "## Run to completion, as published",
        "\n".join(findings),
        table(["Oracle", "Ranker", *names, "Calls", "Tokens", "Rounds"], lines),
    ]


def _savings(tables: Tables, case: Case) -> list[str]:
    savings, peak, unit = tables["savings"], tables["peak"], case.unit
    in_tokens = ", in tokens," * (unit == "tokens")

    def times(row: Any) -> str:
        return f"{row.saving:.2f} [{row.saving_low:.2f}, {row.saving_high:.2f}]"

    def share(row: Any) -> str:
        ends = (row.saving, row.saving_low, row.saving_high)
        return "{:.0%} [{:.0%}, {:.0%}]".format(*ends) if np.isfinite(ends).all() else "undefined"

    findings = []
    for sort in ("quick", "bubble"):
        dear, same, _, fair = records(savings, sort=sort)
        findings.append(
            f"- Against `{sort}` the paper claims {dear.claimed:.1f} times fewer calls. As published{in_tokens} it is "
            f"{times(dear)} with the sort under `bidirectional`, and {times(same)} with the same oracle. With that and "
            f"the sound defaults, where sorts stop at k, it is {times(fair)}."
        )
    claim, fine = records(peak, as_published=True)
    findings.append(
        f"- It claims that `randomized` takes Mohajer to its peak in {claim.claimed:.0%} fewer calls. In steps of "
        f"{claim.step:,} {unit} it is {share(claim)}; in steps of {fine.step:,}, {share(fine)}: "
        f"{amount(fine.randomized)} against {amount(fine.bidirectional)}. The peak under `randomized` differs by "
        f"{points_of(fine, 'randomized_lead')} points. A peak is the budget from which NDCG stays within "
        f"{100 * PEAK_WITHIN:g} points of its final value."
    )
    header = ["Sort", "Mode", "Its oracle", f"Its {unit}", "Mohajer's", "Times fewer", "Mohajer's lead (points)"]
    lines = (
        [
            row.sort,
            MODES[row.as_published],
            row.sort_oracle,
            *(amount(getattr(row, f"{side}_{unit}")) for side in ("sort", "mohajer")),
            times(row),
            points_of(row, "mohajer_lead"),
        ]
        for row in records(savings)
    )
    return ["## The savings of Mohajer under `randomized`", "\n".join(findings), table(header, lines)]


def _k_sweep(tables: Tables, case: Case) -> list[str]:
    found = tables["k_sweep"]
    budget = min(found["budget"])
    rows, ks = rows_where(found, algorithm="mohajer", budget=budget), levels(found, "k")
    findings = []
    for mode, oracle in _ARMS:
        sure = [row for row in records(rows, as_published=mode, oracle=oracle) if row.p_holm < ALPHA]
        ahead, behind = (listing(row.k for row in sure if row.over_heap * sign > 0) for sign in (1, -1))
        findings.append(f"- {MODES[mode].capitalize()}, {oracle}: ahead at k = {ahead}; behind at k = {behind}.")
    lines = ([k, *(starred(row, "over_heap") for row in records(rows, k=k))] for k in ks)
    return [
        "## The sweep over k",
        f"`mohajer` less `heap` in NDCG@k, at {_budget(budget)} {case.unit}. A star holds after Holm's correction.",
        "\n".join(findings).replace("k = none", "no k"),
        table(["k", *(f"{MODES[mode]}, {oracle}" for mode, oracle in _ARMS)], lines),
    ]


def _significance(tables: Tables, case: Case) -> list[str]:
    found = tables["significance"]
    sure, lines = found.assign(sign=np.sign(found["difference"]) * (found["p_holm"] < ALPHA)), []
    for mode, oracle in _ARMS:
        rows: Any = rows_where(sure, as_published=mode, oracle=oracle, rival_oracle=oracle)
        # A side leads where one of its rankers beats every ranker of the other.
        active = rows.groupby(["budget", "algorithm"])["sign"].min().groupby("budget").max()
        sorts = rows.groupby(["budget", "rival"])["sign"].max().groupby("budget").min()
        leads = (active.index[active > 0], sorts.index[sorts < 0])
        lines.append([MODES[mode], oracle, *(", ".join(map(_budget, budgets)) or "never" for budgets in leads)])
    real = sure.query("sign != 0")
    finding = (
        f"Of {len(found)} paired comparisons, {len(real)} hold after Holm's correction. An experiment with one run on "
        f"each of {found['queries'].iloc[0]:,} queries would have {WANTED_POWER:.0%} power for "
        f"{(real['power'] >= WANTED_POWER).sum()} of those, even with no correction."
    )
    if len(known := real.dropna(subset="published")):
        agree = (np.sign(known["published"]) == known["sign"]).sum()
        finding += f" Of the {len(known)} that Table 1 also gives, {agree} have its sign."
    header = ["Mode", "Oracle", "An active ranker beats every sort at", "A sort beats every active ranker at"]
    return ["## Paired tests", finding, table(header, lines)]


def _latency(tables: Tables, case: Case) -> list[str]:
    found, size, seconds = tables["latency"], case.options["batch_size"], case.options["seconds_per_call"]
    ends = rows_where(found, as_published=True, oracle="randomized", budget=found["budget"].max())
    times = ends.filter(["algorithm", "calls_over_batch_size", "rounds", "batches", "seconds", "seconds_unbatched"])
    lines = ([algorithm, *(f"{value:,.1f}" for value in values)] for algorithm, *values in records(times))
    leaders = (
        [
            f"{row.limit_seconds:.3g}",
            row.algorithm,
            row.oracle,
            row.budget,
            points(row.ndcg, sign=False),
            row.runner_up,
            starred(row, "lead"),
        ]
        for row in records(tables["latency_leaders"])
    )
    own = records(ends, algorithm="mohajer")[0]
    return [
        "## Quality against latency",
        "Batches are made of calls, so this part's budgets are in calls. "
        * (case.unit != "calls")
        + f"A batch holds up to {size:,} calls of one round, and takes {seconds:g} s. The paper divides calls by the "
        f"batch size, which gives `mohajer` {own.calls_over_batch_size:.0f} steps. Its questions wait on earlier "
        f"answers, and it takes {own.batches:.0f}. As published, under `randomized`, with up to "
        f"{_budget(own.budget)} calls:",
        table(["Ranker", "Calls / batch size", "Rounds", "Batches", "Seconds", "Seconds, unbatched"], lines),
        "The best within a limit on mean latency, with the sound defaults:",
        table(["Seconds", "Ranker", "Oracle", "Budget", "NDCG", "Runner-up", "Lead (points)"], leaders),
    ]
