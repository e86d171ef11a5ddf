"""Tables that are not lines of cells: Parquet, JSON, and Python's DataFrames and dicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..support.errors import InputError
from .formats import Format
from .opening import open_bytes
from .text import as_id


def parquet_table(path: str | Path, form: Format) -> pa.Table:
    with open_bytes(path) as file:
        parquet = _parquet(file)
        names = parquet.schema_arrow.names
        wanted = {column: names[at] for column, at in _positions(path, names, form).items()}
        table = parquet.read(list(set(wanted.values())))
    return form.checked(path, {column: table[name].combine_chunks() for column, name in wanted.items()})


def parquet_records(path: str | Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with open_bytes(path) as file:
        batches = _parquet(file).iter_batches(1024)
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            yield f"{path}, row {number}", record


def _parquet(file: IO[bytes]) -> pyarrow.parquet.ParquetFile:
    return pyarrow.parquet.ParquetFile(file if file.seekable() else pa.BufferReader(file.read()))


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is a column like any other."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def frame_table(where: str | Path, frame: pd.DataFrame, form: Format) -> pa.Table:
    frame = with_index(frame)
    positions = _positions(where, list(frame.columns), form)
    return form.checked(where, {column: _as_arrow(frame.iloc[:, at]) for column, at in positions.items()})


def records_table(where: str | Path, records: Sequence[Mapping[Any, Any]], form: Format) -> pa.Table:
    """An object for each row, one object of columns, or objects such as {query: {doc: value}}."""
    if not any(records):
        raise InputError(f"{where} is empty: expected {form.description}")
    nested = [isinstance(value, Mapping | Set | list | tuple | np.ndarray) for value in records[0].values()]
    if form.nested and all(nested[:1]) and not form.positions(records[0]):
        return frame_table(where, _unnested(where, records, *form.nested), form)
    if not all(nested):
        return frame_table(where, pd.DataFrame(records, dtype=object), form)
    try:
        frame = pd.concat([pd.DataFrame(record, dtype=object) for record in records])
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: expected {form.description} ({error})") from None
    return frame_table(where, frame, form)


def _unnested(where: str | Path, records: Iterable[Mapping[Any, Any]], valued: str, listed: str) -> pd.DataFrame:
    query_ids, doc_ids, values, columns = [], [], [], set()
    for query_id, documents in (item for record in records for item in record.items()):
        if isinstance(documents, Mapping):
            column, numbers = valued, documents.values()
        elif isinstance(documents, list | tuple | np.ndarray) or (isinstance(documents, Set) and listed != "rank"):
            column, numbers = listed, range(1, len(documents) + 1) if listed == "rank" else [1] * len(documents)
        else:
            raise InputError(f"{where}: query {query_id} holds {documents!r:.40}, not its documents")
        query_ids += [as_id(query_id, "a query's id", str(where))] * len(documents)
        doc_ids.extend(documents)
        values.extend(numbers)
        columns |= {column} if len(documents) else set()
    if len(columns) > 1:
        raise InputError(f"{where}: some queries give each document a {valued}, and some only list them")
    column = columns.pop() if columns else valued
    return pd.DataFrame({"query_id": query_ids, "doc_id": doc_ids, column: values}, dtype=object)


def _positions(where: str | Path, names: list[Any], form: Format) -> dict[str, int]:
    if not (positions := form.positions(names)):
        raise InputError(f"{where}: expected {form.description}; found the columns {str(names)[1:-1]:.200}")
    return positions


def _as_arrow(column: pd.Series) -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among strings, say
        cells = pa.array([_spelled(cell) for cell in column], mask=column.isna().to_numpy())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _spelled(cell: Any) -> str:
    is_whole = isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53)
    return str(int(cell) if is_whole else cell)
