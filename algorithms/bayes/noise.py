"""How far the judge contradicts itself: the noise that best explains its replies so far."""

import math

from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ..duel import Duel
from .belief import Belief, evidence, forget
from .prompts import absorb_calls
from .relevance import NOISE, assume_noise

_LOG_SPREAD = 0.85
_STEP = 1.5
_RANGE = 0.05, 8.0


@kernel
def refit_noise(duel: Duel, belief: Belief, trial: Belief) -> None:
    """Step the noise up, or else down, for as long as that explains the replies better."""
    keep_apart()
    calls, start = belief.absorbed, belief.noise
    trial.chances, trial.centre = belief.chances, belief.centre
    trial.verdicts, trial.wild = belief.verdicts, belief.wild
    best, best_fit = start, fit(belief)
    for step in (_STEP, 1 / _STEP):
        while (best == start or (best > start) == (step > 1)) and _RANGE[0] <= best * step <= _RANGE[1]:
            replay(duel, trial, best * step, calls)
            if not fit(trial) > best_fit:
                break
            best, best_fit = trial.noise, fit(trial)
    if best != start:
        replay(duel, belief, best, calls)


@inline
def fit(belief: Belief) -> float:
    return evidence(belief) - (math.log(belief.noise / NOISE) / _LOG_SPREAD) ** 2 / 2


@kernel
def replay(duel: Duel, belief: Belief, noise: float, calls: int) -> None:
    assume_noise(belief, noise)
    forget(belief)
    absorb_calls(duel, belief, calls)
