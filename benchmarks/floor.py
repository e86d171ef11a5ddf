"""The least that a trial of Mohajer's ranker could cost, for any simulator: the measure of ours.

At n = 100 and k = 10 the ranker makes about 232 calls. So the floor draws 100 strengths, and plays 232 matches in
which the winner stays on, each with a coin for the order, a cycle term and a position bias. It keeps no ranking.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
from numba import njit

from .timing import best_times

CANDIDATES, MATCHES = 100, 232
_TRIALS = 200_000
_STEPS = 1 << 12
_QUANTILES = np.array([NormalDist().inv_cdf((step + 0.5) / _STEPS) for step in range(_STEPS)], np.float32)
_CYCLES, _BIAS, _BIAS_SPREAD = np.array([0.3, 0.4, 0.2], np.float32)


@njit(inline="always")
def _split_mix(seed: Any, index: int) -> Any:
    word = seed + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(word ^ word >> np.uint64(31))


@njit
def _play(trials: int) -> int:
    strengths, champions = np.empty(CANDIDATES, np.float32), 0
    for trial in range(trials):
        seed, champion = np.uint64(_split_mix(np.uint64(0), trial)), 0
        for candidate in range(CANDIDATES):
            strengths[candidate] = _QUANTILES[_split_mix(seed, -1 - candidate) & _STEPS - 1]
        for match in range(MATCHES):
            challenger = 29 * match + 3 & 63
            pair = _split_mix(seed, (min(challenger, champion) + 1 << 10) + max(challenger, champion))
            cycle = _CYCLES * _QUANTILES[pair & _STEPS - 1]
            bias = _BIAS + _BIAS_SPREAD * _QUANTILES[pair >> 12 & _STEPS - 1]
            lead = strengths[challenger] - strengths[champion] + (cycle if challenger < champion else -cycle)
            if lead + (bias if _split_mix(seed, match) & 1 else -bias) > 0:
                champion = challenger
        champions += champion
    return champions


def floor_seconds() -> float:
    """For one trial, on one core."""
    _play(1)
    return best_times(lambda: _play(_TRIALS), repeats=5)[0] / _TRIALS
