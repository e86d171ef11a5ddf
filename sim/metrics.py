"""One trial's truth, and how an order is scored against it."""

import numpy as np

from ..native.buffers import Floats, Ints
from ..native.hints import short_loops
from ..native.kernels import inline, kernel
from ..native.lists import count_up, sort_top
from ..native.structs import Key, Struct, struct


@struct
class Query(Struct):
    """What a world draws for one trial."""

    key: Key
    number: int  # the trial's place in a collection
    n: int
    k: int  # at most n
    cutoff: int  # may pass n, as the ideal ranking may
    discount: Floats
    best: Ints  # working space

    relevance: Floats
    gain: Floats
    scores: Floats  # the first stage's, or empty
    lengths: Ints  # in tokens, as far as a prompt shows them
    query_tokens: int
    ideal_dcg: float
    kth_relevance: float
    above_kth: int  # candidates more relevant than that


def discounts(count: int) -> np.ndarray:
    return 1 / np.log2(np.arange(count) + 2)


def dcg(gains: np.ndarray, cutoff: int) -> float:
    """trec_eval's: linear gain, and none for a negative grade."""
    top = np.maximum(gains[:cutoff], 0)
    return float((top * discounts(len(top))).sum())


@inline
def ndcg(query: Query, order: Ints) -> float:
    short_loops()
    total = 0.0
    for rank in range(min(query.cutoff, query.n)):
        total += query.gain[order[rank]] * query.discount[rank]
    return total / query.ideal_dcg if query.ideal_dcg > 0 else 0.0


@kernel
def ndcg_if_sorted(query: Query, order: Ints) -> float:
    """The NDCG of the same top `cutoff` in their best order."""
    top = query.best[: min(query.cutoff, query.n)]
    top[:] = order
    sort_top(top, query.gain, len(top))
    return ndcg(query, top)


@inline
def top_k_hits(query: Query, order: Ints) -> int:
    """How many of the k highest relevances the top k holds. Candidates that tie at rank k stand in for each other."""
    short_loops()
    above = level = 0
    for rank in range(query.k):
        above += query.relevance[order[rank]] > query.kth_relevance
        level += query.relevance[order[rank]] == query.kth_relevance
    return above + min(level, query.k - query.above_kth)


@kernel
def find_top_k(query: Query) -> None:
    top = _largest(query, query.relevance, query.k)
    query.kth_relevance, query.above_kth = query.relevance[top[query.k - 1]] if query.k else 0.0, 0
    for candidate in top:
        query.above_kth += query.relevance[candidate] > query.kth_relevance


@kernel
def find_ideal(query: Query) -> None:
    """For a world whose candidates are all the documents there are."""
    query.ideal_dcg = 0.0
    for rank, candidate in enumerate(_largest(query, query.gain, min(query.cutoff, query.n))):
        query.ideal_dcg += query.gain[candidate] * query.discount[rank]


@inline
def _largest(query: Query, values: Floats, count: int) -> Ints:
    sort_top(count_up(query.best[: query.n], 0), values, count)
    return query.best[:count]
