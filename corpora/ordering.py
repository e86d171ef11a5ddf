"""First-stage order: trec_eval's, and what to do when a list's scores and ranks disagree."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa

from ..support.errors import InputError
from .formats import pc


def trec_order(queries: np.ndarray, scores: np.ndarray, doc_ids: pa.Array) -> np.ndarray:
    """Rows by query number, then falling score, then falling doc_id. trec_eval keeps scores in single precision."""
    bits = (0 - _single(scores)).view(np.int32)
    # One integer key that sorts as (query, -score) does: a stable sort of it is nearly free on a sorted file.
    keys = (queries.astype(np.int64) << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF))
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    same = keys[1:] == keys[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    ties = pa.table({"key": keys[tied], "doc_id": doc_ids.take(order[tied])})
    order[tied] = order[tied][pc.sort_indices(ties, [("key", "ascending"), ("doc_id", "descending")]).to_numpy()]
    return order


def contradiction(
    queries: np.ndarray, scores: np.ndarray, ranks: np.ndarray, order: np.ndarray
) -> tuple[int, int] | None:
    """Two rows of one query, the first with the higher score and the worse rank. `order` is by query and score."""
    in_step = (queries[1:] == queries[:-1]) & (scores[1:] <= scores[:-1]) & (ranks[1:] >= ranks[:-1])
    if (in_step | (queries[1:] > queries[:-1])).all():
        return None  # as most runs are listed
    scores, places = _single(scores)[order], ((queries - queries[0]) * 2.0**32 + ranks)[order]
    worst_so_far, best_to_come = np.fmax.accumulate(places), np.fmin.accumulate(places[::-1])[::-1]
    found = np.flatnonzero((worst_so_far[:-1] > best_to_come[1:]) & (scores[:-1] > scores[1:]))
    if not found.size:
        return None
    split = int(found[0]) + 1
    return order[np.nanargmax(places[:split])], order[split + np.nanargmin(places[split:])]


def settle(
    queries: np.ndarray, scores: np.ndarray, ranks: np.ndarray, error: Callable[[str], InputError]
) -> Literal["distances", "stale ranks"]:
    """Why scores contradict ranks, where the order in which the rows are listed makes it plain."""
    listed = np.argsort(queries, kind="stable")
    listed_by_score = not ((np.diff(_single(scores)[listed]) > 0) & (np.diff(queries[listed]) == 0)).any()
    rise_with_rank = contradiction(queries, -scores, ranks, np.lexsort((scores, queries))) is None
    if rise_with_rank != listed_by_score:
        return "distances" if rise_with_rank else "stale ranks"
    raise error("the scores contradict the ranks: keep only the column that is right, or set every rank to 0")


def _single(scores: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return scores.astype(np.float32)
