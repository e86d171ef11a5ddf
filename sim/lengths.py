"""How many tokens a query and its candidates take in a prompt."""

import functools
from statistics import NormalDist

import numpy as np

from ..native.buffers import Ints
from ..native.kernels import inline
from ..native.streams import bits, upper
from ..native.structs import Struct, struct
from ..oracles.prompt import PASSAGE_CUT, QUERY_CUT
from .metrics import Query

# The mean and spread of the log of T5's count, on BM25's lists for TREC DL 2019 and 2020.
_PASSAGE, _QUERY = NormalDist(4.471, 0.403), NormalDist(2.076, 0.359)
_POOL = 512


@struct
class UsualLengths(Struct):
    """For a world without texts. A trial takes a stretch of each pool, which is quicker than drawing."""

    passages: Ints
    queries: Ints


@functools.cache
def _pool(log_length: NormalDist, cut: int) -> np.ndarray:
    lengths = np.exp([log_length.inv_cdf((step + 0.5) / _POOL) for step in range(_POOL)]).round()
    return np.random.RandomState(0).permutation(np.minimum(lengths, cut)).astype(np.int32)  # a stream that is fixed


def prepare_lengths(usual: UsualLengths, n: int) -> None:
    usual.set(passages=np.resize(_pool(_PASSAGE, PASSAGE_CUT), _POOL + n), queries=_pool(_QUERY, QUERY_CUT))


@inline
def draw_lengths(query: Query, usual: UsualLengths) -> None:
    word = bits(query.key, -5)
    query.lengths = usual.passages[np.int64(word) & _POOL - 1 :]
    query.query_tokens = usual.queries[np.int64(upper(word)) & _POOL - 1]
