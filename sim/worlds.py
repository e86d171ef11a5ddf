"""Where queries come from. The synthetic worlds are here; a user's collection is in collection.py."""

import math
from dataclasses import asdict, dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from ..native.buffers import Floats
from ..native.kernels import address_of, inline, kernel
from ..native.streams import bits, logistic, normal, uniform, upper
from ..native.structs import Struct, struct
from ..oracles.first_stage import rank_prior
from ..support.specs import Option
from .metrics import Query, find_ideal, find_top_k


@runtime_checkable
class World(Protocol):
    @property
    def query_count(self) -> int:
        """How many queries the trials cycle through, or 0 if each trial draws a new one."""
        ...

    def sampler(self, query: Query, errors: list[BaseException]) -> tuple[int, Struct]:
        """The address of a kernel of (query, model) that fills the query in, and that model."""
        ...


HEAD = 100  # always drawn, so that a query's ideal ranking does not depend on n
_LOGISTIC_VARIANCE = math.pi**2 / 3


@struct
class _TrecDlModel(Struct):
    quality: float
    threshold: float
    threshold_spread: float
    second_gap: float
    second_gap_spread: float
    third_gap: float
    third_gap_spread: float
    slope: float
    slope_spread: float
    beyond: float
    beyond_spread: float
    beyond_level: float
    prior: Floats


@dataclass(frozen=True)
class TrecDl:
    """Grades 0 to 3 by an ordered logit on the first-stage rank, with each query's own thresholds and slope.

    All but `quality` were fitted to BM25's lists for TREC DL 2019 and 2020 by benchmarks/fit_presets.py.
    """

    quality: float = 1.0
    threshold: float = 1.203
    threshold_spread: float = 1.114
    second_gap: float = -0.181
    second_gap_spread: float = 1.016
    third_gap: float = 0.485
    third_gap_spread: float = 1.568
    slope: float = 0.66
    slope_spread: float = 0.483
    beyond: float = 4.748
    beyond_spread: float = 0.485
    beyond_level: float = 0.502

    query_count = 0

    def sampler(self, query: Query, errors: list[BaseException]) -> tuple[int, Struct]:
        prior = rank_prior(np.arange(1, max(query.n, HEAD) + 1))
        return address_of(_draw_trec_dl), _TrecDlModel(**asdict(self), prior=prior)


@inline
def _chance_above(threshold: float) -> float:
    return 1 / (1 + math.exp(threshold))


@kernel
def _draw_trec_dl(query: Query, model: _TrecDlModel) -> None:
    a, b, c = bits(query.key, -2), bits(query.key, -3), bits(query.key, -4)
    first = model.threshold + model.threshold_spread * normal(a)
    second = first + math.exp(model.second_gap + model.second_gap_spread * normal(upper(a)))
    third = second + math.exp(model.third_gap + model.third_gap_spread * normal(b))
    fitted_slope = model.slope * math.exp(model.slope_spread * normal(upper(b)))

    # Relevant documents outside the head: they fill the tail as it is drawn, and the rest the first stage missed.
    beyond, rounding = math.exp(model.beyond + model.beyond_spread * normal(c)), uniform(bits(c, 0))
    spare_3 = int(beyond * _chance_above(third - model.beyond_level) + rounding)
    spare_2 = int(beyond * _chance_above(second - model.beyond_level) + rounding) - spare_3
    spare_1 = int(beyond * _chance_above(first - model.beyond_level) + rounding) - spare_3 - spare_2

    # Quality moves relevant documents up the list; holding the latent variance keeps their number about the same.
    slope = model.quality * fitted_slope
    noise = math.sqrt((fitted_slope**2 + _LOGISTIC_VARIANCE) / (slope**2 + _LOGISTIC_VARIANCE))
    slope *= noise
    relevance = query.gain = query.relevance
    for i in range(max(query.n, HEAD)):  # apart from the next loop, which is quicker
        relevance[i] = logistic(bits(query.key, i))
    for i in range(max(query.n, HEAD)):
        latent = slope * model.prior[i] + noise * relevance[i]
        relevance[i] = (1.0 if latent > first else 0.0) + (latent > second) + (latent > third)

    at_least_1, at_least_2, at_least_3 = _count_grades(relevance, HEAD)
    query.ideal_dcg = 0.0
    for rank in range(query.cutoff):
        grade = (rank < at_least_3 + spare_3) + (rank < at_least_2 + spare_3 + spare_2)
        query.ideal_dcg += (grade + (rank < at_least_1 + spare_3 + spare_2 + spare_1)) * query.discount[rank]

    for i in range(HEAD, query.n):
        spare_1 -= relevance[i] == 1
        spare_2 -= relevance[i] == 2
        spare_3 -= relevance[i] == 3
        spare = spare_1 if relevance[i] == 1 else spare_2 if relevance[i] == 2 else spare_3
        relevance[i] = relevance[i] if spare >= 0 else 0.0
    if query.n != HEAD:
        at_least_1, at_least_2, at_least_3 = _count_grades(relevance, query.n)
    kth = (at_least_1 >= query.k) + (at_least_2 >= query.k) + (at_least_3 >= query.k)
    query.kth_relevance = kth
    query.above_kth = at_least_1 if kth == 0 else at_least_2 if kth == 1 else at_least_3 if kth == 2 else 0


@inline
def _count_grades(relevance: Floats, count: int) -> tuple[int, int, int]:
    at_least_1 = at_least_2 = at_least_3 = 0
    for i in range(count):
        at_least_1 += relevance[i] >= 1
        at_least_2 += relevance[i] >= 2
        at_least_3 += relevance[i] >= 3
    return at_least_1, at_least_2, at_least_3


@struct
class _GaussianModel(Struct):
    trend: Floats
    noise: float


@dataclass(frozen=True)
class Gaussian:
    """Standard normal strengths. `quality` is their correlation with the first stage, whose scores are normal too."""

    quality: float = 0.5

    query_count = 0

    def sampler(self, query: Query, errors: list[BaseException]) -> tuple[int, Struct]:
        from scipy.special import ndtri  # slow to import, and only this world needs it

        trend = -self.quality * ndtri((np.arange(query.n) + 0.5) / max(query.n, 1))
        return address_of(_draw_gaussian), _GaussianModel(trend=trend, noise=math.sqrt(1 - self.quality**2))


@kernel
def _draw_gaussian(query: Query, model: _GaussianModel) -> None:
    for i in range(query.n):
        strength = query.relevance[i] = model.trend[i] + model.noise * normal(bits(query.key, i))
        query.gain[i] = (strength + math.sqrt(strength * strength + 1)) / 2  # a ramp: gains must be positive
    find_ideal(query)
    find_top_k(query)


WORLDS = {"trec-dl": (TrecDl, Option(1.0, 0, 1000)), "gaussian": (Gaussian, Option(0.5, 0, 1))}
