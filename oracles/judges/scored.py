"""The synthetic judge with a real model's scores as its strengths."""

from dataclasses import dataclass, replace

import numpy as np

from ...native.buffers import Floats, Longs
from ...native.kernels import address_of, kernel
from ...native.structs import Part, Struct, struct
from ..log import prompt_at, reply_at
from .judge import JudgeState, seat
from .presets import PRESETS, SyntheticJudge
from .synthetic import SyntheticModel, answer_synthetic, draw_synthetic

_FIT = PRESETS["like-flan-t5-large"].parameters
_FIT_SPREAD = 1.426  # of that judge's strengths within a query, on the lists that it was fitted to
USUAL_TERMS = SyntheticJudge().replace(
    **{
        name: round(_FIT[name] / _FIT_SPREAD, 2)
        for name in ("bias", "query_bias", "item_bias", "cycles", "order_noise")
    }
)


@struct
class _ScoredModel(Struct):
    synthetic: Part[SyntheticModel]  # first, since the oracle takes an inlined judge's model for one
    strengths: Floats
    singles: Floats  # or empty
    starts: Longs


@kernel
def _draw(judge: JudgeState, model: _ScoredModel) -> None:
    judge.relevance = model.strengths[model.starts[judge.query] :]
    draw_synthetic(judge, model.synthetic)


@kernel
def _answer(judge: JudgeState, model: _ScoredModel) -> None:
    answer_synthetic(judge, model.synthetic)
    if len(model.singles):
        for entry in range(judge.log.heard, judge.log.size):
            prompt = prompt_at(judge.log, entry)
            if len(prompt) == 1:
                reply_at(judge.log, entry)[0] = model.singles[model.starts[judge.query] + prompt[0]]


@dataclass(frozen=True, eq=False)
class ScoredJudge:
    terms: SyntheticJudge
    spread: float
    strengths: np.ndarray  # of the world's lists, end to end, in units of `spread`
    singles: np.ndarray  # the same way; empty if the synthetic model is to answer single prompts too
    starts: np.ndarray  # of each list

    has_margins = True

    @property
    def frozen(self) -> bool:
        return self.terms.frozen

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> Struct:
        replace(self.terms, scale=self.terms.scale * self.spread).attach(judge, n, errors)
        synthetic = judge.held["model"]
        model = _ScoredModel(strengths=self.strengths, singles=self.singles, starts=self.starts)
        model.synthetic_part = synthetic  # a copy, which points to the original's arrays
        seat(judge, address_of(_answer), model, prepare=address_of(_draw), inlined=judge.inlined, any_size=True)
        return synthetic
