"""One yes-or-no prompt for each candidate, in one round."""

import math

from ..native.kernels import kernel
from ..native.lists import count_up
from .duel import Duel


@kernel
def pointwise(duel: Duel) -> None:
    """Ordered by the scores. Those not yet rated follow, in first-stage order."""
    duel.scores()[:] = -math.inf
    for candidate, score in enumerate(duel.rate(count_up(duel.ints(duel.n), 0))):
        duel.score(candidate, score)
