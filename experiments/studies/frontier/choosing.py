"""Scoring a family's best setting on other groups than those that chose it."""

import numpy as np

_SPLITS = 100


def held_out(values: np.ndarray, criteria: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
    """From [group, setting, limit] to [group, limit]: each group's values, with the settings whose criteria
    were highest in other groups.

    The groups are halved at random many times, and each half chooses for the other. Leaving out one group at a time
    would give each the worse of two settings that are level overall.
    """
    count, settings, _ = values.shape
    first = np.random.default_rng(seed).permuted(np.tile(np.arange(count) % 2, (_SPLITS, 1)), axis=1)
    halves = np.concatenate([first, 1 - first]).astype(float)
    chosen = np.tensordot(halves * weights, criteria, axes=1).round(9).argmax(axis=1)  # [half, limit]
    shares = np.tensordot((1 - halves).T / _SPLITS, chosen[:, None] == np.arange(settings)[:, None], axes=1)
    return (shares * values).sum(axis=1)
