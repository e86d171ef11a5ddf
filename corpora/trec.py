"""TREC runs and qrels."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..outputs.files import atomic_file
from ..support.errors import InputError
from ..support.limits import MAX_RELEVANCE
from . import datasets
from .columns import Columns, Source, is_path, read_columns, settled
from .formats import DISTANCE, DOC_ID, QUERY_ID, RANK, SCORE, Format, pc
from .lists import as_run, holds_lists, read_lists
from .ordering import contradiction, settle, trec_order

RUN = Format(
    description="a TREC run (query_id Q0 doc_id rank score tag), or a header naming query_id, doc_id and score",
    aliases={"query_id": QUERY_ID, "doc_id": DOC_ID, "score": SCORE, "distance": DISTANCE, "rank": RANK},
    required=(("query_id",), ("doc_id",), ("score", "distance", "rank")),
    headerless={
        6: {"query_id": 0, "doc_id": 2, "rank": 3, "score": 4},
        5: {"query_id": 0, "doc_id": 2, "rank": 3, "score": 4},
        3: {"query_id": 0, "doc_id": 1, "rank": 2},  # MS MARCO
    },
    numeric=("score", "distance", "rank"),
    optional=("rank",),
    hints=("rank",),
    nested=("score", "rank"),
)
QRELS = Format(
    description="TREC qrels (query_id 0 doc_id relevance), or a header naming query_id, doc_id and relevance",
    aliases={"query_id": QUERY_ID, "doc_id": DOC_ID, "relevance": ("relevance", "rel", "label", "grade", "score")},
    required=(("query_id",), ("doc_id",), ("relevance",)),
    headerless={4: {"query_id": 0, "doc_id": 2, "relevance": 3}, 3: {"query_id": 0, "doc_id": 1, "relevance": 2}},
    numeric=("relevance",),
    nested=("relevance", "relevance"),
)
_ROWS_IN_CACHE = 1 << 14


def read_run(source: Source) -> pd.DataFrame:
    """Columns query_id, doc_id, rank (from 1) and score, with queries sorted by id and each in first-stage order.

    That order is trec_eval's: by falling score, and equal scores put the greater doc_id first. Distances are negated.
    A run with ranks and no scores gets -rank as its score, and `attrs["has_scores"]` is False.
    """
    source = settled(source)
    if is_path(source) and datasets.is_id(source):
        source = datasets.run(str(source))
    return as_run(read_lists(source)) if holds_lists(source) else ordered_run(read_columns(source, RUN, "the run"))


def ordered_run(columns: Columns) -> pd.DataFrame:
    query_ids, queries = _number_queries(columns.table["query_id"])
    scores, given_ranks = _scores_and_ranks(columns)
    has_scores = scores is not None
    if scores is None:
        scores, given_ranks = -_ranks(columns, queries), None
    # Group by query, then sort and check a few queries at a time, which stay in the processor's cache.
    order = np.argsort(queries.astype(np.min_scalar_type(len(query_ids))), kind="stable")
    doc_ids = columns.table["doc_id"].cast(pa.large_string()).combine_chunks()
    sizes = np.bincount(queries)
    starts, grouped = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    ranks, ordered_scores, query_parts, doc_parts = np.empty_like(order), np.empty_like(scores), [], []
    firsts = starts[np.flatnonzero(np.diff(starts // _ROWS_IN_CACHE, prepend=-1))]
    for start, stop in pairwise([*firsts.tolist(), len(order)]):
        rows = order[start:stop]
        numbers, documents = grouped[start:stop], pc.take(doc_ids, rows, boundscheck=False)
        if repeat := _first_repeat(numbers, documents):
            first, second = rows[repeat]
            cause = f"document {doc_ids[first]} appears twice in query {query_ids[queries[first]]}"
            raise columns.error(second, cause, first)
        as_listed = scores[rows]
        within = trec_order(numbers, as_listed, documents)
        ranks[start:stop] = np.arange(start + 1, stop + 1) - starts[numbers]
        ordered_scores[start:stop] = as_listed[within]
        if given_ranks is not None and (pair := contradiction(numbers, as_listed, given_ranks[rows], within)):
            error = partial(columns.error, rows[pair[0]], also=rows[pair[1]])
            sign = -1 if settle(queries, scores, given_ranks, error) == "distances" else 1
            table = columns.table.select(["line", "query_id", "doc_id"]).append_column("score", [sign * scores])
            return ordered_run(replace(columns, table=table))
        query_parts.append(pc.take(query_ids, numbers, boundscheck=False))
        doc_parts.append(pc.take(documents, within, boundscheck=False))
    ids = {"query_id": pa.chunked_array(query_parts).to_pandas(), "doc_id": pa.chunked_array(doc_parts).to_pandas()}
    frame = pd.DataFrame({**ids, "rank": ranks, "score": ordered_scores}, copy=False)
    frame.attrs["has_scores"] = has_scores
    return frame


def read_qrels(source: Source) -> pd.DataFrame:
    """Columns query_id, doc_id and relevance, sorted by id. Negative grades are kept: trec_eval gives them no gain."""
    if is_path(source) and datasets.is_id(source):
        return datasets.qrels(str(source))
    columns = read_columns(source, QRELS, "the qrels")
    grades = columns.table["relevance"].to_numpy()
    if (bad := np.flatnonzero((grades != np.round(grades)) | (abs(grades) > MAX_RELEVANCE))).size:
        raise columns.error(bad[0], f"relevance {grades[bad[0]]:g} is not a whole number up to {MAX_RELEVANCE:,}")
    _, queries = _number_queries(columns.table["query_id"])
    keys = pa.table({"query": queries, "doc_id": columns.table["doc_id"]})
    order = pc.sort_indices(keys, [("query", "ascending"), ("doc_id", "ascending")]).to_numpy()
    table, queries, grades = columns.table.take(order), queries[order], grades[order]
    repeats = (np.diff(queries) == 0) & pc.equal(table["doc_id"][1:], table["doc_id"][:-1]).to_numpy()
    if (clashes := np.flatnonzero(repeats & (np.diff(grades) != 0))).size:
        row = clashes[0]
        cause = f"document {table['doc_id'][row]} has two grades in query {table['query_id'][row]}"
        raise columns.error(order[row + 1], cause, order[row])
    qrels = table.select(["query_id", "doc_id"]).append_column("relevance", pa.array(grades.astype(np.int64)))
    return qrels.filter(np.append(True, ~repeats)).to_pandas()


def write_run(rankings: pd.DataFrame | Mapping[str, Sequence[str]], path: str | Path, tag: str = "duelrank") -> None:
    """Write each query's documents in the order given, with scores that fall strictly so that no reader reorders them.

    `rankings` maps a query_id to its doc_ids, or is a frame with those two columns.
    """
    if isinstance(rankings, pd.DataFrame):
        rankings = {str(query_id): list(rows) for query_id, rows in rankings.groupby("query_id", sort=False)["doc_id"]}
    tag = "_".join(tag.split()) or "duelrank"
    with atomic_file(path) as raw, io.TextIOWrapper(raw, encoding="utf-8", newline="\n") as file:
        for query_id, doc_ids in rankings.items():
            check_ids([query_id, *doc_ids], str(path))
            if len(set(doc_ids)) < len(doc_ids):
                raise InputError(f"{path}: a document appears twice in query {query_id}")
            top = len(doc_ids) + 1
            file.writelines(f"{query_id} Q0 {doc} {rank} {top - rank} {tag}\n" for rank, doc in enumerate(doc_ids, 1))


def check_ids(ids: Sequence[str], where: str) -> None:
    for name in map(str, ids):
        if len(name.encode(errors="replace").split()) != 1:
            raise InputError(f"{where}: a TREC run cannot hold the id {name!r}: it is empty or has a space")


def _number_queries(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids in natural order (9 before 10), so that the order of lines never matters, and each row's."""
    encoded = column.dictionary_encode().combine_chunks()
    ids = encoded.dictionary
    order = np.lexsort((pc.rank(ids).to_numpy(), pc.binary_length(ids).to_numpy()))
    return ids.take(order).cast(pa.large_string()), np.argsort(order).astype(np.int32)[encoded.indices.to_numpy()]


def _scores_and_ranks(columns: Columns) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Each as the run gives it, or None. Scores that are all the same say less than ranks that are not."""
    names = columns.table.column_names
    scores, distances, ranks = (
        columns.table[name].to_numpy() if name in names else None for name in ("score", "distance", "rank")
    )
    scores = scores if distances is None else -distances
    if scores is not None and ranks is not None and not columns.attrs.get("has_scores", True):
        scores = None if (scores == -np.round(abs(scores))).all() else scores  # still the ranks that we negated
    if scores is not None and ranks is not None and (scores[0] == scores).all() and np.ptp(ranks) > 0:
        return None, ranks
    return scores, ranks


def _ranks(columns: Columns, queries: np.ndarray) -> np.ndarray:
    ranks = columns.table["rank"].to_numpy().astype(float)
    columns.refuse(~np.isfinite(ranks), "the rank is missing, or is not a finite number")
    if not columns.has_header and "score" not in columns.table.column_names:
        expected = pd.Series(queries).groupby(queries).cumcount().to_numpy() + min(ranks[0], 1)
        cause = "the third column may be a rank or a score: add the header 'query_id doc_id rank' or '... score'"
        columns.refuse((ranks != expected) | (ranks != np.round(abs(ranks))), cause)
    return ranks


def _first_repeat(queries: np.ndarray, doc_ids: pa.Array) -> list[int]:
    """Two rows with the same query and document, if there are any."""
    encoded = doc_ids.dictionary_encode()
    count = len(encoded.dictionary)
    keys = (queries - queries[0]).astype(np.int64) * count + encoded.indices.to_numpy()
    ordered = np.sort(keys.astype(np.min_scalar_type(max(keys[-1] + count, 1 << 16))))  # narrower keys sort faster
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.flatnonzero(keys == repeated[0])[:2].tolist() if repeated.size else []
