"""Tables as lines of cells. Arrow splits the file a block at a time, so memory holds only the columns wanted."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa

from ..support.errors import InputError
from .formats import Format, bare, pc
from .opening import open_text
from .text import csv_rows, line_error, opens_quote, unquoted

BLOCK_CHARACTERS = 1 << 20
HEADER_WITHIN_LINES = 50
BLANKS = " "  # as a separator: any run of spaces and tabs


@dataclass(frozen=True)
class _Layout:
    separator: str
    positions: Mapping[str, int]
    width: int
    has_header: bool


def delimited_table(path: str | Path, form: Format) -> tuple[pa.Table, bool]:
    """The format's columns with "line", and whether the file has a header."""
    with open_text(path) as file:
        head = list(islice(file, HEADER_WITHIN_LINES))
        layout, skipped = _find_layout(path, head, form)
        blocks = _blocks(path, "".join(head[skipped:]), file, layout, skipped + 1)
        tables = [_select(path, rows, lines, layout, form) for rows, lines in blocks if len(rows)]
    return pa.concat_tables(tables) if tables else pa.table({}), layout.has_header


def _find_layout(path: str | Path, head: list[str], form: Format) -> tuple[_Layout, int]:
    """The layout, and the number of lines above the first row."""
    filled = [(index, line) for index, line in enumerate(head) if line.strip(" \t\n,;")]
    for index, line in filled:
        for separator in ("\t", ",", ";", BLANKS):
            cells = _cells(line.lstrip("#"), separator)
            if positions := form.positions(cells):
                for above, title in filled:
                    if above < index and _is_row(_cells(title, separator), len(cells)):
                        raise line_error(path, above + 1, f"a row stands above the header on line {index + 1}")
                return _Layout(separator, positions, len(cells), True), index + 1
    rows = _without_comments(filled)
    if not rows:
        raise InputError(f"{path} is empty: expected {form.description}")
    index, line = rows[0]
    separator = _separator(line, max(form.headerless, default=0))
    cells, names = _cells(line, separator), set(chain(*form.aliases.values()))
    is_part_of_a_header = sum(bare(cell) in names for cell in cells) > 1
    if (width := len(cells)) in form.headerless and not is_part_of_a_header:
        return _Layout(separator, form.headerless[width], width, False), index
    raise line_error(path, index + 1, f"expected {form.description}; found {line.strip()[:80]!r}")


def _without_comments(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """A line that starts with # and no space is a row if it is shaped like one: a query's id may be #1."""
    cells = [re.split(r"[\s,;]+", line.strip()) for _, line in lines]
    width = next((len(row) for row in cells if not row[0].startswith("#")), 0)
    return [
        numbered
        for numbered, row in zip(lines, cells, strict=True)
        if not row[0].startswith("#") or (row[0] != "#" and _is_row(row, width or len(row)))
    ]


def _separator(row: str, full_width: int) -> str:
    """Tabs and spaces mix freely, unless the row's cells are quoted, empty or hold spaces themselves."""
    for mark in ";,":
        if mark in row and all(len(cell.split()) < 2 for cell in _cells(row, mark)[:3]):
            return mark
    cells = _cells(row, "\t")
    return "\t" if cells != row.split() and (len(cells) == full_width or '\t"' in row) else BLANKS


def _cells(line: str, separator: str) -> list[str]:
    if separator == BLANKS:
        return line.split()
    if separator == "\t":
        return _without_empty_tail([unquoted(cell) for cell in line.split("\t")])
    return _without_empty_tail(next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))


def _without_empty_tail(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _is_row(cells: list[str], width: int) -> bool:
    return len(cells) == width and any(re.fullmatch(r"[-+]?[0-9.]+|first|second", cell) for cell in cells[-2:])


def _blocks(
    path: str | Path, text: str, file: TextIO, layout: _Layout, line: int
) -> Iterator[tuple[pa.ListArray, np.ndarray]]:
    """Rows of cells and their line numbers, without blank lines and comments."""
    separator = layout.separator
    while text := text + file.read(BLOCK_CHARACTERS) + file.readline():
        text = text.replace("\ufeff", "")  # files joined with cat keep their BOMs
        if separator != BLANKS and '"' in text:
            rows, offsets, count = _quoted_rows(path, text, file, layout, line)
        else:
            lines = pc.split_pattern(pa.array([text], pa.string()), "\n").values
            count = len(lines) - text.endswith("\n")
            lines = lines[:count]
            if separator == BLANKS:
                lines = pc.ascii_trim_whitespace(lines)
                rows = pc.ascii_split_whitespace(lines)
            else:
                lines = pc.ascii_rtrim(lines, f"{separator} \t")
                rows = pc.split_pattern(lines, separator)
            filled = pc.binary_length(lines).to_numpy() > 0
            if "#" in text:
                filled &= ~pc.starts_with(lines, "# ").to_numpy(zero_copy_only=False)
            offsets = np.flatnonzero(filled)
            if len(offsets) < count:
                rows = rows.take(offsets)
        yield rows, (offsets + line).astype(np.uint32)
        text, line = "", line + count


def _quoted_rows(
    path: str | Path, text: str, file: TextIO, layout: _Layout, line: int
) -> tuple[pa.ListArray, np.ndarray, int]:
    """Also returns the number of lines read, since a quoted cell may run on past the block."""
    lines = io.StringIO(text).readlines()
    rows, offsets, count = [], [], 0
    for last_line, cells in _split(path, chain(lines, file), layout, line):
        if _without_empty_tail(cells) and not cells[0].startswith("# "):
            rows.append(cells)
            offsets.append(count)
        if (count := last_line - line + 1) >= len(lines):
            break
    return pa.array(rows, pa.list_(pa.string())), np.array(offsets, np.int64), count


def _split(path: str | Path, lines: Iterator[str], layout: _Layout, line: int) -> Iterator[tuple[int, list[str]]]:
    """Most tools quote nothing between tabs, so there a line with all its cells is a row, whatever quotes it holds."""
    if layout.separator != "\t":
        yield from csv_rows(path, lines, layout.separator, line)
        return
    for text in lines:
        cells = _cells(text, "\t")
        if any(map(opens_quote, cells[-1:] if len(cells) == layout.width else cells)):
            line, cells = next(csv_rows(path, chain([text], lines), "\t", line))
        yield line, cells
        line += 1


def _select(path: str | Path, rows: pa.ListArray, lines: np.ndarray, layout: _Layout, form: Format) -> pa.Table:
    bounds = rows.offsets.to_numpy()
    widths = np.diff(bounds)
    fewest = layout.width if layout.separator == BLANKS else 0  # elsewhere the last cells may be empty
    if (wrong := np.flatnonzero((widths < fewest) | (widths > layout.width))).size:
        raise line_error(path, lines[wrong[0]], f"expected {layout.width} columns, found {widths[wrong[0]]}")
    columns = {}
    for name, position in layout.positions.items():
        if layout.separator == BLANKS:
            columns[name] = pc.take(rows.values, bounds[:-1] + position, boundscheck=False)
        else:
            cells = rows.values.take(pa.array(bounds[:-1] + position, mask=widths <= position))
            columns[name] = pc.utf8_trim_whitespace(cells.fill_null(""))
    return form.checked(path, columns, lines, layout.separator)
