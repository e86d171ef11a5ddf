"""The user's judge made more or less noisy, and the user's first stage made better or worse."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ...api.plans import resolve_algorithm
from ...oracles.judges.judge import Judge
from ...oracles.judges.presets import SyntheticJudge
from ...oracles.judges.uniform import UniformJudge
from ...sim.answers import Answers
from ...sim.collection import Collection
from ...sim.unlabelled import Unlabelled
from ...sim.worlds import WORLDS, World
from .study import Case, Several

NOISES = Several((0.5, 1.0, 2.0), 0.01, 100)
QUALITIES = Several((0.5, 1.0, 2.0), 0, 100)

_ERRORS = ("lexical", "misread", "bias", "query_bias", "item_bias", "cycles", "order_noise", "temperature", "drift")


def noisier(judge: Judge, noises: Iterable[float]) -> dict[float, Judge]:
    """At noise 2, relevance counts half as much against all else in a margin. Noise 1 is always there.

    A recorded judge, or one that makes no errors, has no other level.
    """
    levels = sorted({1.0, *noises})
    if isinstance(judge, SyntheticJudge) and any(getattr(judge, name) for name in _ERRORS):
        return {noise: replace(judge, signal=judge.signal / noise) for noise in levels}
    if isinstance(judge, UniformJudge) and 0 < judge.p < 1:
        log_odds = np.log(judge.p / (1 - judge.p))
        scaled = {noise: replace(judge, p=float(0.5 + np.tanh(log_odds / noise / 2) / 2)) for noise in levels}
        return {**scaled, 1.0: judge}
    return {1.0: judge}


def first_stages(world: Any, qualities: Iterable[float]) -> dict[float, World]:
    """The world with its `quality` multiplied, as far as its range allows. A collection has only its own."""
    for kind, option in WORLDS.values():
        if isinstance(world, kind) and world.quality:
            levels = sorted({1.0, *(min(quality, option.high / world.quality) for quality in qualities)})
            return {quality: replace(world, quality=min(quality * world.quality, option.high)) for quality in levels}
    return {1.0: world}


def longest_list(case: Case) -> float:
    """The largest n that means anything, and that the judge has answers for."""
    longest = int(np.diff(case.world.starts).max()) if isinstance(case.world, Collection | Unlabelled) else np.inf
    if not isinstance(case.judge, Answers):
        return longest
    return min(longest, *(case.judge.depth(case.world, it) for it in [None, *map(resolve_algorithm, case.algorithms)]))
