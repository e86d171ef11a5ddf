"""The share of a top k that the qrels do not mention.

Trials keep no rankings, so they are run again in a world where the judge sees the same relevances, an unjudged
candidate gains 1, a judged one 0, and no rank is discounted. That world's NDCG is the share.
"""

import ctypes

import numpy as np

from ...native.buffers import Floats, Longs
from ...native.kernels import address_of, invoke, kernel
from ...native.structs import Struct, struct
from ...sim.collection import Collection
from ...sim.metrics import Query


def unjudged_marks(world: Collection, depth: int) -> np.ndarray:
    """By the world's `doc_ids`: 1 for a candidate of the first `depth` that has no grade, else 0."""
    query = np.repeat(np.arange(world.query_count), np.diff(world.starts))
    rows = np.flatnonzero(np.arange(len(query)) - world.starts[query] < depth)
    judged = set(zip(world.qrels["query_id"].tolist(), world.qrels["doc_id"].tolist(), strict=True))
    listed = zip((world.query_ids[number] for number in query[rows]), world.doc_ids.iloc[rows].tolist(), strict=True)
    marks = np.zeros(len(query))
    marks[rows] = [pair not in judged for pair in listed]
    return marks


@struct
class _Marks(Struct):
    draw: int  # address of the collection's kernel
    lists: int  # address of its model
    starts: Longs
    marks: Floats


@kernel
def _take_marked_query(query: Query, model: _Marks) -> None:
    invoke(model.draw, (query, model.lists))
    query.gain = model.marks[model.starts[query.number] :]
    query.ideal_dcg = min(query.cutoff, query.n)


class MarkedWorld:
    def __init__(self, world: Collection, marks: np.ndarray) -> None:
        self.world, self.marks, self.query_count = world, marks, world.query_count

    def sampler(self, query: Query, errors: list[BaseException]) -> tuple[int, Struct]:
        draw, lists = self.world.sampler(query, errors)
        query.set(discount=np.ones(query.cutoff))
        model = _Marks(draw=draw, lists=ctypes.addressof(lists), starts=self.world.starts, marks=self.marks)
        model.held["lists"] = lists
        return address_of(_take_marked_query), model
