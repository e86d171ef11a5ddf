"""The id and the text in a record about a document or a query. What is not plain is refused, never dropped."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..support.errors import InputError
from .formats import DOC_ID, QUERY_ID, bare
from .text import as_id

Record = Mapping[Any, Any]

TITLES = ("title", "headline", "heading", "subject")
BODIES = (  # in the order in which they are joined
    *("abstract", "summary", "description", "question", "text", "segment", "contents", "content", "body"),
    *("passage", "pagecontent", "chunk", "paragraph", "snippet", "answer", "document", "doc"),
)
_QUERY_BODIES = ("query", "question", "text", "segment", "contents", "content", "body", "passage", "claim")
_ADDRESSES = ("url", "uri", "link", "source", "path", "file", "filename")
_ABOUT_IT = {
    *("metadata", "meta", "author", "authors", "date", "year", "timestamp", "journal", "venue", "license", "lang"),
    *("language", "category", "categories", "tags", "keywords", "type", "split", "dataset", "label", "relevance"),
    *("score", "rank", "distance", "similarity", "headings", "raw", "page", "tokens", "length", "startchar", "endchar"),
    *_ADDRESSES,
}
_ABOUT_A_QUERY = {
    *("description", "desc", "narrative", "narr", "answer", "answers", "goldanswer", "reasoning", "subtopics"),
    *("goldids", "goldidslong", "excludedids"),
}
_NAMED_LIKE_AN_ID = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid|identifier|key|no|num|number))$|[a-z](Id|ID)$|^pmid$")


def text_of(record: Any, where: str = "the record", of_query: bool = False) -> str | None:
    """The title and every other text of the record, joined as BEIR joins title and text; None if it has no text."""
    if not isinstance(record, Mapping):
        return _as_text(record)
    titles, bodies, unknown = [], [], {}
    for key, value in _fields(record):
        role, place = _role(key, of_query)
        if role == "title":
            titles.append(_as_text(value) or "")
        elif role == "body":
            bodies.append((place, _as_text(value) or ""))
        elif role == "unknown" and not isinstance(value, int | float) and (text := _as_text(value)):
            unknown[key] = text
    if len(bodies) == 1 and len(titles) < 2 and not unknown:
        return " ".join(filter(None, [*titles, bodies[0][1]]))
    texts = [text for _, text in sorted(bodies, key=lambda body: body[0])]
    prose = [key for key, text in unknown.items() if _is_prose(text)]
    if not texts and len(only := prose or list(unknown)) == 1:
        texts = [unknown[only[0]]]
    elif unclear := prose if texts else prose or list(unknown):
        advice = "name it text (or end its name in _text) to have it read, or move it under metadata"
        raise InputError(f"{where}: cannot tell whether {unclear[0]!r:.40} is part of the text: {advice}")
    texts = list(dict.fromkeys(texts))
    whole = [text for text in texts if not any(text != other and text in other for other in texts)]
    return " ".join(filter(None, [*dict.fromkeys(titles), *whole])) if titles or texts else None


def refuse_lost_ids(records: Sequence[Record], where: str, of_query: bool) -> None:
    """Before records without an id are numbered: stop if some key tells them apart, as an id would."""
    rows = [dict(_fields(record)) for record in records]
    for key in rows[0] if rows else ():
        if _role(key, of_query)[0] != "unknown" and bare(key) not in _ADDRESSES:
            continue
        values = [row.get(key) for row in rows]
        like_ids = all(type(value) is int or (isinstance(value, str) and not _is_prose(value)) for value in values)
        if like_ids and len(set(values)) == len(values):
            kind, name = ("query", "qid") if of_query else ("document", "docid")
            raise InputError(f"{where}: cannot tell whether {key!r:.40} is the {kind}'s id: put the id under {name}")


def names_text(key: Any, of_query: bool) -> bool:
    return _role(key, of_query)[0] in ("title", "body")


@functools.lru_cache(64)
def id_keys(keys: tuple[Any, ...], of_query: bool) -> tuple[list[Any], list[Any]]:
    """The keys that are known to name the id, best first, and the others that are named like one."""
    known = (*QUERY_ID[:-2], "_id", "id", "topic") if of_query else ("_id", *DOC_ID[:-2], "id")
    others = DOC_ID[:-2] if of_query else QUERY_ID
    names = {key: "_id" if key == "_id" else bare(key) for key in keys}
    return (
        sorted((key for key in keys if names[key] in known), key=lambda key: known.index(names[key])),
        [key for key in keys if _NAMED_LIKE_AN_ID.search(str(key)) and names[key] not in (*known, *others)],
    )


def id_of(record: Record, where: str, of_query: bool = False) -> str | None:
    what = "the query's id" if of_query else "the document's id"
    for key in id_keys(tuple(record), of_query)[0]:
        if record[key] is not None:
            return as_id(record[key], what, where)
    inner = (value for key, value in record.items() if isinstance(value, Mapping) and (of_query or key != "query"))
    for value in inner:
        if (found := id_of(value, where, of_query)) is not None:
            return found
    keys = [key for key in id_keys(tuple(record), of_query)[1] if record[key] is not None]
    if len(keys) > 1:
        name = "qid" if of_query else "docid"
        raise InputError(f"{where}: {what} may be {keys[0]!r:.40} or {keys[1]!r:.40}: put it under {name}")
    return as_id(record[keys[0]], what, where) if keys else None


def _fields(record: Record) -> Iterator[tuple[Any, Any]]:
    """Its own, and those of the objects that it wraps."""
    for key, value in record.items():
        if type(value) in (str, int, float) or not isinstance(value, Mapping):  # the second test is slow
            yield key, value
        elif bare(key) not in ("metadata", "meta"):
            yield from _fields(value)


@functools.lru_cache(1024)
def _role(key: Any, of_query: bool) -> tuple[str, int]:
    """What a key holds and, for a part of the text, its place."""
    name, bodies = bare(key), _QUERY_BODIES if of_query else BODIES
    if name in bodies:
        return "body", bodies.index(name)
    is_id = any(keys for kind in (True, False) for keys in id_keys((key,), kind))
    if is_id or name in _ABOUT_IT or (name in _ABOUT_A_QUERY if of_query else name.startswith("query")):
        return "other", 0
    if name in TITLES or name.endswith("title"):
        return "title", 0
    is_text = name.endswith(("text", "content", "contents", "body")) and not (of_query and name.endswith("context"))
    return "body" if is_text else "unknown", len(bodies)


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list | tuple | np.ndarray) and all(isinstance(part, str) for part in value):
        return " ".join(part.strip() for part in value)  # sentences or paragraphs
    if isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        return str(value)
    if isinstance(value, list | tuple | np.ndarray):  # sections, each with its own keys
        return " ".join(filter(None, (text_of(part) for part in value if isinstance(part, Mapping | str | list))))
    return None


def _is_prose(text: str) -> bool:
    """Chinese and Japanese put no spaces between words."""
    return len(text.split(None, 3)) > 3 or (not text.isascii() and sum(ord(letter) > 0xE00 for letter in text) > 8)
