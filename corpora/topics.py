"""TREC topics: the old form whose tags are never closed, and XML."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

from ..support.errors import InputError
from .opening import open_text

_TOPIC = ("top", "topic")
_NUMBER = ("num", "number", "id", "qid")
_QUERY = ("query", "title", "question", "desc", "description")  # the first that a topic has is its query
_LABEL = re.compile(r"^(number|topic|description)\s*:\s*", re.IGNORECASE)


class _Topics(HTMLParser):
    """Of the standard parsers, only this one takes both forms."""

    # A <title> ends at the next tag.
    RCDATA_CONTENT_ELEMENTS = ()  # pyright: ignore[reportGeneralTypeIssues]

    def __init__(self) -> None:
        super().__init__()
        self.topics: list[tuple[int, dict[str, str]]] = []
        self._field = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _TOPIC:
            self.topics.append((self.getpos()[0], {name: value or "" for name, value in attrs}))
        if tag not in ("b", "i", "em", "br"):
            self._field = tag

    def handle_endtag(self, tag: str) -> None:
        if tag in (self._field, *_TOPIC):
            self._field = ""

    def handle_data(self, data: str) -> None:
        if self.topics:
            fields = self.topics[-1][1]
            fields[self._field] = fields.get(self._field, "") + data

    def unknown_decl(self, data: str) -> None:
        self.handle_data(data.removeprefix("CDATA["))


def holds_topics(path: str | Path) -> bool:
    with open_text(path) as file:
        head = file.read(1 << 14)
    return bool(re.search(r"^\s*(<[^\t\n]*)?<(top|topic)[\s>]", head, re.IGNORECASE | re.MULTILINE))


def read_topics(path: str | Path) -> Iterator[tuple[str, str, str]]:
    """Each topic's place, number and query."""
    parser = _Topics()
    with open_text(path) as file:
        parser.feed(file.read())
    parser.close()
    for line, fields in parser.topics:
        where = f"{path}, line {line}"
        if not (number := _first(fields, _NUMBER)):
            raise InputError(f"{where}: this topic has no number")
        yield where, number, _first(fields, _QUERY)


def _first(fields: dict[str, str], names: tuple[str, ...]) -> str:
    texts = (_LABEL.sub("", " ".join(fields.get(name, "").split())) for name in names)
    return next(filter(None, texts), "")
