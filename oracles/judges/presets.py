"""The synthetic judge's parameters, and the settings of them that have names."""

import math
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ...native.allocation import padded
from ...native.kernels import address_of
from ...native.streams import WHOLE_NORMAL_UNIT
from ...support.specs import Option, parse_options
from ..first_stage import rank_prior
from .judge import JudgeState, seat
from .synthetic import SyntheticModel, answer_synthetic, draw_synthetic


@dataclass(frozen=True)
class SyntheticJudge:
    """The one synthetic model. With its defaults it is the perfect judge."""

    signal: float = 1.0
    lexical: float = 0.0
    misread: float = 0.0
    bias: float = 0.0
    query_bias: float = 0.0
    item_bias: float = 0.0
    weak_bias: float = 0.0
    cycles: float = 0.0
    order_noise: float = 0.0
    temperature: float = 0.0
    saturation: float = 0.0
    scale: float = 1.0
    cache: float = 0.0
    drift: float = 0.0
    drift_calls: float = 50.0

    first_grade: float = 0.0
    grade_share: float = 0.0
    top_misread: float = 0.0
    query_spread: float = 0.0
    skew: float = 0.0
    query_skew: float = 0.0

    single_shared: float = 1.0
    single_misread: float = 1.0
    single_bias: float = 0.0
    single_query_bias: float = 0.0
    single_scale: float = 1.0
    single_noise: float = 1.0
    set_shared: float = 1.0
    set_misread: float = 1.0

    has_margins = True

    @property
    def frozen(self) -> bool:
        return self.temperature == 0 and self.drift == 0

    @property
    def parameters(self) -> dict[str, float]:
        return {item.name: getattr(self, item.name) for item in fields(SyntheticJudge)}

    def replace(self, **values: object) -> Self:
        """This judge with some parameters changed, and checked."""
        declared = {name: Option(float(value), *range_of(name)) for name, value in self.parameters.items()}
        return replace(self, **parse_options("the judge", values, declared))

    def misread_at(self, prior: np.ndarray) -> np.ndarray:
        return self.misread * np.exp(self.top_misread * prior)

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> None:
        largest = max(abs(getattr(self, name)) for name in _FROZEN_TERMS) * (1 + abs(self.weak_bias))
        if shaped := any(getattr(self, name) for name in SHAPE):
            largest *= 2 * (1 + abs(self.first_grade)) * math.exp(7 * self.query_spread)
        unit = 2.0 ** (math.frexp(max(largest, 1e-200))[1] - 40)  # leaves room for a relevance of MAX_RELEVANCE
        prior = rank_prior(np.arange(1, n + 1))
        model = SyntheticModel(
            **self.parameters,
            shaped=shaped,
            this_spread=1.0,
            pair_keys=padded(n, np.uint64),
            prior=prior,
            misread_by_rank=self.misread_at(prior),
            unit=unit,
            whole_cycles=round(self.cycles / unit / WHOLE_NORMAL_UNIT),
            whole_order_noise=round(self.order_noise / unit / WHOLE_NORMAL_UNIT),
            misreadings=padded(n, np.float64),
            leanings=padded(n, np.float64),
            as_first=padded(n, np.int64),
            as_second=padded(n, np.int64),
        )
        traits = {"inlined": self.frozen, "any_size": True}  # saturation and scale change no verdict
        seat(judge, address_of(answer_synthetic), model, prepare=address_of(draw_synthetic), **traits)


SHAPE = ("first_grade", "grade_share", "top_misread", "query_spread", "skew", "query_skew")
SINGLE_TERMS = ("single_shared", "single_misread", "single_bias", "single_query_bias", "single_scale", "single_noise")
SET_TERMS = ("set_shared", "set_misread")
# No recording of sets stands behind the second: it supposes that a set is nearer to a pair than a single prompt is.
USUAL_SHARING = {"single_shared": 0.75, "set_shared": 0.9}

_FROZEN_TERMS = ("signal", "lexical", "misread", "bias", "query_bias", "item_bias", "cycles", "order_noise")
_RANGES = {
    **dict.fromkeys(("signal", "lexical", "bias", "weak_bias", "single_bias"), (-1e6, 1e6)),
    **dict.fromkeys(("scale", "single_scale"), (1e-6, 1e6)),
    **dict.fromkeys(("cache", "grade_share", "query_spread", "single_shared", "set_shared"), (0, 1)),
    "drift_calls": (1e-3, 1e9),
    "first_grade": (-1, 100),
    "top_misread": (-1, 1),
    "skew": (-5, 5),
    "query_skew": (0, 5),
}


def range_of(name: str) -> tuple[float, float]:
    return _RANGES.get(name, (0, 1e6))


PRESETS: dict[str, SyntheticJudge] = {
    "perfect": SyntheticJudge(),
    "bradley-terry": SyntheticJudge(temperature=1.0),
    "position-biased": SyntheticJudge(bias=1.0, temperature=0.5),
    "intransitive": SyntheticJudge(cycles=1.0),
    "like-flan-t5-xl": SyntheticJudge(
        lexical=0.37, misread=1.22, bias=0.55, item_bias=0.12, cycles=0.11, order_noise=0.15,
        single_shared=0.67, set_shared=USUAL_SHARING["set_shared"],
    ),
    # These two are what `calibrate` fitted to the models' margins on TREC DL 2019: see docs/calibration.md.
    "like-flan-t5-large": SyntheticJudge(
        signal=0.935, lexical=0.150, misread=1.182, bias=0.835, query_bias=0.220, item_bias=0.287, weak_bias=-0.037,
        cycles=0.517, order_noise=0.317, saturation=0.078,
        single_shared=0.77, single_misread=0.86, single_bias=-0.25, single_query_bias=0.96, single_scale=1.34,
        set_shared=USUAL_SHARING["set_shared"],
    ),
    "like-flan-t5-base": SyntheticJudge(
        signal=0.027, lexical=0.002, misread=0.213, bias=0.296, query_bias=0.105, item_bias=0.122, weak_bias=0.080,
        cycles=0.109, order_noise=0.079,
        single_shared=0.66, single_misread=0.07, single_bias=-0.03, single_query_bias=0.03, single_scale=39.16,
        single_noise=0.23, set_shared=USUAL_SHARING["set_shared"],
    ),
}  # fmt: skip
