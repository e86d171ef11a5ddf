"""Running settings on several collections, and averaging them as the paper does: each collection counts the same."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ....sim.collection import Collection
from ....sim.report import COSTS
from ....sim.stats import Estimate, average, estimate
from ....sim.worlds import World
from ...framework import published
from ...framework.crossings import with_resamples
from ...framework.study import Case

Key = TypeVar("Key", bound=Hashable)

SORTS, ACTIVE = ("bubble", "heap", "quick"), ("mohajer", "mohajer-bubble", "pac")
METRICS = ("ndcg", *COSTS)


@dataclass(frozen=True)
class Grouped:
    """One metric's means, indexed [group, budget], on each world. Indexing picks budgets; differences are paired."""

    values: Sequence[np.ndarray]
    weights: Sequence[np.ndarray]

    def __getitem__(self, budgets: Any) -> "Grouped":
        return replace(self, values=[values[:, budgets] for values in self.values])

    def __sub__(self, other: "Grouped") -> "Grouped":
        return replace(self, values=[own - theirs for own, theirs in zip(self.values, other.values, strict=True)])

    def on(self, world: int) -> "Grouped":
        return Grouped([self.values[world]], [self.weights[world]])

    @property
    def estimate(self) -> Estimate:
        return average([estimate(*part) for part in zip(self.values, self.weights, strict=True)])

    def resampled(self, seed: int) -> np.ndarray:
        """The mean, then each resample's. Each world's groups are drawn apart."""
        parts = enumerate(zip(self.values, self.weights, strict=True))
        return np.mean([with_resamples(values, weights, seed + at) for at, (values, weights) in parts], axis=0)


Scores = dict[str, Grouped]  # by metric


def run_all(
    case: Case, worlds: Sequence[World], plans: Mapping[Key, Mapping[str, Any]], trials: int, each_trial: bool = False
) -> dict[Key, Scores]:
    """A plan holds the arguments of `case.setting`. The worlds share the trials. `each_trial` makes each a group."""
    share = max(trials // len(worlds), 2)
    settings = [case.setting(world=world, trials=share, **plan) for plan in plans.values() for world in worlds]
    curves = case.run([replace(one, trials=share, groups=share) for one in settings] if each_trial else settings)
    scores = {}
    for key in plans:
        own = [next(curves) for _ in worlds]
        weights = [curve.weights for curve in own]
        scores[key] = {metric: Grouped([curve.by_group(metric) for curve in own], weights) for metric in METRICS}
    next(curves, None)  # lets the engine finish
    return scores


def published_name(world: World) -> str | None:
    """Which of the paper's collections this is, if any."""
    if not isinstance(world, Collection):
        return None
    relevant = world.qrels["query_id"].isin(world.query_ids) & (world.qrels["relevance"] > 0)
    return published.COLLECTION_SIZES.get((world.query_count, int(relevant.to_numpy().sum())))


def main_worlds(case: Case) -> list[World]:
    """Those that the results average: DL19 and DL20 if both were given, as in Table 1, and otherwise all."""
    own = [world for world in case.worlds if published_name(world) in published.TABLE_1_COLLECTIONS]
    return own if len(set(map(published_name, own))) == len(own) == 2 else list(case.worlds)


def has_paper_sizes(case: Case) -> bool:
    return (case.n, case.k) == (published.N, published.K)


def matches_table_1(case: Case) -> bool:
    return has_paper_sizes(case) and case.unit == "calls"
