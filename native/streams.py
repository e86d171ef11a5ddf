"""Counter-based random numbers: a draw is a hash (SplitMix64) of a key and an index, so it needs no state."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from .buffers import Floats, Keys
from .kernels import inline
from .structs import Key

WORLD, JUDGE, COIN, ALGORITHM = range(4)

_SEGMENT_BITS = 5
_SHIFT = 52 - _SEGMENT_BITS
_FIRST_SEGMENT = 1023 << _SEGMENT_BITS


def _quantile_lines(quantile: Callable[[float], float]) -> Keys:
    """Intercept and slope of the lower half of a quantile function, on 32 segments for each halving of the tail.

    That is within 0.0002 of the exact value everywhere, out to a tail of one in eight billion.
    """
    knots = (np.arange((32 << _SEGMENT_BITS) + 1) + _FIRST_SEGMENT << _SHIFT).view(np.float64)
    values = np.array([quantile(knot / 2**33) for knot in knots.tolist()])
    slopes = np.diff(values) / np.diff(knots)
    intercepts = (values[:-1] - slopes * knots[:-1]).astype(np.float32).view(np.uint32).astype(np.uint64)
    return intercepts | slopes.astype(np.float32).view(np.uint32).astype(np.uint64) << np.uint64(32)  # one load


def _half_variance_steps(count: int) -> Floats:
    """Equally likely values of a normal of variance 1/2. The outermost are set to make the kurtosis right too."""
    steps = np.array([NormalDist().inv_cdf((step + 0.5) / count) for step in range(count // 2, count - 1)])
    # Solve (fourth + x^2) * half = 3 * (second + x)^2 for x, the square of the last step.
    half, second, fourth = count // 2, (steps**2).sum(), (steps**4).sum()
    last = (3 * second + math.sqrt(9 * second**2 - (half - 3) * (half * fourth - 3 * second**2))) / (half - 3)
    steps = np.append(steps, math.sqrt(last))
    return np.concatenate([-steps[::-1], steps]) / math.sqrt(2 * (second + last) / half)


_NORMAL = _quantile_lines(NormalDist().inv_cdf)
WHOLE_NORMAL_UNIT = 2**20
# The two halves differ a little in variance, so that they never cancel to a tie.
_HALVES = np.outer(np.sqrt([0.93, 1.07]), _half_variance_steps(1024) * WHOLE_NORMAL_UNIT).round().astype(np.int32)
_LOGISTIC = _quantile_lines(lambda p: math.log(p / (1 - p)))


@inline
def bits(key: Key, index: int) -> Key:
    """64 random bits; also a key for a new stream."""
    x = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inline
def stream(seed: Key, trial: int, purpose: int) -> Key:
    return bits(bits(bits(seed, 0), trial), purpose)


@inline
def upper(word: Key) -> Key:
    """`normal` and `logistic` read the low 32 bits of a word; this gives them the other 32."""
    return word >> np.uint64(32)


@inline
def uniform(word: Key) -> float:
    return np.int64(word >> np.uint64(11)) * 2.0**-53  # pyright: ignore[reportReturnType]


@inline
def _symmetric(lines: Keys, word: Key) -> float:
    tail = np.float64(np.int64((word & np.uint64(0xFFFFFFFF)) | np.uint64(1)))
    line = lines[np.uint64((tail.view(np.int64) >> _SHIFT) - _FIRST_SEGMENT)]
    value = np.float64(np.uint32(line).view(np.float32) + np.uint32(upper(line)).view(np.float32) * tail)
    return np.uint64(value.view(np.uint64) ^ (word << np.uint64(63))).view(np.float64)


@inline
def normal(word: Key) -> float:
    return _symmetric(_NORMAL, word)


@inline
def whole_normal(word: Key) -> int:
    """A normal times WHOLE_NORMAL_UNIT, as a sum of two steps, for draws that the next question waits on.

    Its distribution function is within 0.0001 of the normal one, and it reaches 4.8 standard deviations.
    """
    return np.int64(_HALVES[0, word & np.uint64(1023)]) + _HALVES[1, (word >> np.uint64(16)) & np.uint64(1023)]


@inline
def logistic(word: Key) -> float:
    return _symmetric(_LOGISTIC, word)
