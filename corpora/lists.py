"""Candidate lists, and the files that hold a record for each query with its candidates inside."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..support.errors import InputError
from .columns import Source, is_path
from .formats import DISTANCE, QUERY_ID, RANK, SCORE, bare
from .frames import parquet_records, with_index
from .opening import files_in, open_text, suffix
from .ordering import contradiction, settle, trec_order
from .records import Record, id_keys, id_of, refuse_lost_ids, text_of
from .text import as_id, holds_json, json_records

_HITS = ("hits", "candidates", "passages", "documents", "docs", "ctxs", "contexts", "results")
_OPENS_HITS = re.compile(rf'"({"|".join(_HITS)})"\s*:\s*\[', re.IGNORECASE)
_RISES_BY_CHANCE = 3  # a longer list whose scores only rise was sorted that way


@dataclass(frozen=True)
class CandidateList:
    """One query and its candidates, in first-stage order.

    Attributes:
        query_id: The query's id.
        query: Its text.
        doc_ids: The id of every candidate.
        passages: The texts of the first few, which are the ones to rerank.
        scores: The first stage's score for every candidate, or None.
    """

    query_id: str
    query: str
    doc_ids: list[str]
    passages: list[str]
    scores: list[float] | None
    retrieved_itself: bool = field(default=False, repr=False)  # the query's own document was left out


@dataclass(frozen=True)
class Listed:
    """A list as its file has it. Texts are made of `query` and `hits` only when they are needed."""

    where: str
    query_id: str
    doc_ids: list[str]
    scores: list[float] | None
    query: Any = None
    hits: Sequence[Any] = ()

    def query_text(self) -> str:
        return text_of(self.query, self.where, of_query=True) or ""

    def passage(self, place: int) -> str | None:
        return text_of(self.hits[place], f"{self.where}, document {self.doc_ids[place]}") if self.hits else None

    @property
    def own_place(self) -> int | None:
        """Of the candidate that has the query's id."""
        return self.doc_ids.index(self.query_id) if self.query_id in self.doc_ids else None

    def filled(self, query: str, passage: Callable[[int], str], depth: int | None, is_self: bool) -> CandidateList:
        """With texts to that depth, and without the query's own document if `is_self`."""
        own = self.own_place if is_self else None
        places = [place for place in range(len(self.doc_ids)) if place != own]
        doc_ids, scores = [self.doc_ids[at] for at in places], self.scores and [self.scores[at] for at in places]
        return CandidateList(self.query_id, query, doc_ids, list(map(passage, places[:depth])), scores, is_self)


def holds_lists(source: Source) -> bool:
    if not is_path(source):
        return _hits_key(next(_rows(source), None)) is not None
    path = files_in(source)[0]
    if suffix(path) == ".parquet":
        return _hits_key(next(parquet_records(path), ("", {}))[1]) is not None
    if not holds_json(path):
        return False
    with open_text(path) as file:
        return bool(_OPENS_HITS.search(file.read(1 << 20)))


def read_lists(source: Source, limit: int | None = None) -> list[Listed]:
    """RankGPT: {query, hits: [{qid, docid, content}]}. rank_llm: {query: {qid, text}, candidates: [{docid, doc}]}."""
    lists: dict[str, Listed] = {}
    unnamed: list[tuple[str, Record]] = []
    named = False
    for number, (where, record) in enumerate(islice(_records(source), limit), 1):
        if (key := _hits_key(record)) is None:
            raise InputError(f"{where}: expected an object with 'query' and a list of 'hits' or 'candidates'")
        hits = [hit if isinstance(hit, dict | Mapping) else {"text": hit} for hit in record[key]]
        about = {name: value for name, value in record.items() if name != key}
        if about and all(map(_lists_ids, record.values())):
            raise InputError(f"{where}: cannot tell whether {key!r} is a query's id: give the run as a table")
        query_id = _query_id(about, hits, where)
        named |= query_id is not None
        if query_id is None and hits:
            unnamed.append((where, about))
        query_id = query_id or (str(number) if hits else f"empty-{number}")
        if query_id in lists:
            raise InputError(f"{where}: query {query_id} appears twice")
        lists[query_id] = _in_order(where, query_id, _instructed_query(about), hits)
    if named and unnamed:
        raise InputError(f"{unnamed[0][0]}: this query has no id, though others have")
    if unnamed:
        refuse_lost_ids([about for _, about in unnamed], unnamed[0][0], of_query=True)
    return list(lists.values())


def as_run(lists: Sequence[Listed | CandidateList]) -> pd.DataFrame:
    """The lists in the form that `read_run` gives."""
    lists = sorted(lists, key=lambda each: (len(each.query_id), each.query_id))
    has_scores = all(each.scores is not None for each in lists if each.doc_ids)
    rows = [
        (each.query_id, doc_id, place + 1, each.scores[place] if has_scores and each.scores else -1.0 - place)
        for each in lists
        for place, doc_id in enumerate(each.doc_ids)
    ]
    run = pd.DataFrame(rows, columns=["query_id", "doc_id", "rank", "score"])
    run.attrs["has_scores"] = has_scores
    return run


def _rows(source: Any) -> Iterator[Any]:
    if isinstance(source, pd.DataFrame):
        frame = with_index(source)
        return (dict(zip(frame.columns, row, strict=True)) for row in frame.itertuples(index=False, name=None))
    return iter(source if isinstance(source, Iterable) and not isinstance(source, Mapping) else [source])


def _records(source: Source) -> Iterator[tuple[str, Any]]:
    if not is_path(source):
        yield from ((f"the candidates, item {number}", row) for number, row in enumerate(_rows(source), 1))
        return
    for path in files_in(source):
        yield from parquet_records(path) if suffix(path) == ".parquet" else json_records(path)


def _hits_key(record: Any) -> Any:
    items = record.items() if isinstance(record, Mapping) else ()
    return next((key for key, value in items if isinstance(value, list | np.ndarray) and bare(key) in _HITS), None)


def _lists_ids(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str | int) for item in value)


def _query(about: Record) -> Any:
    """Beside its query, a record holds whatever else its maker wanted."""
    return next((value for key, value in about.items() if bare(key) == "query"), about)


def _instructed_query(about: Record) -> Any:
    """An instruction says what is relevant, so it is not to be dropped as the rest is."""
    instructions = {key: value for key, value in about.items() if "instruct" in bare(key)}
    return {"query": _query(about), **instructions} if instructions else _query(about)


def _query_id(about: Record, hits: list[Record], where: str) -> str | None:
    query = _query(about)
    holders = [about, query if isinstance(query, Mapping) else {}, *hits]
    named = {
        as_id(holder[key], "the query's id", where)
        for holder in holders
        for key in id_keys(tuple(holder), True)[0][:1]
        if holder[key] is not None and bare(key) in QUERY_ID[:-2]
    }
    if len(named) > 1:
        raise InputError(f"{where}: one list holds the queries {' and '.join(sorted(named)[:2])}")
    return named.pop() if named else id_of(holders[1], where, of_query=True) or id_of(about, where, of_query=True)


def _in_order(where: str, query_id: str, query: Any, hits: list[Record]) -> Listed:
    names = [id_of(hit, where) for hit in hits]
    if not any(names):
        refuse_lost_ids(hits, where, of_query=False)
        names = [str(number) for number in range(1, len(hits) + 1)]
    doc_ids = [as_id(name, f"candidate {number}'s id", where) for number, name in enumerate(names, 1)]
    if len(set(doc_ids)) < len(doc_ids):
        twice = pd.Series(doc_ids).value_counts().index[0]
        raise InputError(f"{where}: document {twice} appears twice in query {query_id}")
    scores, ranks = _numbers(hits, SCORE, where), _numbers(hits, RANK, where)
    if scores is None and (distances := _numbers(hits, DISTANCE, where)) is not None:
        scores = -distances
    if scores is None or np.ptp(scores) == 0:
        order = np.arange(len(hits)) if ranks is None else np.argsort(ranks, kind="stable")
    else:
        scores, order = _by_score(f"{where}, query {query_id}", pa.array(doc_ids), scores, ranks)
    ordered_scores = None if scores is None else scores[order].tolist()
    return Listed(where, query_id, [doc_ids[i] for i in order], ordered_scores, query, [hits[i] for i in order])


def _by_score(
    where: str, doc_ids: pa.Array, scores: np.ndarray, ranks: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Scores that fall as relevance does, and the order: as for the same list saved as a run."""
    queries = np.zeros(len(scores), int)
    order = trec_order(queries, scores, doc_ids)
    if ranks is None:
        if (steps := np.diff(scores)).min() >= 0 and np.count_nonzero(steps) > _RISES_BY_CHANCE:
            advice = "name them distance if the first candidate is the best, or else list the best first"
            raise InputError(f"{where}: the scores rise down the list, and so contradict its order: {advice}")
    elif (
        contradiction(queries, scores, ranks, order)
        and settle(queries, scores, ranks, lambda cause: InputError(f"{where}: {cause}")) == "distances"
    ):
        return -scores, trec_order(queries, -scores, doc_ids)
    return scores, order


def _numbers(hits: list[Record], names: tuple[str, ...], where: str) -> np.ndarray | None:
    keys = {bare(key): key for key in {key for hit in hits for key, value in hit.items() if value is not None}}
    if (key := next((keys[name] for name in names if name in keys), None)) is None:
        return None
    values = []
    for number, hit in enumerate(hits, 1):
        try:
            values.append(float(hit[key]))
        except (KeyError, TypeError, ValueError):
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise InputError(f"{where}: candidate {number}'s {key} {hit.get(key)!r:.40} is not a finite number")
    return np.array(values)
