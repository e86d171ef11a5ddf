"""The passages that `rerank` is given, in any container whose meaning is plain."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import pandas as pd

from ..corpora.formats import QUERY_ID, bare
from ..corpora.frames import with_index
from ..corpora.records import id_of, text_of
from ..support.errors import InputError


def read_passages(passages: Any) -> tuple[list[str], list[Any]]:
    """Their texts and their ids: a dict's keys, an id column, an index, or else their positions."""
    if isinstance(passages, str | bytes | Set) or not isinstance(passages, Iterable):
        raise InputError(f"passages must be a list of texts in first-stage order, not {passages!r:.40}")
    labels = None
    if isinstance(passages, pd.DataFrame):
        if passages.columns.has_duplicates:
            raise InputError(f"the passages have two columns named {passages.columns.value_counts().index[0]}")
        frame = with_index(passages).astype(object)
        items, labels = frame.where(frame.notna(), None).to_dict("records"), passages.index.tolist()
    elif isinstance(passages, pd.Series):
        items, labels = passages.tolist(), passages.index.tolist()
    elif isinstance(passages, Mapping):
        items, labels = list(passages.values()), list(passages)
        if "text" in map(bare, labels):
            raise InputError("a dict of passages maps each id to its text: give one passage, or columns, as a table")
    else:
        items = list(passages)
    ids: list[Any] = labels or list(range(len(items)))
    texts = []
    for at, item in enumerate(items):
        where = f"passage {ids[at]}"
        text = item
        if isinstance(item, Mapping):  # a null is a text that is missing, and not an empty one
            text = text_of({key: value for key, value in item.items() if value is not None}, where)
        if not isinstance(text, str):
            raise InputError(f"{where} has no text: it is {item!r:.80}")
        texts.append(text)
    if items and all(isinstance(item, Mapping) for item in items):
        _check_one_ranked_list(pd.DataFrame(items).rename(columns=bare))
        named = [id_of(item, f"passage {label}") for item, label in zip(items, ids, strict=True)]
        if any(named) and not isinstance(passages, Mapping):
            if None in named:
                raise InputError(f"passage {ids[named.index(None)]} has no id, though others have")
            ids = named
    return texts, ids


def _check_one_ranked_list(rows: pd.DataFrame) -> None:
    for name, column in rows.items():
        if name in QUERY_ID and name != "topic" and column.astype(str).nunique() > 1:
            raise InputError(f"the passages belong to several queries (see {name}): rerank each, or use rerank_lists")
        if name == ("rank" if "rank" in rows else "score") and pd.api.types.is_numeric_dtype(column):
            values = column.dropna()  # a score may be a distance, so it may rise
            if not (values.is_monotonic_increasing or (name == "score" and values.is_monotonic_decreasing)):
                raise InputError(f"the passages are not in the order of their {name}: sort them, best first")
