"""Runs, texts and qrels by ir_datasets id, such as msmarco-passage/trec-dl-2019/judged."""

import importlib.util
import re
from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..support.errors import InputError, import_extra

PREFIX = "irds:"  # as PyTerrier writes it; optional


def is_id(source: str | Path) -> bool:
    """Whether `source` names a data set. A file or folder of that name wins."""
    name = str(source)
    if name.startswith(PREFIX):
        return True
    if Path(name).expanduser().exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)*", name):
        return False
    if importlib.util.find_spec("ir_datasets") is None:
        if Path(name).suffix:
            return False
        raise InputError(f"{name}: no such file or folder (an ir_datasets id needs pip install '.[ir]')")
    try:
        import_extra("ir_datasets", "ir").load(name)
    except KeyError:
        return False
    return True


def run(name: str) -> pd.DataFrame:
    """The data set's own first stage."""
    rows = ((row.query_id, row.doc_id, row.score) for row in _load(name, "scoreddocs").scoreddocs_iter())
    frame = pd.DataFrame(rows, columns=["query_id", "doc_id", "score"]).drop_duplicates(["query_id", "doc_id"])
    if np.ptp(frame["score"].to_numpy()) == 0:  # MS MARCO's top-1000 files: no scores, and no order either
        raise InputError(f"{name} lists candidates without scores: give a run, and this id as --corpus")
    return frame


def texts(name: str, part: str, wanted: Set[str]) -> dict[str, str]:
    if part == "queries":
        rows = _load(name, "queries").queries_iter()
        return {row.query_id: row.default_text().strip() for row in rows if row.query_id in wanted}
    return {row.doc_id: row.default_text().strip() for row in _load(name, "docs").docs_store().get_many_iter(wanted)}


def qrels(name: str) -> pd.DataFrame:
    rows = ((row.query_id, row.doc_id, row.relevance) for row in _load(name, "qrels").qrels_iter())
    frame = pd.DataFrame(rows, columns=["query_id", "doc_id", "relevance"])
    return frame.drop_duplicates(["query_id", "doc_id"], keep="last", ignore_index=True)


def _load(name: str, part: str) -> Any:
    try:
        dataset = import_extra("ir_datasets", "ir").load(name.removeprefix(PREFIX))
    except KeyError:
        raise InputError(f"ir_datasets has no data set {name.removeprefix(PREFIX)!r}") from None
    if not dataset.has(part):
        advice = ": give a run, and this id as --corpus" if part == "scoreddocs" else ""
        raise InputError(f"{name} has no {part}{advice}")
    return dataset
