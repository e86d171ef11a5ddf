"""Candidate lists with their texts: what a real judge reranks."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ..support.errors import InputError
from . import datasets
from .columns import Source, is_path, name_of, read_columns, settled
from .lists import CandidateList, Listed, as_run, holds_lists, read_lists
from .opening import files_in, plain_name
from .records import BODIES, TITLES
from .selves import is_the_query, own_rows
from .texts import CORPUS_NAMES, read_texts, text_files
from .trec import RUN, ordered_run, read_run

Selection = int | Sequence[str] | None

_TEXTS = (*TITLES, *(name for name in BODIES if name not in ("question", "doc", "document")), "doctext", "passagetext")
_RUN_WITH_TEXT = replace(
    RUN,
    aliases={**RUN.aliases, "query": ("querytext", "query", "question"), **{name: (name,) for name in _TEXTS}},
    optional=(*RUN.optional, "query", *_TEXTS),
)


def read_candidates(
    source: Source,
    corpus: Source | None = None,
    queries_file: Source | None = None,
    depth: int | None = None,
    queries: Selection = None,
    needs_text: bool = True,
) -> list[CandidateList]:
    """Read each query's candidates with their texts, for `rerank_lists` and `record`. docs/files.md lists the formats.

    Args:
        source: A file of candidates with text, or a run in any form that `read_run` takes.
        corpus: The passages' texts, which a run lacks: a BEIR folder, an `ir_datasets` id, or a file, DataFrame or
            dict of passages by id.
        queries_file: The queries' texts, where `corpus` does not bring them: a file, DataFrame or dict by id.
        depth: How many of each query's candidates will be reranked, and so need a text. By default, all.
        queries: Keep only the first so many queries, or those with these ids.
        needs_text: False leaves a missing text empty, which is enough for a `Replay`.
    """
    for name, count in (("depth", depth), ("queries", queries)):
        if isinstance(count, int) and count < 1:
            raise InputError(f"{name} must be at least 1, not {count}")
    name = name_of(source, "the run")
    if corpus is None and is_path(source) and datasets.is_id(source) and needs_text:
        corpus = source
    found = read_run_or_lists(source, queries if isinstance(queries, int) else None)
    lists = _select(listed(found, name) if isinstance(found, pd.DataFrame) else found, queries, name)
    if not needs_text:
        return _without_texts(lists, corpus, queries_file, depth)
    if corpus is None and isinstance(found, pd.DataFrame):
        raise InputError(f"{name} is a run, which holds no text: give --corpus (and --queries-file for a TSV corpus)")
    return with_texts(lists, corpus, queries_file, depth)


def read_run_or_lists(source: Source, limit: int | None = None) -> pd.DataFrame | list[Listed]:
    """Lists if the source may hold texts, and otherwise what `read_run` gives. Lists past `limit` may go unread."""
    source = settled(source)
    if is_path(source) and datasets.is_id(source):
        return read_run(source)
    if is_path(source) and any(plain_name(path).stem in CORPUS_NAMES for path in files_in(source)):
        raise InputError(f"{source} holds a collection: give a run, and this as --corpus")
    if holds_lists(source):
        return read_lists(source, limit)
    columns = read_columns(source, _RUN_WITH_TEXT, "the run")
    run, table = ordered_run(columns), columns.table
    if not (texts := [name for name in _TEXTS if name in table.column_names]):
        return run
    query_ids, doc_ids = table["query_id"].to_pylist(), table["doc_id"].to_pylist()
    hits = dict(zip(zip(query_ids, doc_ids, strict=True), table.select(texts).to_pylist(), strict=True))
    queries: dict[str, str] = {}
    for row, text in enumerate(table["query"].to_pylist() if "query" in table.column_names else ()):
        is_only_an_id = text == query_ids[row] and " " not in text  # a column named query may hold ids
        if text and not is_only_an_id and queries.setdefault(query_ids[row], text) != text:
            raise columns.error(row, f"query {query_ids[row]} appears again with a different text")
    return [
        replace(each, query=queries.get(each.query_id), hits=[hits[each.query_id, doc] for doc in each.doc_ids])
        for each in listed(run, name_of(source, "the run"))
    ]


def listed(run: pd.DataFrame, name: str) -> list[Listed]:
    has_scores = run.attrs.get("has_scores", True)
    return [
        Listed(name, str(query_id), rows["doc_id"].tolist(), rows["score"].tolist() if has_scores else None)
        for query_id, rows in run.groupby("query_id", sort=False)
    ]


def with_texts(
    lists: Sequence[Listed], corpus: Source | None, queries_file: Source | None, depth: int | None
) -> list[CandidateList]:
    """Passages come from the corpus if there is one, and otherwise from the lists."""
    queries = _query_texts(lists, corpus, queries_file)  # before the long read of the corpus
    documents, corpus_name = None, None if corpus is None else name_of(corpus, "the corpus")
    if corpus is not None:
        reach = depth and depth + 1  # a query's own document may go
        wanted = {doc_id for each in lists for doc_id in each.doc_ids[:reach]}
        documents = read_texts(corpus, wanted | {each.query_id for each in lists if each.query_id in each.doc_ids})

    def filled(each: Listed) -> CandidateList:
        def passage(place: int) -> str | None:
            return each.passage(place) if documents is None else documents.get(each.doc_ids[place])

        def required(place: int) -> str:
            if (text := passage(place)) is None:
                cause = f"no text for document {each.doc_ids[place]}, a candidate of query {each.query_id}"
                raise InputError(f"{corpus_name or each.where}: {cause}")
            return text

        query, own = queries[each.query_id], each.own_place
        return each.filled(query, required, depth, own is not None and is_the_query(query, passage(own) or ""))

    candidates = [filled(each) for each in lists]
    if {text for each in candidates for text in each.passages} == {""}:
        raise InputError(f"{corpus_name or lists[0].where}: every text is empty")
    return candidates


def _select(lists: list[Listed], queries: Selection, name: str) -> list[Listed]:
    if queries is None or isinstance(queries, int):
        chosen = lists[:queries]
    else:
        wanted = {queries} if isinstance(queries, str) else set(map(str, queries))
        chosen = [found for found in lists if found.query_id in wanted]
        if missing := wanted - {found.query_id for found in chosen}:
            raise InputError(f"{name} has no query {min(missing)}")
    if not chosen:
        raise InputError(f"{name} holds no queries")
    return chosen


def _query_texts(lists: Sequence[Listed], corpus: Source | None, queries_file: Source | None) -> dict[str, str]:
    texts = {each.query_id: each.query_text() for each in lists}
    unnamed = [each for each in lists if not texts[each.query_id]]
    if unnamed and queries_file is None and corpus is not None:
        if not (is_path(corpus) and (datasets.is_id(corpus) or text_files(corpus, of_query=True))):
            raise InputError(f"{name_of(corpus, 'the corpus')} holds no queries: give --queries-file")
        queries_file = corpus
    if unnamed and queries_file is not None:
        texts |= read_texts(queries_file, {each.query_id for each in unnamed}, of_query=True)
    for each in unnamed:
        if not texts[each.query_id]:
            where = each.where if queries_file is None else name_of(queries_file, "the queries")
            raise InputError(f"{where}: no text for query {each.query_id}")
    return texts


def _without_texts(
    lists: list[Listed], corpus: Source | None, queries_file: Source | None, depth: int | None
) -> list[CandidateList]:
    """The same candidates as with texts, which are consulted only about a document that has its query's id."""
    suspects = [(each, place) for each in lists if (place := each.own_place) is not None]
    if suspects and (corpus is not None or all(each.query_text() and each.passage(at) for each, at in suspects)):
        checked = with_texts([each for each, _ in suspects], corpus, queries_file, 1)
        selves = {each.query_id for each in checked if each.retrieved_itself}
    else:
        run = as_run(lists if suspects else [])
        selves = set(run["query_id"][own_rows(run)])
    return [
        each.filled(each.query_text(), lambda at, each=each: each.passage(at) or "", depth, each.query_id in selves)
        for each in lists
    ]
