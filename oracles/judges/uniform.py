"""The judge of Mohajer et al. (2017): the better candidate wins with probability p, and equals by a fair coin."""

from dataclasses import dataclass

from ...native.kernels import address_of, kernel
from ...native.streams import bits, uniform
from ...native.structs import Struct, struct
from ..log import pair_at, set_margin
from ..prompt import pair_key
from .judge import JudgeState, seat


@dataclass(frozen=True)
class UniformJudge:
    p: float = 0.8
    frozen: bool = False

    has_margins = False

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> None:
        seat(judge, address_of(_answer), _UniformModel(p=self.p, frozen=self.frozen))


@struct
class _UniformModel(Struct):
    p: float
    frozen: bool


@kernel
def _answer(judge: JudgeState, model: _UniformModel) -> None:
    log = judge.log
    for entry in range(log.heard, log.size):
        first, second = pair_at(log, entry)
        draw = uniform(bits(judge.key, pair_key(first, second) if model.frozen else log.dropped + entry))
        gap = judge.relevance[first] - judge.relevance[second]
        chance = 0.5 + (model.p - 0.5) * ((gap > 0) - (gap < 0))
        set_margin(log, entry, 1.0 if draw < chance else -1.0)
