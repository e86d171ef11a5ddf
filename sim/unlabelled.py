"""A user's run without qrels as a world: its lists' lengths, scores and texts' tokens, with relevance drawn by rank."""

import ctypes
import functools
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..corpora.candidates import read_run_or_lists
from ..corpora.columns import Source
from ..corpora.judged import read_judged_run
from ..corpora.lists import CandidateList
from ..native.buffers import Floats, Ints, Longs
from ..native.kernels import address_of, invoke, kernel
from ..native.streams import bits, uniform
from ..native.structs import Struct, struct
from ..oracles.prompt import PASSAGE_CUT, QUERY_CUT
from ..support.errors import InputError
from .metrics import Query
from .worlds import TrecDl

# Of `trec-dl`, from just past the strongest first stage in the evidence, on SciFact, to the weakest, on TREC-COVID.
QUALITIES = (2.6, 1.9, 1.4, 1.0, 0.7)


@struct
class _Lists(Struct):
    draw: int  # address of the kernel that draws relevance
    model: int
    count: int
    starts: Longs
    scores: Floats  # empty without scores
    lengths: Ints  # empty without texts
    query_tokens: Ints


@kernel
def _take_list(query: Query, lists: _Lists) -> None:
    number = int(uniform(bits(query.key, -6)) * lists.count) % lists.count
    start = lists.starts[number]
    query.n = min(query.n, lists.starts[number + 1] - start)
    query.k = min(query.k, query.n)
    invoke(lists.draw, (query, lists.model))
    if len(lists.scores):
        query.scores = lists.scores[start:][: query.n]
    if len(lists.lengths):
        query.lengths, query.query_tokens = lists.lengths[start:], lists.query_tokens[number]


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """Each trial takes one of the lists. With no `quality`, trials span the first stages of QUALITIES."""

    run: pd.DataFrame = field(repr=False)
    name: str
    starts: np.ndarray = field(repr=False)
    scores: np.ndarray = field(repr=False)
    lengths: np.ndarray = field(repr=False)  # in tokens, as far as a prompt shows each passage
    query_tokens: np.ndarray = field(repr=False)
    quality: float | None = None

    query_count, qrels = 0, None

    @classmethod
    def of(cls, run: pd.DataFrame, name: str = "the run") -> "Unlabelled":
        """From what `read_judged_run` gives."""
        if run.empty:
            raise InputError(f"{name} holds no candidates")
        codes = pd.factorize(run["query_id"], sort=True)[0]
        lists, starts = run.iloc[np.argsort(codes, kind="stable")], np.append(0, np.bincount(codes).cumsum())
        scores = lists["score"].to_numpy(float)
        scores = scores if run.attrs.get("has_scores", True) and np.isfinite(scores).all() else np.zeros(0)
        if "passage_length" not in lists or not np.any(lists["passage_length"] >= 0):
            return cls(run, name, starts, scores, np.zeros(0, np.int32), np.zeros(0, np.int32))
        passages, queries = lists["passage_length"], lists["query_length"].iloc[starts[:-1]]
        return cls(run, name, starts, scores, _shown(passages, PASSAGE_CUT), _shown(queries, QUERY_CUT))

    def __str__(self) -> str:
        return self.name

    @property
    def list_count(self) -> int:
        return len(self.starts) - 1

    @functools.cached_property
    def first_stages(self) -> list["Unlabelled"]:
        return [replace(self, quality=quality) for quality in QUALITIES]

    def sampler(self, query: Query, errors: list[BaseException]) -> tuple[int, Struct]:
        draw, model = TrecDl(1.0 if self.quality is None else self.quality).sampler(query, errors)
        arrays = {name: getattr(self, name) for name in ("starts", "scores", "lengths", "query_tokens")}
        lists = _Lists(draw=draw, model=ctypes.addressof(model), count=self.list_count, **arrays)
        lists.held["model"] = model
        return address_of(_take_list), lists


def load_unlabelled(
    run: Source, corpus: Source | None, queries_file: Source | None, depth: int | None, name: str
) -> Unlabelled:
    if isinstance(run, list | tuple) and run and all(isinstance(each, CandidateList) for each in run):
        query_ids = [each.query_id for each in run]
    else:
        found = read_run_or_lists(run)
        query_ids = found["query_id"].unique() if isinstance(found, pd.DataFrame) else [it.query_id for it in found]
    every_query = pd.DataFrame({"query_id": query_ids, "doc_id": "", "relevance": 0})
    return Unlabelled.of(read_judged_run(run, every_query, corpus, queries_file, depth, name)[0], name)


def _shown(lengths: "pd.Series | pd.DataFrame", cut: int) -> np.ndarray:
    """A text that was not read counts as the mean of the others."""
    known = lengths.where(lengths >= 0).clip(upper=cut)
    return known.fillna(known.mean()).round().to_numpy(np.int32)
