"""A matrix of margins as the judge."""

from typing import Any

from ...native.buffers import Floats
from ...native.kernels import address_of, kernel
from ...native.structs import Struct, struct
from ...support.errors import InputError
from ..log import pair_at, set_margin
from .judge import JudgeState, seat
from .matrices import read_matrices


@struct
class _Matrices(Struct):
    margins: Floats
    side: int
    stride: int  # from one query's matrix to the next; 0 if they share one


@kernel
def _answer(judge: JudgeState, model: _Matrices) -> None:
    margins, log = model.margins[judge.query * model.stride :], judge.log
    for entry in range(log.heard, log.size):
        first, second = pair_at(log, entry)
        set_margin(log, entry, margins[first * model.side + second])


class Recorded:
    """Margins indexed [first, second], or [query, first, second]. Verdicts and probabilities are read as such."""

    frozen = True

    def __init__(self, matrix: Any, as_margins: bool = False) -> None:
        read = read_matrices(matrix, as_margins)
        self.margins, self.has_margins, self.labels = read.margins, read.has_margins, read.labels
        self.n: int = self.margins.shape[-1]

    def check_covers(self, n: int, queries: int) -> None:
        if self.n < n:
            raise InputError(f"n is {n}, but the judge's matrix is {self.n} x {self.n}")
        if self.margins.ndim == 3 and (len(self.margins) != queries or not queries):
            raise InputError(f"the judge has {len(self.margins)} matrices, but the world has {queries} fixed queries")

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> None:
        model = _Matrices(margins=self.margins, side=self.n, stride=self.n**2 if self.margins.ndim == 3 else 0)
        seat(judge, address_of(_answer), model)
