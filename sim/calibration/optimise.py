"""Maximum likelihood inside a box, and profile-likelihood limits, by SciPy's SLSQP.

SLSQP takes the identity as its first Hessian, so it is run in coordinates in which the measured Hessian is just that.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

Smooth = Callable[[np.ndarray], tuple[float, np.ndarray]]  # a point -> a value and its gradient

_FLAT = 0.02  # a gain in log likelihood that no longer matters
_MOST_ROUNDS = 20


class Box(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    probe: np.ndarray  # the longest step for a finite difference


class Seen(NamedTuple):
    value: float
    z: np.ndarray


class Peak(NamedTuple):
    point: np.ndarray
    height: float
    information: np.ndarray  # minus the Hessian, made positive definite
    converged: bool


def _information(function: Smooth, point: np.ndarray, box: Box, guess: np.ndarray | None) -> np.ndarray:
    """Differences of gradients, over a fraction of a standard error: wide enough to drown an iteration's error."""
    steps = box.probe if guess is None else np.minimum(box.probe, 0.3 / np.sqrt(np.diag(guess)))
    steps = np.where(box.low >= 0, np.minimum(steps, 0.1 * point + 0.01 * box.probe), steps)
    steps = np.where(point + steps > box.high, -steps, steps)
    gradient = function(point)[1]
    matrix = np.array([gradient - function(point + step)[1] for step in np.diag(steps)]) / steps[:, None]
    scale = np.sqrt(np.abs(np.diag(matrix)) + 1)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(scale, scale))
    return (vectors * np.abs(values)) @ vectors.T * np.outer(scale, scale) + 0.1 * np.eye(len(point))


class _Frame:
    """Coordinates that are 0 at `origin`, and in which `information` is the identity."""

    def __init__(self, origin: np.ndarray, information: np.ndarray, box: Box) -> None:
        self.origin, self.box = origin, box
        self.axes = np.linalg.inv(np.linalg.cholesky(information)).T
        lengths = np.tile(np.linalg.norm(self.axes, axis=1), 2)
        walls = np.vstack([self.axes, -self.axes]) / lengths[:, None]
        room = np.concatenate([origin - box.low, box.high - origin]) / lengths
        self.inside = {"type": "ineq", "fun": lambda z: room + walls @ z, "jac": lambda _: walls}

    def point(self, z: np.ndarray) -> np.ndarray:
        return np.clip(self.origin + self.axes @ z, self.box.low, self.box.high)

    def pull_back(self, function: Smooth, factor: float, offset: float, seen: list[Seen] | None = None) -> Smooth:
        """factor * (function - offset) in these coordinates. SLSQP may end worse than it has been, hence `seen`."""

        @functools.lru_cache(1)  # it asks for the value and the gradient apart
        def pulled(*z: float) -> tuple[float, np.ndarray]:
            value, gradient = function(self.point(np.array(z)))
            if not np.isfinite(value + gradient.sum()):
                value, gradient = -1e12, np.zeros(len(z))
            if seen is not None:
                seen.append(Seen(value, np.array(z)))
            return factor * (value - offset), factor * gradient @ self.axes

        return lambda z: pulled(*z)


def climb(function: Smooth, start: np.ndarray, box: Box, guess: np.ndarray | None = None) -> Peak:
    """Maximise a log likelihood, measuring its curvature afresh until that no longer helps."""
    point = start
    if not len(point):  # SLSQP would print errors from LAPACK
        return Peak(point, function(point)[0], np.empty((0, 0)), True)
    information = _information(function, point, box, None) if guess is None else guess
    for attempt in range(_MOST_ROUNDS):
        frame, seen = _Frame(point, information, box), []
        descent, options = frame.pull_back(function, -1, 0, seen), {"ftol": _FLAT / 20, "maxiter": 15}
        found = minimize(descent, 0 * point, jac=True, method="SLSQP", constraints=[frame.inside], options=options)
        best = max(seen, key=lambda each: each.value)
        point = frame.point(best.z)
        if best.value - seen[0].value < _FLAT and (attempt or guess is None):
            return Peak(point, best.value, information, found.success or best.value + found.fun < _FLAT)
        information = _information(function, point, box, information)
    return Peak(point, function(point)[0], information, False)


def reach(function: Smooth, peak: Peak, box: Box, quantity: Smooth, z: float) -> float:
    """The most (z > 0) or least that `quantity` is where the log likelihood is within z * z / 2 of its peak."""
    frame, seen = _Frame(peak.point, peak.information, box), []
    estimate, gradient = quantity(peak.point)
    error = float(np.linalg.norm(gradient @ frame.axes))
    if error == 0:
        return estimate
    floor = peak.height - z * z / 2
    headroom, objective = frame.pull_back(function, 1, floor, seen), frame.pull_back(quantity, -z / error, estimate)
    likely = {"type": "ineq", "fun": lambda at: headroom(at)[0], "jac": lambda at: headroom(at)[1]}
    at = np.zeros(len(gradient))
    # Walls can make each step a sliver of a standard error, so a search that ends with room to spare goes on.
    for tolerance in (_FLAT, _FLAT / 1000):
        options = {"ftol": tolerance, "maxiter": 25}
        found = minimize(objective, at, jac=True, method="SLSQP", constraints=[frame.inside, likely], options=options)
        allowed = [each for each in seen if each.value > floor - 2 * _FLAT] or [Seen(peak.height, at)]
        value, at = min(allowed, key=lambda each: objective(each.z)[0])
        if found.success and value < floor + 5 * _FLAT:
            break
    return quantity(frame.point(at))[0]
