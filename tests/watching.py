"""A noisy judge, and a run that shows what it was asked."""

import numpy as np

import duelrank


def noisy_matrix(n, seed):
    """Biased, intransitive, and rounded so that it ties."""
    rng = np.random.default_rng(seed)
    strength = rng.normal(size=n)
    return (np.subtract.outer(strength, strength) + rng.normal(rng.normal(), rng.uniform(0, 2), (n, n))).round(1)


def watched(matrix, frozen=True, **options):
    """A ranking, and its batches of prompts. Other prompts than pairs are scored by the rows' sums."""
    batches = []

    def judge(prompts):
        batches.append(prompts)
        return [matrix[each] if len(each) == 2 else matrix[list(each)].sum(axis=1).squeeze() for each in prompts]

    return duelrank.rank(duelrank.Batched(judge, any_size=True), len(matrix), frozen=frozen, **options), batches
