"""A run as a world holds it: without queries that retrieve themselves, and with its texts' lengths if it has texts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .candidates import listed, read_run_or_lists, with_texts
from .columns import Source
from .lists import CandidateList, Listed, as_run
from .selves import own_rows
from .tokens import estimate_tokens


def read_judged_run(
    source: Source,
    qrels: pd.DataFrame,
    corpus: Source | None,
    queries_file: Source | None,
    depth: int | None,
    name: str,
) -> tuple[pd.DataFrame, int]:
    """The run, and how many candidates were left out for being their own query. Only judged queries need texts."""
    if isinstance(source, list | tuple) and source and all(isinstance(each, CandidateList) for each in source):
        return _with_lengths(source, []), 0  # whoever read them left those out
    found = read_run_or_lists(source)
    if corpus is None and (isinstance(found, pd.DataFrame) or not _have_texts(found, depth)):
        run = found if isinstance(found, pd.DataFrame) else as_run(found)
        if (own := own_rows(run, qrels)).any():
            run = run.loc[~own].reset_index(drop=True)
            run["rank"] = run.groupby("query_id", sort=False).cumcount() + 1
        return run, int(own.sum())
    lists = listed(found, name) if isinstance(found, pd.DataFrame) else found
    query_ids = set(qrels["query_id"].unique())
    judged = [each for each in lists if each.query_id in query_ids]
    unjudged = [each for each in lists if each.query_id not in query_ids]
    filled = with_texts(judged, corpus, queries_file, depth) if judged else []
    return _with_lengths(filled, unjudged), sum(each.retrieved_itself for each in filled)


def _have_texts(lists: list[Listed], depth: int | None) -> bool:
    return all(
        each.query_text() and all(each.passage(place) is not None for place in range(len(each.doc_ids[:depth])))
        for each in lists
    )


def _with_lengths(lists: Sequence[CandidateList], others: list[Listed]) -> pd.DataFrame:
    run = as_run([*lists, *others])
    if any(any(each.passages) for each in lists):
        passages, queries = np.full((2, len(run)), -1, np.int32)
        rows = run.groupby("query_id", sort=False).indices
        for each in (each for each in lists if each.doc_ids):
            passages[rows[each.query_id][: len(each.passages)]] = estimate_tokens(each.passages)
            queries[rows[each.query_id]] = estimate_tokens([each.query])
        run["passage_length"], run["query_length"] = passages, queries
    return run
