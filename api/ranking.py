"""Ranking one list."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms.ranking import Ranking, follow
from ..oracles.judges.function import Batched, one_at_a_time
from ..oracles.judges.judge import Judge
from ..oracles.judges.matrices import checked_scores
from ..oracles.judges.recorded import Recorded
from ..oracles.prompt import Lengths
from ..support.errors import InputError
from ..support.limits import MAX_LENGTH, MAX_N, whole
from ..support.user_files import names_plugin
from .chances import follow_function
from .plans import resolve_plan


def rank(
    judge: Any,
    n: int | None = None,
    k: int = 10,
    budget: int | None = None,
    algorithm: Any = "auto",
    oracle: str = "auto",
    seed: int = 0,
    as_published: bool = False,
    scores: Any = None,
    frozen: bool | None = None,
    unit: str = "calls",
    lengths: Any = None,
    query_length: int = 0,
    max_rounds: int | None = None,
) -> Ranking:
    """Order n candidates, numbered from 0 in first-stage order, for the best top k within `budget`.

    `judge` is an n x n array of margins indexed [first, second], a function (first, second) -> margin or bool, or a
    `Batched` function. Chances that the first wins, or 1 and 0, are told from margins. A function counts as fresh, and
    may be asked the same prompt again, unless `frozen=True`.
    `scores` are the first stage's, if known. With `unit="tokens"` the budget counts tokens: those of the usual
    template, `query_length`, and the `lengths` of the candidates shown.
    """
    judge, n = _judge_and_size(judge, n, frozen)
    plan = resolve_plan(algorithm, oracle, k, [budget], unit, seed, as_published, max_rounds)
    if scores is not None:
        scores = checked_scores(scores, n, next(iter(getattr(judge, "labels", ())), None))
    if lengths is not None:
        lengths = _checked_lengths(lengths, query_length, n)
    if isinstance(judge, Batched):
        return follow_function(plan, judge, n, scores, lengths)
    return follow(plan, judge, n, scores, lengths)


def _judge_and_size(judge: Any, n: int | None, frozen: bool | None) -> tuple[Judge, int]:
    if isinstance(judge, str) or names_plugin(judge):
        raise InputError(f"rank needs a matrix or a function as its judge; {judge} and its like are for simulate")
    if isinstance(judge, Batched) or callable(judge):
        if n is None:
            raise InputError("a judge that is a function needs n, the number of candidates")
        batched = judge if isinstance(judge, Batched) else one_at_a_time(judge)
        return batched if frozen is None else replace(batched, frozen=bool(frozen)), whole("n", n, 0, MAX_N)
    recorded = Recorded(judge)
    if recorded.margins.ndim != 2:
        raise InputError(f"rank needs one n x n matrix, not one of shape {recorded.margins.shape}")
    if n is not None and n != recorded.n:
        raise InputError(f"n is {n}, but the judge's matrix is {recorded.n} x {recorded.n}")
    if frozen is not None:
        recorded.frozen = bool(frozen)
    return recorded, whole("n", recorded.n, 0, MAX_N)


def _checked_lengths(lengths: Any, query_length: int, n: int) -> Lengths:
    values = np.asarray(lengths)
    if (
        values.shape != (n,)
        or values.dtype.kind not in "iuf"
        or not (values == values.clip(0, MAX_LENGTH).round()).all()
    ):
        raise InputError(f"lengths must be {n} whole numbers of tokens, each from 0 to {MAX_LENGTH:,}")
    return Lengths(values, whole("query_length", query_length, 0, MAX_LENGTH))
