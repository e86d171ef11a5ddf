"""From each system's scores to the tidy tables of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ...sim.report import COSTS
from ...sim.spanning import spanned
from ...sim.stats import ALPHA, ROUNDING, Estimate, difference_p_value, estimate, holm
from ..framework.rows import with_ends
from ..framework.study import Tables


@dataclass(frozen=True)
class Scored:
    """A run has one column of scores, which stands at every budget."""

    name: str
    ndcg: np.ndarray  # [group, budget]; on a collection the groups are its queries
    means: Mapping[str, Any]  # the costs, the unjudged share and the count of missing queries; by budget, or one
    labels: Mapping[str, Any] = field(default_factory=dict)  # of an algorithm
    weights: np.ndarray | None = None  # of the groups
    extremes: tuple[np.ndarray, ...] = ()  # `ndcg` with the other judges that a fit or the range allows
    reached: Mapping[str, float] | None = None  # where an algorithm reaches the target


def analyse(
    systems: Sequence[Scored], queries: Sequence[str], budgets: Sequence[float], unit: str, target: float | None
) -> Tables:
    weights, at = systems[0].weights, {"budget": np.array(budgets, float), "unit": unit}
    shape = (len(systems[0].ndcg), len(budgets))
    judges = 1 + len(systems[0].extremes)
    scores = [
        np.broadcast_to(np.array([each.ndcg, *each.extremes]), (judges, *shape)) for each in systems
    ]  # [judge, group, budget]
    results = []
    for each, own in zip(systems, scores, strict=True):
        row = {"system": each.name, "algorithm": None, "oracle": None, **each.labels, **at}
        row |= _interval("ndcg", [estimate(scores, weights) for scores in own])
        if judges > 1:
            means = np.average(own, axis=1, weights=weights)
            row |= {"ndcg_least": means.min(axis=0), "ndcg_most": means.max(axis=0)}
        results.append(pd.DataFrame(row | dict(each.means)))
    tables = {"results": pd.concat(results, ignore_index=True)}
    tables["differences"] = _differences([each.name for each in systems], scores, weights, at, bool(queries))
    if target is not None:
        rows = [{"system": each.name, "target": target, "unit": unit, **_reached(each, target)} for each in systems]
        tables["target"] = pd.DataFrame(rows)
    if queries:
        names = [[each.name for each in systems], queries, at["budget"]]
        index = pd.MultiIndex.from_product(names, names=["system", "query_id", "budget"])
        tables["per_query"] = pd.DataFrame({"ndcg": np.ravel([own[0] for own in scores])}, index).reset_index()
    return tables


def _differences(
    names: Sequence[str], scores: Sequence[np.ndarray], weights: Any, at: Mapping[str, Any], by_query: bool
) -> pd.DataFrame:
    """Every later system less every earlier one. All the tests are one family for Holm's correction."""
    parts, tests, count = [], [], 0
    for other, own in combinations(range(len(names)), 2):
        gaps = scores[own] - scores[other]
        gaps[np.abs(gaps) < ROUNDING] = 0
        found = [estimate(each, weights) for each in gaps]
        # A difference must hold, and in one direction, for every judge that a fit allows.
        agree = np.ptp([np.sign(each.mean) for each in found], axis=0) == 0
        p_value = np.where(agree, np.max([difference_p_value(each) for each in found], axis=0), 1.0)
        row = {"system": names[own], "other": names[other], **at, **_interval("difference", found)}
        counts = {"wins": gaps[0] > 0, "ties": gaps[0] == 0, "losses": gaps[0] < 0} if by_query else {}
        parts.append(
            pd.DataFrame(row | {name: each.sum(axis=0) for name, each in counts.items()} | {"p_value": p_value})
        )
        # A budget that changes neither system adds no test.
        is_new = np.append(True, np.diff(gaps, axis=2).any(axis=(0, 1)))
        tests.append(count + is_new.cumsum() - 1)
        count += is_new.sum()
    table = pd.concat(parts, ignore_index=True)
    _, firsts, test = np.unique(np.concatenate(tests), return_index=True, return_inverse=True)
    p_holm = holm(table["p_value"].to_numpy()[firsts])[test]
    return table.assign(p_holm=p_holm, significant=p_holm < ALPHA)


def _interval(name: str, found: Sequence[Estimate]) -> dict[str, Any]:
    """Of the first, stretched to the furthest of any others."""
    first, offsets = found[0], np.array([each.mean - found[0].mean for each in found])
    return with_ends(name, first.mean, *spanned(first.mean, first.low, first.high, offsets))


def _reached(system: Scored, target: float) -> dict[str, Any]:
    """A run has no budget to vary: it reaches the target at its own cost, or not at all."""
    if system.reached is not None:
        return {"reached": bool(np.isfinite(system.reached["budget"])), **system.reached}
    reached = bool(system.ndcg.mean() >= target - ROUNDING)
    costs = {cost: system.means[cost] if reached else np.nan for cost in COSTS}
    return {"reached": reached, **with_ends("budget", np.nan, np.nan, np.nan), **costs}
