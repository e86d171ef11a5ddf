"""The judges by name, with their settings."""

import ctypes
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike, fspath
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from ..native.kernels import address_of
from ..native.streams import WHOLE_NORMAL_UNIT
from ..specs import Option, known, parse_options, split_spec
from ..user_files import names_plugin
from .buffers import padded
from .callers import Recorded, one_at_a_time
from .state import ORACLES, Duel
from .synthetic import SyntheticModel, UniformModel, answer_synthetic, answer_uniform, draw_synthetic


@runtime_checkable
class Judge(Protocol):
    @property
    def frozen(self) -> bool: ...

    @property
    def has_margins(self) -> bool: ...

    def attach(self, duel: Duel, errors: list[BaseException]) -> object:
        """Become the duel's judge. The caller keeps what is returned alive for as long as the duel runs."""


def rank_prior(ranks: Any) -> np.ndarray:
    """What a first-stage rank (from 1) suggests. It has mean 0 and variance 1 over the top 100."""
    return (3.64 - np.log(ranks)) / 0.92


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

    has_margins = True

    @property
    def frozen(self) -> bool:
        return self.temperature == 0 and self.drift == 0

    @property
    def parameters(self) -> dict[str, float]:
        return {item.name: getattr(self, item.name) for item in fields(SyntheticJudge)}

    def replace(self, **values: object) -> Self:
        """This judge with some parameters changed, and checked."""
        declared = {name: Option(float(value), *_RANGES.get(name, (0, 1e6))) for name, value in self.parameters.items()}
        return replace(self, **parse_options("the judge", values, declared))

    def attach(self, duel: Duel, errors: list[BaseException]) -> object:
        n = duel.total
        largest = max(abs(getattr(self, name)) for name in _FROZEN_TERMS) * (1 + abs(self.weak_bias))
        unit = 2.0 ** (math.frexp(max(largest, 1e-200))[1] - 40)  # leaves room for a relevance of MAX_RELEVANCE
        model = SyntheticModel(
            **self.parameters,
            pair_keys=padded(n, np.uint64),
            prior=rank_prior(np.arange(1, n + 1)),
            unit=unit,
            whole_cycles=round(self.cycles / unit / WHOLE_NORMAL_UNIT),
            whole_order_noise=round(self.order_noise / unit / WHOLE_NORMAL_UNIT),
            as_first=padded(n, np.int64),
            as_second=padded(n, np.int64),
        )
        # Saturation and scale change no verdict.
        answer = 0 if self.frozen and not duel.keeps_margins else address_of(answer_synthetic)
        duel.held["judge"].set(prepare=address_of(draw_synthetic), answer=answer, model=ctypes.addressof(model))
        return model


_FROZEN_TERMS = ("signal", "lexical", "misread", "bias", "query_bias", "item_bias", "cycles", "order_noise")
_RANGES = {
    **dict.fromkeys(("signal", "lexical", "bias", "weak_bias"), (-1e6, 1e6)),
    "scale": (1e-6, 1e6),
    "cache": (0, 1),
    "drift_calls": (1e-3, 1e9),
}


@dataclass(frozen=True)
class UniformJudge:
    """Mohajer 2017: the better candidate wins with probability p."""

    p: float = 0.8
    frozen: bool = False

    has_margins = False

    def attach(self, duel: Duel, errors: list[BaseException]) -> object:
        model = UniformModel(p=self.p, frozen=self.frozen)
        duel.held["judge"].set(answer=address_of(answer_uniform), model=ctypes.addressof(model))
        return model


PRESETS: dict[str, SyntheticJudge] = {
    "perfect": SyntheticJudge(),
    "bradley-terry": SyntheticJudge(temperature=1.0),
    "position-biased": SyntheticJudge(bias=1.0, temperature=0.5),
    "intransitive": SyntheticJudge(cycles=1.0),
    "like-flan-t5-xl": SyntheticJudge(
        lexical=0.37, misread=1.22, bias=0.55, item_bias=0.12, cycles=0.11, order_noise=0.15
    ),
    # These two are what `calibrate` fitted to the models' margins on TREC DL 2019: see docs/calibration.md.
    "like-flan-t5-large": SyntheticJudge(
        signal=0.935, lexical=0.150, misread=1.182, bias=0.835, query_bias=0.220, item_bias=0.287, weak_bias=-0.037,
        cycles=0.517, order_noise=0.317, saturation=0.078,
    ),
    "like-flan-t5-base": SyntheticJudge(
        signal=0.027, lexical=0.002, misread=0.213, bias=0.296, query_bias=0.105, item_bias=0.122, weak_bias=0.080,
        cycles=0.109, order_noise=0.079,
    ),
}  # fmt: skip


def resolve_judge(judge: Any) -> Judge:
    """A judge from a spec, a fit or its file, a mapping of parameters, a matrix or a function of (first, second)."""
    if names_plugin(judge):
        from ..plugins.declaring import find  # these import this module
        from ..plugins.samplers import OwnJudge

        return OwnJudge(find("judge", judge))
    if isinstance(judge, str | PathLike):
        return _named(*split_spec(fspath(judge)))
    if isinstance(judge, Judge):
        return judge
    if hasattr(judge, "as_judge"):  # a fit
        return judge.as_judge()
    parameters = getattr(judge, "parameters", judge)
    if isinstance(parameters, Mapping):
        return SyntheticJudge().replace(**parameters)
    return one_at_a_time(judge, frozen=False) if callable(judge) else Recorded(judge)


def _named(name: str, given: dict[str, str]) -> Judge:
    if name.lower().endswith(".json"):
        from ..sim.calibration.fit import load_fit  # here, since the simulator imports this module

        return load_fit(name).as_judge(given)
    if known("judge", name, [*PRESETS, "uniform"]) == "uniform":
        return UniformJudge(**parse_options(name, given, {"p": Option(0.8, 0, 1), "frozen": Option(False)}))
    return PRESETS[name].replace(**given)


def resolve_oracle(oracle: str, algorithm_reads_margins: bool, judge: Judge) -> str:
    if known("oracle", oracle, [*ORACLES, "auto"]) != "auto":
        return oracle
    if algorithm_reads_margins:
        return "margin" if judge.has_margins else "one-way"
    return "randomized"
