"""The one reader of runs, qrels and judgements: the columns of a table, with the place that each row came from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa

from ..support.errors import InputError
from .delimited import delimited_table
from .formats import Format
from .frames import frame_table, parquet_table, records_table
from .opening import files_in, suffix
from .text import holds_json, json_records

# A file, a folder or an archive; or in Python a frame, nested dicts, or rows as dicts or named tuples.
Source = str | Path | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]


@dataclass(frozen=True)
class _Shard:
    name: str | Path
    table: pa.Table
    unit: str = "row"
    has_header: bool = True


@dataclass(frozen=True)
class Columns:
    table: pa.Table  # the format's columns, and "line"
    shards: list[_Shard]
    attrs: Mapping[Any, Any]  # of a DataFrame, in which our readers note what its numbers are not

    @property
    def has_header(self) -> bool:
        return all(shard.has_header for shard in self.shards)

    def error(self, row: int | np.integer, cause: str, also: int | np.integer | None = None) -> InputError:
        shard, line = self._place(row)
        if also is not None:
            other, other_line = self._place(also)
            cause += f" (also on {other_line}{'' if other is shard else f' of {other.name}'})"
        return InputError(f"{shard.name}, {line}: {cause}")

    def refuse(self, bad: Any, cause: str | Callable[[int], str]) -> None:
        """Stop at the first row that is `bad`."""
        if (rows := np.flatnonzero(bad)).size:
            raise self.error(rows[0], cause if isinstance(cause, str) else cause(int(rows[0])))

    def _place(self, row: int | np.integer) -> tuple[_Shard, str]:
        ends = np.cumsum([len(shard.table) for shard in self.shards])
        shard = self.shards[np.searchsorted(ends, row, side="right")]
        return shard, f"{shard.unit} {self.table['line'][int(row)]}"


def is_path(source: Any) -> TypeGuard[str | Path]:
    return isinstance(source, str | PathLike)


def name_of(source: Source, otherwise: str) -> str:
    return str(source) if is_path(source) else otherwise


def settled(source: Source) -> Source:
    """A source that can be read twice."""
    return list(source) if isinstance(source, Iterator) else source


def read_columns(source: Source, form: Format, name: str = "the table") -> Columns:
    """`name` stands for a source that is not a file, in error messages."""
    if is_path(source):
        shards = [_read_file(path, form) for path in files_in(source)]
    else:
        shards = [_Shard(name, _python_table(source, form, name))]
    if not any(len(shard.table) for shard in shards):
        raise InputError(f"{name_of(source, name)} has no rows")
    shards = [shard for shard in shards if len(shard.table)]
    for shard in shards:
        if set(shard.table.column_names) != set(shards[0].table.column_names):
            raise InputError(f"{shard.name} and {shards[0].name} have different columns: give one of them")
    table = pa.concat_tables([shard.table.select(shards[0].table.column_names) for shard in shards])
    columns = Columns(table, shards, getattr(source, "attrs", {}))
    last_ids = [str(cell).lower() for cell in columns.table.column(1)[-2:]]
    if last_ids[-1] in ("total", "grand total") and last_ids[0] != last_ids[-1]:
        raise columns.error(len(columns.table) - 1, "this looks like a spreadsheet's row of totals: delete it")
    return columns


def _read_file(path: str | Path, form: Format) -> _Shard:
    if suffix(path) == ".parquet":
        return _Shard(path, parquet_table(path, form))
    if holds_json(path):
        return _Shard(path, records_table(path, [record for _, record in json_records(path)], form))
    table, has_header = delimited_table(path, form)
    return _Shard(path, table, "line", has_header)


def _python_table(source: Any, form: Format, name: str) -> pa.Table:
    if isinstance(source, pd.DataFrame):
        return frame_table(name, source, form)
    if isinstance(source, Mapping):
        return records_table(name, [source], form)
    if not isinstance(source, Iterable):
        raise InputError(f"{name} must be a path, a DataFrame or a dict, not {source!r:.40}")
    return frame_table(name, pd.DataFrame(list(source), dtype=object), form)
