"""From beliefs about relevance to each candidate's chance of being in the top k."""

from dataclasses import dataclass

import numpy as np

FIRST_STAGE_TREND = 0.4  # of relevance with the rank prior, in standard deviations about that trend
_DRAWS = 4_000
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Posterior:
    """Independent normal beliefs about the reranked candidates, which are the first of `total`."""

    mean: np.ndarray
    spread: np.ndarray
    total: int
    first_stage: np.ndarray  # the part of the mean that comes from it

    def top_k_probability(self, k: int) -> np.ndarray:
        """By seeded sampling, so within about 0.008. Those below `depth` keep their place, and get 0 or 1."""
        n = len(self.mean)
        chances = (np.arange(self.total) < k).astype(float)
        if k < n:
            rng, step, counts = np.random.default_rng(0), max(1, _CELLS_AT_ONCE // n), np.zeros(n)
            for start in range(0, _DRAWS, step):
                drawn = self.mean + self.spread * rng.standard_normal((min(step, _DRAWS - start), n))
                counts += np.bincount(np.argpartition(-drawn, k)[:, :k].ravel(), minlength=n)
            chances[:n] = counts / _DRAWS
        return chances
