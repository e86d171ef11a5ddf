"""Queries that retrieve themselves.

In ArguAna a query is also a document of the corpus, under the same id, and BEIR's evaluation drops every candidate that
has its query's id. Elsewhere such ids meet by chance, or name the right answer, so we first ask which is the case.
"""

import numpy as np
import pandas as pd

_FEWEST_QUERIES = 5  # that must retrieve their own number first, before that is more than chance


def is_the_query(query: str, passage: str) -> bool:
    """For a candidate that has its query's id. A title may stand before the text."""
    words = query.casefold().split()
    return passage.casefold().split()[-len(words) :] == words


def own_rows(run: pd.DataFrame, qrels: pd.DataFrame | None = None) -> np.ndarray:
    """Which rows of a run are their own query, when there are no texts to tell."""
    same = (run["query_id"] == run["doc_id"]).to_numpy(bool, copy=True)
    if not same.any():
        return same
    if qrels is not None and np.any((qrels["query_id"] == qrels["doc_id"]) & (qrels["relevance"] > 0)):
        return np.zeros(len(run), bool)
    first = np.count_nonzero(run["rank"][same] == 1)
    if first < max(_FEWEST_QUERIES, run["query_id"].nunique() / 2):
        same[same] = ~run.loc[same, "doc_id"].str.isdecimal().to_numpy(bool)
    return same
