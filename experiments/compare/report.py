"""A comparison in words, from its tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...outputs.markdown import ARROWS, LETTERS, RAISED, Table, bold, escaped
from ...sim.pairs import last_budget, leading_pairs
from ...sim.report import COSTS, budget_grid
from ...sim.stats import ALPHA, ROUNDING
from ...support.tidy import levels, records
from ..framework.study import Tables
from ..framework.wording import amount, listing, points

_TEST = f"two-sided paired t-test, with Holm's correction, p below {ALPHA:.2f}"


def report(tables: Tables, settings: Mapping[str, Any], notes: Sequence[str]) -> str:
    results, differences = tables["results"], tables["differences"]
    rows, pairs = records(last_budget(results)), last_budget(differences)
    measure, count = f"NDCG@{settings['cutoff']}", settings["queries"]
    over = f"{count:,} {'query' if count == 1 else 'queries'}" if count else f"{settings['trials']:,} trials"
    within = f" within {rows[0].budget:,.0f} {rows[0].unit}" if math.isfinite(rows[0].budget) else ""
    within = within or " with no budget" * (len(results) > len(rows))
    marks = _Marks(results, differences)
    is_unequal = np.isfinite(results["budget"]).any() and results["algorithm"].isna().to_numpy().any()
    caveats = _missing(rows, count) + ["Budgets apply to the algorithms, and not to finished runs."] * bool(is_unequal)
    parts = [
        f"# Comparison on {over}",
        " ".join([_finding(rows, pairs, measure + within), *caveats]),
        _systems(rows, marks, measure, within),
    ]
    if len(results) > len(rows):
        parts += ["## By budget", _by_budget(results, marks, f"{measure} in points by budget of {rows[0].unit}.")]
    parts += ["## Paired differences", _pairs(results, differences, measure, within)]
    if "target" in tables:
        target = tables["target"]
        title = f"## The cost of an {measure} of {points(target['target'].iloc[0], sign=False)}"
        parts += [title, _target(target, bool(count), rows[0].budget)]
    if lines := [*_setup(settings, results), *map(escaped, notes)]:
        parts += ["## What was compared", " ".join(lines)]
    return "\n\n".join(map(str, parts))


class _Marks:
    """Letters name the systems that one beats, as in ranx. Too many for that get arrows against the first."""

    def __init__(self, results: pd.DataFrame, differences: pd.DataFrame) -> None:
        self.names = levels(results, "system")
        self.lettered = len(self.names) <= len(LETTERS)
        self._highest: Any = results.groupby("budget")["ndcg"].max()
        self._beats = {
            (row.budget, *((row.system, row.other) if row.difference > 0 else (row.other, row.system)))
            for row in records(differences, significant=True)
        }
        how = (
            "A raised letter names a system that it beats"
            if self.lettered
            else "↑ and ↓ mark a difference from the first"
        )
        self.legend = f"Bold is the highest mean, whether or not its lead is significant. {how} ({_TEST})."
        self.header = ["#"] * self.lettered + ["System"]

    def label(self, row: Any) -> list[str]:
        return [*([LETTERS[self.names.index(row.system)]] if self.lettered else []), escaped(row.system)]

    def ndcg(self, row: Any) -> str:
        figure = bold(points(row.ndcg, sign=False), row.ndcg >= self._highest[row.budget] - ROUNDING)
        beaten = [(row.budget, row.system, other) in self._beats for other in self.names]
        if self.lettered:
            return figure + "".join(mark for mark, beats in zip(RAISED, beaten, strict=False) if beats)
        return figure + ARROWS[beaten[0] - ((row.budget, self.names[0], row.system) in self._beats)]


def _finding(rows: list[Any], pairs: pd.DataFrame, measure: str) -> str:
    best, second, *others = sorted(rows, key=lambda row: -round(row.ndcg / ROUNDING))
    own = [row for row in records(pairs) if best.system in (row.system, row.other)]
    against = {row.other if row.system == best.system else row.system: row for row in own}
    name, rival, pair = escaped(best.system), escaped(second.system), against[second.system]
    score, sign = points(best.ndcg, sign=False), 1 if pair.system == best.system else -1
    if math.isnan(best.ndcg_low):
        return f"**One query or trial allows no interval and no test.** The highest {measure} is {score}, from {name}."
    lead = f"{points(abs(pair.difference), *sorted([sign * pair.difference_low, sign * pair.difference_high]))} points"
    evidence = f"{lead} (corrected p {_p(pair.p_holm, '= ')})"
    beaten = [escaped(row.system) for row in [second, *others] if against[row.system].significant]
    level = [escaped(row.system) for row in [second, *others] if not against[row.system].significant]
    if not level:
        whom = "every other system" if others else rival
        detail = f"It scores {score}, and leads {rival} by {evidence}."
        return f"**{name} is significantly better than {whom} in {measure}.** {detail}"
    if pair.difference_low == pair.difference_high == 0:
        detail = f"It and {rival} both score {score}, and do not differ anywhere."
    else:
        detail = f"It has the highest mean, {score}. Its difference from {rival} is {evidence}."
    wins = f" It is significantly better than {listing(beaten)}." * bool(beaten)
    return f"**{name} cannot be told apart from {listing(level)} in {measure}.** {detail}{wins}"


def _missing(rows: list[Any], count: int) -> list[str]:
    lacking = [f"{escaped(row.system)} lacks {row.missing:,}" for row in rows if row.missing]
    text = (
        f"**Of the {count:,} queries, {listing(lacking)}.** A missing query scores 0. To compare on the queries that "
        'all have, pass `--missing skip`, or in Python `missing="skip"`.'
    )
    return [text] * bool(lacking)


def _systems(rows: list[Any], marks: _Marks, measure: str, within: str) -> Table:
    columns = {
        measure: [marks.ndcg(row) for row in rows],
        "95% interval": [_ends(row.ndcg_low, row.ndcg_high) for row in rows],
        **_costs(rows),
        "Unjudged": ["" if math.isnan(row.unjudged) else f"{row.unjudged:.1%}" for row in rows],
        "Missing": [f"{row.missing:,}" if any(each.missing for each in rows) else "" for row in rows],
    }
    if hasattr(rows[0], "ndcg_least"):
        columns["Range over judges"] = [_ends(row.ndcg_least, row.ndcg_most) for row in rows]
    meanings = {
        "Calls": "Costs are means for one query.",
        "Unjudged": f"Unjudged is the share of the top {measure.partition('@')[2]} that is not in the qrels.",
        "Missing": "Missing queries score 0.",
    }
    said = [text for name, text in meanings.items() if any(columns[name])]
    caption = " ".join([f"{measure}{within}, in points (times 100).", marks.legend, *said])
    return _table(caption, marks.header, list(map(marks.label, rows)), columns)


def _by_budget(results: pd.DataFrame, marks: _Marks, caption: str) -> Table:
    cells = [[*marks.label(row), row.budget, marks.ndcg(row)] for row in records(results)]
    return budget_grid(f"{caption} {marks.legend}", pd.DataFrame(cells, columns=[*marks.header, "budget", "cell"]))


def _pairs(results: pd.DataFrame, differences: pd.DataFrame, measure: str, within: str) -> Table:
    rows, total = records(leading_pairs(results, differences)), len(last_budget(differences))
    columns = {
        "Difference": [points(row.difference) + " *" * row.significant for row in rows],
        "95% interval": [_ends(row.difference_low, row.difference_high, "+") for row in rows],
        "p": [_p(row.p_value) for row in rows],
        "Corrected p": [_p(row.p_holm) for row in rows],
        "Up/level/down": [f"{row.wins}/{row.ties}/{row.losses}" if hasattr(row, "wins") else "" for row in rows],
    }
    caption = (
        f"The system's {measure} less the other's{within}, in points. A star marks a significant difference ({_TEST}). "
        f"The correction is for all pairs{' at all budgets' * (len(differences) > total)}, and the intervals are not "
        "corrected."
        + " Up/level/down counts queries." * hasattr(rows[0], "wins")
        + f" Of {total:,} pairs, these hold the first system or the highest." * (len(rows) < total)
    )
    return _table(caption, ["System", "Other"], [[escaped(row.system), escaped(row.other)] for row in rows], columns)


def _target(table: pd.DataFrame, by_query: bool, largest: float) -> Table:
    def budget(row: Any) -> str:
        if math.isnan(row.budget_low):
            return "not reached" if not row.reached else "reached" if math.isnan(row.budget) else f"{row.budget:,.0f}"
        return amount(row.budget, row.budget_low, row.budget_high)

    rows, has_budgets = records(table), bool(table["budget"].notna().to_numpy().any())
    caption = (
        "The smallest budget from which the mean stays at the target or above, with its 95% interval, and the mean "
        "cost of a query within that budget."
    ) + " The interval is for the gain over the first stage that the target needs." * by_query
    caption += f" No budget above {largest:,.0f} was tried." * math.isfinite(largest)
    columns = {f"Budget in {rows[0].unit}" if has_budgets else "Target": list(map(budget, rows)), **_costs(rows)}
    caption = caption if has_budgets else "Whether each run's mean reaches the target."
    return _table(caption, ["System"], [[escaped(row.system)] for row in rows], columns)


def _setup(settings: Mapping[str, Any], results: pd.DataFrame) -> list[str]:
    if "judge" not in settings:
        return []
    rows = records(last_budget(results).dropna(subset="oracle"))
    oracles = "; ".join(
        f"{oracle} for {listing(escaped(row.system) for row in rows if row.oracle == oracle)}"
        for oracle in dict.fromkeys(row.oracle for row in rows)
    )
    lines = [
        f"Judge: {escaped(settings['judge'])}. Lists: {escaped(settings['world'])}, n = {settings['n']:,}, "
        f"k = {settings['k']:,}. {settings['trials']:,} trials, seed {settings['seed']}"
        f"{', as published' * bool(settings['as_published'])}. Oracles: {oracles}.",
        "Intervals and tests are over queries, each averaged over its trials."
        if settings["queries"]
        else "Intervals and tests are over trials, so they hold the simulation's error, and not that of its model.",
    ]
    if "ndcg_least" in results:
        lines.append(
            "How well the judge does is not known. Intervals span the worst and the best that the evidence allows, "
            "and a difference counts as significant only if it holds for both."
        )
    return lines + [settings["assumes"]] * bool(settings.get("assumes"))


def _costs(rows: list[Any]) -> dict[str, list[str]]:
    values = {cost: np.array([getattr(row, cost) for row in rows], float) for cost in COSTS}
    return {
        cost.capitalize(): ["" if math.isnan(each) else f"{each:,.{int(cost != 'tokens')}f}" for each in own]
        for cost, own in values.items()
    }


def _table(caption: str, header: list[str], labels: list[list[str]], columns: Mapping[str, list[str]]) -> Table:
    """Without the columns that are empty."""
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    rows = [[*label, *cells] for label, *cells in zip(labels, *filled.values(), strict=True)]
    return Table(caption, [*header, *filled], rows)


def _ends(low: float, high: float, sign: str = "") -> str:
    return "" if math.isnan(low) else f"[{100 * low:{sign}z.2f}, {100 * high:{sign}z.2f}]"


def _p(value: float, equals: str = "") -> str:
    """With as many digits as show on which side of the level it lies."""
    if math.isnan(value) or value < 0.001:
        return "" if math.isnan(value) else "< 0.001"
    digits = next((digits for digits in range(3, 9) if (round(value, digits) < ALPHA) == (value < ALPHA)), 9)
    return f"{equals}{value:.{digits}f}"
