"""Queries' and documents' texts by id: from JSON, Parquet, a table or topics, in one file or in many."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from ..support.errors import InputError
from . import datasets
from .columns import Source, is_path
from .frames import parquet_records, with_index
from .opening import files_in, holds_files, open_text, plain_name, suffix
from .records import Record, id_keys, id_of, names_text, text_of
from .skimming import skim
from .text import JSON_SUFFIXES, as_id, csv_rows, holds_json, json_records, line_error, opens_quote, unquoted
from .topics import holds_topics, read_topics

Entries = Iterator[tuple[str, str, Any]]  # the place, the id, and the text or the record that holds it

CORPUS_NAMES, _QUERIES_NAMES = ("corpus", "collection"), ("queries", "topics")
_TEXT_SUFFIXES = (*JSON_SUFFIXES, ".tsv", ".csv", ".parquet", ".txt", ".xml", "")
_HEADER_WITHIN_ROWS, _HEADER_WITHIN_LINES = 20, 200


def read_texts(source: Source, wanted: Set[str], of_query: bool = False) -> dict[str, str]:
    """The texts of the wanted ids. Files stream past, so a corpus of any size fits."""
    if not is_path(source):
        entries = _python_entries(source, wanted, of_query)
    elif datasets.is_id(source):
        return datasets.texts(str(source), "queries" if of_query else "corpus", wanted)
    else:
        paths = text_files(source, of_query) or files_in(source)
        entries = chain.from_iterable(_file_entries(path, wanted, of_query) for path in paths)
    texts: dict[str, str] = {}
    for where, name, record in entries:
        if (text := text_of(record, where, of_query)) is None:
            raise InputError(f"{where}: id {name} has nothing under text, title or a key of that kind")
        if texts.setdefault(name, text) != text:
            raise InputError(f"{where}: id {name} appears again with a different text")
    return texts


def text_files(source: str | Path, of_query: bool) -> list[str | Path]:
    """The files of a folder or an archive that hold its queries, or its documents."""
    if not holds_files(source):
        return []
    paths = [path for path in files_in(source) if suffix(path) in _TEXT_SUFFIXES]
    names = _QUERIES_NAMES if of_query else CORPUS_NAMES
    named = [path for path in paths if plain_name(path).stem in names]
    if named:  # BEIR's and MS MARCO's layout; the same texts may lie there in a second format too
        nearest = min(len(Path(path).parts) for path in named)
        return list({Path(path).parent: path for path in reversed(named) if len(Path(path).parts) == nearest}.values())

    def is_part_of(path: str | Path, kinds: tuple[str, ...]) -> bool:
        return any(kind in part.lower() for part in Path(path).relative_to(source).parts for kind in kinds)

    shards = [path for path in paths if is_part_of(path, names) and not is_part_of(path, ("qrels",))]
    return shards if shards or of_query else [p for p in paths if not is_part_of(p, (*_QUERIES_NAMES, "qrels"))]


def _file_entries(path: str | Path, wanted: Set[str], of_query: bool) -> Entries:
    if suffix(path) == ".parquet":
        return _record_entries(parquet_records(path), wanted, of_query)
    if holds_json(path):
        return _record_entries(json_records(path), wanted, of_query)
    if of_query and holds_topics(path):
        return _topic_entries(path, wanted)
    return _table_entries(path, wanted, of_query)


def _python_entries(source: Any, wanted: Set[str], of_query: bool) -> Entries:
    where = "the queries" if of_query else "the corpus"
    if isinstance(source, pd.Series | Mapping):
        return _keyed_entries(where, source, wanted)
    rows = with_index(source).to_dict("records") if isinstance(source, pd.DataFrame) else source
    if not isinstance(rows, Iterable):
        raise InputError(f"{where} must be a path, a DataFrame or a dict, not {source!r:.40}")
    return _record_entries(((f"{where}, row {number}", row) for number, row in enumerate(rows, 1)), wanted, of_query)


def _record_entries(records: Iterable[tuple[str, Record]], wanted: Set[str], of_query: bool) -> Entries:
    for count, (where, record) in enumerate(records):
        if not isinstance(record, (dict, Mapping)):
            raise InputError(f"{where}: expected an id and a text, each under its key; found {record!r:.40}")
        if count == 0 and _is_keyed(record, of_query):
            for place, keyed in chain([(where, record)], records):
                yield from _keyed_entries(place, keyed, wanted)
        elif (name := id_of(record, where, of_query)) is None:
            key = "qid" if of_query else "docid"
            raise InputError(f"{where}: no id among the keys {str(list(record))[1:-1]:.200}: put it under {key}")
        elif name in wanted:
            yield where, name, record


def _is_keyed(record: Record, of_query: bool) -> bool:
    """Whether the object is {id: text}, as BEIR holds a corpus in memory, and not about one document."""
    if len(record) > 100:
        return True
    return not any(id_keys(tuple(record), of_query)) and not any(names_text(key, of_query) for key in record)


def _keyed_entries(where: str, texts: Any, wanted: Set[str]) -> Entries:
    for key, record in texts.items():
        if (name := as_id(key, "an id", where)) in wanted:
            yield where, name, record


def _topic_entries(path: str | Path, wanted: Set[str]) -> Entries:
    for where, number, query in read_topics(path):
        # TREC's qrels write topic 051 as 51, and topic MB001 as 1.
        if name := next((name for name in (number, re.sub(r"^(MB)?0*", "", number)) if name in wanted), None):
            yield where, name, query


def _table_entries(path: str | Path, wanted: Set[str], of_query: bool) -> Entries:
    header: list[str] = []
    id_column = 0
    with open_text(path) as file:  # a spreadsheet saves with commas under any name
        is_csv = suffix(path) == ".csv" or (
            suffix(path) == ".tsv" and bool(re.fullmatch(r"[^\s,;]+[,;][^\t]*", file.read(1 << 14)))
        )
    for count, (line, cells) in enumerate(_csv_rows(path) if is_csv else _tab_rows(path, wanted)):
        if not header and count < _HEADER_WITHIN_ROWS and (found := _id_column(cells, wanted, of_query)) is not None:
            header, id_column = [unquoted(cell) for cell in cells], found
            while not header[-1]:
                header.pop()
        elif len(cells) > id_column and (name := _wanted_id(cells[id_column], wanted)):
            texts = [cell.strip() if is_csv else unquoted(cell) for cell in cells]
            while len(texts) > max(len(header), 2) and not texts[-1]:
                texts.pop()
            if len(texts) > max(len(header), 2) and (header or is_csv):
                raise line_error(path, line, f"expected {max(len(header), 2)} columns, found {len(texts)}")
            yield f"{path}, line {line}", name, _row(header, texts, id_column)


def _row(header: list[str], texts: list[str], id_column: int) -> Any:
    if not header:
        return " ".join(filter(None, texts[1:]))
    cells = list(zip(header, chain(texts, [""] * len(header)), strict=False))
    return {name: text for at, (name, text) in enumerate(cells) if name and at != id_column}


def _wanted_id(cell: str, wanted: Set[str]) -> str | None:
    """The quotes may be the id's own."""
    if (name := cell.strip()) in wanted or (name[:1] == '"' and (name := unquoted(name)) in wanted):
        return name
    return None


def _tab_rows(path: str | Path, wanted: Set[str]) -> Iterator[tuple[int, list[str]]]:
    """MS MARCO's passages hold unbalanced quotes, so a line with a tab always starts a row."""
    start, cells = 0, []
    with open_text(path) as file:
        for number, line in skim(file, wanted, head=_HEADER_WITHIN_LINES):
            if "\t" in line:
                yield start, cells
                start, cells = number, line.lstrip("\ufeff").split("\t")  # files joined with cat keep their BOMs
            elif cells and opens_quote(cells[-1]):
                cells[-1] += line
            elif words := line.split(None, 1):
                if cells and cells[0] in wanted and words[0] not in wanted:
                    raise line_error(path, number, "no tab after an id: is this the rest of the text above?")
                yield start, cells
                start, cells = number, words
    yield start, cells


def _csv_rows(path: str | Path) -> Iterator[tuple[int, list[str]]]:
    with open_text(path) as file:
        head = file.readlines(1 << 14)
        marks = [match[0] for line in head if (match := re.search("[,;\t]", line))]
        yield from csv_rows(path, chain(head, file), max(",;\t", key=marks.count), 1)


def _id_column(cells: list[str], wanted: Set[str], of_query: bool) -> int | None:
    """If the cells are a header."""
    names = tuple(map(unquoted, cells))
    known, plain = id_keys(names, of_query)
    if len(names) < 2 or names[0] in wanted or any(len(name) > 40 for name in names):
        return None
    # In a row of data, an id such as Track_No can look like a column's name.
    ids = known or (plain if len(plain) == 1 and any(names_text(name, of_query) for name in names) else [])
    return names.index(ids[0]) if ids else None
