"""The JSON or CSV in users' text files."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from numbers import Integral
from pathlib import Path
from typing import Any

from ..support.errors import InputError
from .opening import open_text, suffix

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
MAX_TEXT_CHARACTERS = 100_000_000


def line_error(path: str | Path, line: Any, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")


def csv_rows(
    path: str | Path, lines: Iterable[str], separator: str, first_line: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line, and its cells. Parsing is strict, or a stray quote would swallow the rows after it."""
    csv.field_size_limit(MAX_TEXT_CHARACTERS)
    tidy = (line.rstrip(" \n") + "\n" for line in lines)
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line - 1
    try:
        for cells in reader:
            line = first_line - 1 + reader.line_num
            yield line, cells
    except csv.Error as error:
        raise line_error(path, line + 1, f"unbalanced quotes ({error})") from None


def unquoted(cell: str) -> str:
    """Undo the quoting of a spreadsheet or pandas, which wraps a whole cell and doubles the quotes in it."""
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"').strip()
    return cell


def opens_quote(cell: str) -> bool:
    return cell.lstrip().startswith('"') and cell.count('"') % 2 == 1


def holds_json(path: str | Path) -> bool:
    if suffix(path) in (*JSON_SUFFIXES, ".parquet"):
        return suffix(path) != ".parquet"
    with open_text(path) as file:
        return bool(re.match(r'\s*(\[\s*)?\{\s*"', file.read(4096)))


def json_records(path: str | Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a JSON Lines file, or of one JSON document, each with its place for error messages."""
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        for count, (number, line) in enumerate(lines):
            if count == 0 and not (line.lstrip().startswith("{") and line.rstrip().endswith("}")):
                document = _parse(line + file.read(), path, number)
                for item, record in enumerate(document if isinstance(document, list) else [document], 1):
                    yield _checked(f"{path}, item {item}", record)
            else:  # files joined with cat keep their BOMs
                yield _checked(f"{path}, line {number}", _parse(line.rstrip().lstrip("\ufeff"), path, number))


def as_id(value: Any, what: str, where: str) -> str:
    """Ids are strings, though JSON and Python may hold them as numbers."""
    if type(value) is str and (name := value.strip()):
        if not name.isascii() and re.search("[\ud800-\udfff]", name):  # JSON can spell half a character
            raise InputError(f"{where}: {what} {name!a:.40} is not valid text")
        return name
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | Integral) or not (name := str(value).strip()):
        raise InputError(f"{where}: {what} is " + ("missing" if value is None else f"{value!r:.40}, which is no id"))
    return name


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own reader keeps only the last value of a repeated key, and a key may be an id."""
    if len(record := dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _parse(text: str, path: str | Path, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.colno}: {error.msg}"
        raise line_error(path, first_line + error.lineno - 1, cause) from None
    except KeyError as key:
        place = path if "\n" in text else f"{path}, line {first_line}"
        raise InputError(f"{place}: the key {key} appears twice in one object") from None


def _checked(where: str, record: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(record, dict):
        raise InputError(f"{where}: expected a JSON object, found {record!r:.40}")
    return where, record
