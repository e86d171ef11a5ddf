"""A matrix of margins as the judge."""

from typing import Any

from ...native.kernels import address_of
from ...support.errors import InputError
from .dense import Tables, look_up
from .judge import JudgeState, seat
from .matrices import read_matrices


class Recorded:
    """Margins indexed [first, second], or [query, first, second]. Verdicts and probabilities are read as such."""

    frozen = True

    def __init__(self, matrix: Any, as_margins: bool = False) -> None:
        self.margins, self.has_margins, self.labels = read_matrices(matrix, as_margins)
        self.n: int = self.margins.shape[-1]

    def check_covers(self, n: int, queries: int) -> None:
        if self.n < n:
            raise InputError(f"n is {n}, but the judge's matrix is {self.n} x {self.n}")
        if self.margins.ndim == 3 and (len(self.margins) != queries or not queries):
            raise InputError(f"the judge has {len(self.margins)} matrices, but the world has {queries} fixed queries")

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> None:
        model = Tables(margins=self.margins, side=self.n, stride=self.n**2 if self.margins.ndim == 3 else 0)
        seat(judge, address_of(look_up), model)
