"""Laws for a threshold in n and k: the paper's, the first phase's cost, and one fitted to half of the grid."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from .scan import THRESHOLDS, calls_per_question

TOLERANCE = 0.1
ABOUT = 1.5  # a law that is right to within this factor still holds
KEYS = ["mode", "algorithm", "oracle", "threshold"]

_TERMS = {
    "n": lambda n, k: n,
    "k": lambda n, k: k,
    "n/k": lambda n, k: n / k,
    "n k": lambda n, k: n * k,
    "k^2": lambda n, k: k * k,
    "": lambda n, k: np.ones_like(n),
}
_MOST_TERMS = 3
_TRIES = 600
_FAR = 1.5  # a point off by this factor is an outlier
_WORTH_A_TERM = 0.9  # one more term must cut the error to this share
_LAW_COLUMNS = ["law", "formula", "fitted_points", "held_out_points", "median_error", "worst_error", "within_tolerance"]


def simple_laws(n: Any, k: Any, oracle: str, pair_cost: int = 1) -> dict[str, Any]:
    """Budgets by the paper's law, by the first phase's cost, and by what simulations gave for half of the gain."""
    cost = pair_cost * calls_per_question(oracle)
    return {"k x k": cost * k * k, "n - k": cost * np.maximum(n - k, 0), "n + k": cost * (n + k)}


def ruled_out(row: Any, pair_cost: int = 1) -> list[str]:
    """The simple laws that are not even about right for any budget in a threshold's interval."""
    laws = simple_laws(row.n, row.k, row.oracle, pair_cost)
    return [law for law, budget in laws.items() if ABOUT * budget < row.low or budget > ABOUT * row.high]


def fit_laws(results: pd.DataFrame, pair_cost: int = 1) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each law with its relative errors on the held-out points, and its prediction for each point.

    The grid is coloured like a chessboard. The black points choose the terms and fit them; the white ones judge.
    """
    grid = results.loc[(results["noise"] == 1) & (results["quality"] == 1) & results["threshold"].isin(THRESHOLDS[:3])]
    grid = grid.assign(held_out=(grid["n"].rank(method="dense") + grid["k"].rank(method="dense")) % 2 == 1)
    laws, predictions = [], []
    # Against a threshold of 0, no error is relative.
    for keys, rows in grid.query("0 < budget < inf").groupby(KEYS, sort=False):
        n, k, budget = (rows[name].to_numpy(float) for name in ("n", "k", "budget"))
        held_out = rows["held_out"].to_numpy(bool)
        if (~held_out).sum() < 3 or not held_out.any():
            continue
        oracle = rows["oracle"].iloc[0]
        cost, simple = pair_cost * calls_per_question(oracle), simple_laws(n, k, oracle, pair_cost)
        times = "" if cost == 1 else f"{cost} "
        terms, weights = fit_law(n[~held_out], k[~held_out], budget[~held_out])
        rivals = {
            "k x k": (f"{times}k^2", simple["k x k"]),
            "n - k": (f"{times}(n - k)" if times else "n - k", simple["n - k"]),
            "fitted": (_formula(terms, weights), _columns(terms, n, k) @ weights),
        }
        for law, (formula, predicted) in rivals.items():
            errors = np.abs(predicted / budget - 1)[held_out]
            summary = (np.median(errors), errors.max(), (errors <= TOLERANCE).sum())
            laws.append((*keys, law, formula, (~held_out).sum(), len(errors), *summary))  # pyright: ignore
            predictions.append(rows[[*KEYS, "n", "k", "held_out", "budget"]].assign(law=law, predicted=predicted))
    nothing = pd.DataFrame(columns=[*KEYS, "n", "k", "held_out", "budget", "law", "predicted"])
    return pd.DataFrame(laws, columns=[*KEYS, *_LAW_COLUMNS]), pd.concat(predictions or [nothing], ignore_index=True)


def fit_law(n: np.ndarray, k: np.ndarray, budget: np.ndarray) -> tuple[Sequence[str], np.ndarray]:
    """The few terms that best predict each point from the others, and their weights."""
    sizes = range(1, min(_MOST_TERMS, len(n) - 2) + 1)
    fits = {terms: _fit(_columns(terms, n, k), budget) for size in sizes for terms in combinations(_TERMS, size)}
    terms = min(fits, key=lambda terms: (fits[terms][1] + 1e-6) / _WORTH_A_TERM ** len(terms))
    return terms, np.array([float(f"{weight:.3g}") for weight in fits[terms][0]])  # judge the law as it is printed


def _fit(columns: np.ndarray, budget: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights, and their leave-one-out error: least squares in relative error, over the points near a rough law.

    A threshold can jump a hundredfold at one point, which plain least squares would chase. The rough law is the best
    of those that pass exactly through some of the points.
    """
    relative = columns / budget[:, None]
    count, size = relative.shape
    through = np.random.default_rng(0).random((_TRIES, count)).argsort(axis=1)[:, :size]
    through = np.unique(np.sort(through), axis=0)
    errors = _capped_error(np.linalg.pinv(relative[through]).sum(axis=2) @ relative.T)

    def weights(used: np.ndarray) -> np.ndarray:
        rough = np.where(used[through].all(axis=1), errors[:, used].sum(axis=1), np.inf).argmin()
        near = relative[used & (errors[rough] < np.log(_FAR))]
        return np.linalg.lstsq(near, np.ones(len(near)))[0]

    left_out = np.array([row @ weights(used) for row, used in zip(relative, ~np.eye(count, dtype=bool), strict=True)])
    return weights(np.ones(count, bool)), np.sqrt(np.mean(_capped_error(left_out) ** 2))


def _capped_error(ratios: np.ndarray) -> np.ndarray:
    return np.minimum(np.abs(np.log(np.maximum(ratios, 1e-9))), np.log(_FAR))


def _columns(terms: Sequence[str], n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return np.column_stack([_TERMS[term](n, k) for term in terms])


def _formula(terms: Sequence[str], weights: np.ndarray) -> str:
    parts = (f"{weight:g} {term}".strip() for term, weight in zip(terms, weights, strict=True))
    return " + ".join(parts).replace("+ -", "- ")
