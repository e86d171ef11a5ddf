"""The findings of `study frontier` in words, from its tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ....outputs.markdown import ARROWS, bold, escaped
from ....sim.answers import Scores
from ....sim.stats import ALPHA, ROUNDING
from ....support.tidy import levels, records, rows_where
from ...framework.study import Case, Tables
from ...framework.wording import listing, points, study_report, table, what_was_run
from .families import BASELINE, FIRST_STAGE, PAIRS, SINGLES, families


def report(tables: Tables, case: Case) -> str:
    results = rows_where(tables["results"], shown=True)
    baseline, most = results["baseline"].iloc[0], rows_where(tables["results"], cost="tokens")["limit"].max()
    groups = "queries" if case.world.query_count else "trials"
    note = (
        f"A cell is NDCG@{case.k} in points within that limit, then its paired difference from {escaped(baseline)}, "
        f"± the 95% interval. ↑ and ↓ mark a significant difference (Holm's correction, p below {ALPHA:.2f}). Bold is "
        f"the highest mean, whether or not its lead is significant. A limit on rounds allows {most:,} tokens."
    )
    details = [
        f"No family is scored on the {groups} that chose its setting: each half of the {groups} chooses for the other, "
        f"at each limit. {flattery(tables)}",
        *_harms(results),
    ]
    if absent := [f"`{it.name}`" for it in families(case) if it.name not in set(results["family"])]:
        details.append(f"Left out, since this judge cannot answer their prompts on these lists: {listing(absent)}.")
    if isinstance(case.judge, Scores):
        details.append("Pairs and sets are answered from each passage's one score, so they are partly simulated.")
    question = "Why ask about pairs at all?"
    return study_report(question, finding(tables), main_table(tables), note, details, what_was_run(case), tables)


def finding(tables: Tables) -> str:
    kinds = rows_where(tables["kinds"], shown=True)
    has_singles, pairs = kinds["baseline"].iloc[0] == BASELINE, records(kinds, kind=PAIRS)
    rival = SINGLES if has_singles else "the first stage"
    if ahead := [row for row in pairs if _sign(row) > 0]:
        verdict = f"Pairs alone beat {rival} within {_limits(ahead)}."
    else:
        verdict = f"Pairs alone are not shown to beat {rival} within {_limits(pairs, 'or')}."
    standings = "; ".join(_standing(kind, records(kinds, kind=kind)) for kind in levels(kinds, "kind"))
    if has_singles:
        return f"{bold(verdict)} Against yes-or-no answers fused with the first stage's order, {standings}."
    return f"{bold(verdict)} This judge answers no yes-or-no prompts. Against the first stage, {standings}."


def flattery(tables: Tables) -> str:
    results = rows_where(tables["results"], shown=True)
    gaps = 100 * (results["ndcg_tuned"] - results["ndcg"])
    return f"Hindsight would add {gaps.mean():z.1f} points to a cell on average, and {gaps.max():z.1f} at most."


def main_table(tables: Tables) -> str:
    results = rows_where(tables["results"], shown=True)
    results = results.assign(best=results.groupby(["cost", "limit"])["ndcg"].transform("max"))
    rows = [[escaped(name), *map(_cell, records(results, family=name))] for name in levels(results, "family")]
    return table(["Family", *(_limits([row]) for row in records(results, family=FIRST_STAGE))], rows)


def _cell(row: Any) -> str:
    mean = bold(points(row.ndcg, sign=False, digits=1), row.ndcg >= row.best - ROUNDING)
    gap = f" ({points(row.difference, digits=1)} ± {100 * (row.difference_high - row.difference):.1f})"
    return mean + (gap + ARROWS[_sign(row)]) * (row.family != row.baseline)


def _sign(row: Any) -> int:
    return int(np.sign(row.difference)) * bool(row.p_holm < ALPHA)


def _standing(kind: str, rows: Sequence[Any]) -> str:
    parts = [
        f"{word} within {_limits(own)}, by {'up to ' * (len(own) > 1)}"
        f"{100 * max(abs(row.difference) for row in own):.1f} points"
        for sign, word in ((1, "ahead"), (-1, "behind"))
        if (own := [row for row in rows if _sign(row) == sign])
    ]
    gaps = [row.difference for row in rows]
    spread = " to ".join(dict.fromkeys(points(gap, digits=1) for gap in (min(gaps), max(gaps))))
    if parts:
        return f"{kind} are significantly {', and '.join(parts)}"
    return f"{kind} are not shown to differ ({spread} points)"


def _limits(rows: Sequence[Any], last: str = "and") -> str:
    """`3,000 and 6,000 tokens, and 8 rounds`."""
    by_cost = {cost: [row.limit for row in rows if row.cost == cost] for cost in ("tokens", "rounds")}
    named = (
        f"{listing(f'{it:,}' for it in own)} {cost[:-1] if own == [1] else cost}"
        for cost, own in by_cost.items()
        if own
    )
    return ", and ".join(named).replace(" and ", f" {last} ")


def _harms(results: pd.DataFrame) -> list[str]:
    harmful = [escaped(name) for name in levels(results.loc[results["gain_high"] < 0], "family")]
    return [f"Below the first stage in some column, by its own 95% interval: {listing(harmful)}."] * bool(harmful)
