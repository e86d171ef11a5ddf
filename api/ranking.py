"""Ranking one list."""

import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms.promises import as_text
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
from .items import is_list, keep_rows_of, read_items, read_scores, showing
from .plans import resolve_plan


def rank(
    judge: Any,
    n: int | Iterable[Any] | None = None,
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
    *,
    items: Iterable[Any] | None = None,
) -> Ranking:
    """Find the best k of some items, in order, by asking a judge about a few at a time.

    ```python
    words = ["fig", "banana", "kiwi"]
    duelrank.rank(lambda first, second: len(first) - len(second), words, k=2).items  # ['banana', 'kiwi', 'fig']
    ```

    Args:
        judge: A function of `(first, second)`, a `Batched` function, or an n x n array indexed `[first, second]`.
            Its answer is a margin, which is above 0 if the first is better; a bool that says so; or the chance of it.
        n: The candidates, in first-stage order (your best guess first): a list of items, or a count of candidates
            numbered from 0. The judge gets those items or numbers. An array needs neither.
        k: How many of the best to find. The others follow them, in no promised order.
        budget: The most that it may spend, in `unit`. It then returns the best order so far. None is no limit.
        algorithm: One of the algorithms listed below, with any settings, as in "pac:m=5"; or your own, marked with
            `plugins.algorithm`. docs/algorithms.md lists the settings.
        oracle: How a question about a pair is put to the judge. "bidirectional" asks in both orders, "randomized"
            once in a random order, and "one-way" once in the order asked. "margin" is "one-way", but also passes on
            the size of the answer. "auto" picks the one that suits the algorithm.
        seed: Decides every random choice, so that a run can be repeated.
        as_published: Make the algorithms of arXiv:2605.14236 behave exactly as that paper's code does.
        scores: The first stage's score for each candidate, which `bayes` and `mixed` use beside its rank. A dict or
            a Series is matched to the candidates by its keys.
        frozen: True if the judge always gives a prompt the same answer, so that none is paid for twice. By default
            an array is frozen, and a function is not.
        unit: What a budget counts: "calls", or "tokens".
        lengths: Each candidate's length in tokens, in first-stage order. A call then costs those of the candidates
            shown, the query and the usual wording of a prompt. A budget in tokens needs them.
        query_length: The query's length in tokens.
        max_rounds: The most rounds. A round is the prompts that can be put to the judge at the same time.
        items: The list of items, if you would rather not pass it as `n`.

    Returns:
        The `items` best first, their positions in `order`, and the cost in `calls`.

    Raises:
        InputError: If an argument is not valid.
        JudgeError: If an answer is not a number or a bool, or is NaN.
    """
    if is_list(n):
        if items is not None:
            raise InputError("give the items once: as the second argument, or as items")
        n, items = None, n
    given = None if items is None else read_items(items, n)
    judge, n = _judge_and_size(judge, n, given, frozen)
    plan = resolve_plan(algorithm, oracle, k, [budget], unit, seed, as_published, max_rounds)
    if scores is not None and given is not None:
        scores = np.array(read_scores(scores, items, given))
    elif scores is not None:
        scores = checked_scores(scores, n, next(iter(getattr(judge, "labels", ())), None))
    if lengths is not None:
        lengths = _checked_lengths(lengths, query_length, n)
    if isinstance(judge, Batched):
        ranking = follow_function(plan, judge, n, scores, lengths)
    else:
        ranking = follow(plan, judge, n, scores, lengths)
    return ranking if given is None else replace(ranking, given=given)


rank.__doc__ = rank.__doc__ and f"{inspect.cleandoc(rank.__doc__)}\n\n{as_text()}"  # None under python -OO


def _judge_and_size(judge: Any, n: Any, items: list[Any] | None, frozen: bool | None) -> tuple[Judge, int]:
    if isinstance(judge, str) or names_plugin(judge):
        raise InputError(f"rank needs a matrix or a function as its judge; {judge} and its like are for simulate")
    if isinstance(judge, Batched) or callable(judge):
        batched = judge if isinstance(judge, Batched) else one_at_a_time(judge)
        if items is not None:
            batched, n = showing(items, batched), len(items)
        if n is None:
            raise InputError("a judge that is a function needs n, the number of candidates, or a list of items")
        return batched if frozen is None else replace(batched, frozen=bool(frozen)), whole("n", n, 0, MAX_N)
    recorded = Recorded(judge)
    if recorded.margins.ndim != 2:
        raise InputError(f"rank needs one n x n matrix, not one of shape {recorded.margins.shape}")
    if items is not None:
        keep_rows_of(items, recorded)
    elif n is not None and n != recorded.n:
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
