"""A real judge's answers to every pair near the top of each list, and to single prompts, as the judge."""

from dataclasses import dataclass

import numpy as np

from ...native.buffers import Floats, Longs
from ...native.kernels import Callback, address_of, invoke, kernel
from ...native.structs import Struct, struct
from ...support.errors import InputError
from ..log import prompt_at, reply_at, set_margin
from .judge import JudgeState, lacking, seat


@struct
class Tables(Struct):
    margins: Floats
    side: int
    stride: int  # from one query's margins to the next; 0 if they share them
    singles: Floats
    starts: Longs
    rated: int
    refuse: int  # address of a callback that raises
    refused_size: int


@kernel
def look_up(judge: JudgeState, model: Tables) -> None:
    log, side, margins = judge.log, model.side, model.margins[judge.query * model.stride :]
    for entry in range(log.heard, log.size):
        prompt = prompt_at(log, entry)
        if len(prompt) == 2 and max(prompt[0], prompt[1]) < side:
            set_margin(log, entry, margins[prompt[0] * side + prompt[1]])
        elif len(prompt) == 1 and prompt[0] < model.rated:
            reply_at(log, entry)[0] = model.singles[model.starts[judge.query] + prompt[0]]
        else:
            model.refused_size = len(prompt)
            invoke(model.refuse, ())


@dataclass(frozen=True, eq=False)
class DenseJudge:
    margins: np.ndarray  # [query, first, second]
    singles: np.ndarray  # of the world's lists, end to end
    starts: np.ndarray  # of each list
    rated: int  # the depth to which `singles` is whole
    has_margins: bool
    refusals: tuple[str, ...]  # why it cannot answer a deeper single prompt, a deeper pair, and a set

    frozen = True

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> Callback:
        side = self.margins.shape[-1]
        model = Tables(
            margins=self.margins, side=side, stride=side**2, singles=self.singles, starts=self.starts, rated=self.rated
        )

        def refuse() -> None:
            raise InputError(self.refusals[min(model.refused_size, 3) - 1])

        callback = Callback(refuse, errors)
        model.refuse = callback.address
        seat(judge, address_of(look_up), model, any_size=True, lacks=lacking({2, *[1] * (self.rated >= min(n, side))}))
        return callback
