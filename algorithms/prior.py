"""What the first stage says of each candidate, for the algorithms that weigh it."""

import math

from ..native.buffers import Floats
from ..native.kernels import kernel
from .duel import Duel

_HEAD = 100


@kernel
def first_stage_prior(duel: Duel, score_weight: float) -> Floats:
    """Falling with rank. Scores that fall too are put on the ranks' scale, over the first 100, and mixed in."""
    prior, scores = duel.floats(duel.n), duel.first_stage_scores
    for i in range(duel.n):
        prior[i] = duel.rank_prior[i]
    head = min(duel.n, _HEAD)
    if not len(scores) or not score_weight or not 0 < scores[0] - scores[head - 1] < 1e100:
        return prior
    for i in range(1, duel.n):
        if scores[i] > scores[i - 1]:
            return prior
    rank_mean, rank_spread = moments(prior, head)
    score_mean, score_spread = moments(scores, head)
    for i in range(duel.n if score_spread > 0 else 0):
        from_score = max(rank_mean + (scores[i] - score_mean) * rank_spread / score_spread, 2 * duel.rank_prior[i] - 6)
        prior[i] += score_weight * (from_score - prior[i])
    return prior


@kernel
def moments(values: Floats, count: int) -> tuple[float, float]:
    centre = squares = 0.0
    for i in range(count):
        centre += values[i] / count
    for i in range(count):
        squares += (values[i] - centre) ** 2
    return centre, math.sqrt(squares / count)
