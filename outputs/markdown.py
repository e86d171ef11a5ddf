"""Markdown, in which every report is written. Its other forms are made from it."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

# Marks of significance, which follow a number. Unicode has no raised q.
LETTERS, RAISED = "abcdefghijklmnoprstuvwxyz", "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
ARROWS = {1: "↑", 0: "", -1: "↓"}

_MARKUP = re.compile(r"[\\`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])")
_MOST_ROWS = 200
_COLUMNS_ACROSS = 10


@dataclass(frozen=True)
class Table:
    """Its caption and cells are Markdown."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        return f"{table(self.header, self.rows)}\n\n{self.caption}".rstrip()


def escaped(text: object) -> str:
    """Users' text as Markdown that shows it as it is, on one line."""
    return _MARKUP.sub(r"\\\g<0>", "".join(each if each.isprintable() else " " for each in str(text)))


def bold(text: str, chosen: Any = True) -> str:
    return f"**{text}**" if chosen else text


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A Markdown table whose columns also line up in a terminal."""
    lines = [[str(cell).replace("|", r"\|") for cell in row] for row in [header, *rows]]
    widths = [max(1, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def frame_table(frame: pd.DataFrame) -> Table:
    """Any frame, for reading. A short and wide one is turned on its side."""
    shown = frame.head(_MOST_ROWS)
    lines = [list(map(_cell, row)) for row in [shown.columns, *shown.itertuples(index=False, name=None)]]
    header, *rows = zip(*lines, strict=True) if len(shown) < _COLUMNS_ACROSS < shown.shape[1] else lines
    return Table(f"The first {len(shown):,} of {len(frame):,} rows." * (len(shown) < len(frame)), header, rows)


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}") if isinstance(value, float) else escaped(value)


@functools.cache
def parser() -> MarkdownIt:
    """It passes on no HTML and makes no link or image, so text that was left unescaped is harmless too."""
    unwanted = ["image", "link", "autolink", "reference", "entity"]
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(unwanted)


def as_html(text: str) -> str:
    """The classes keep a notebook from reading $...$ as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{parser().render(text)}</div>'


def tables_in(text: str) -> Iterator[Table]:
    """Each has as its caption the heading of its section, and the paragraph just below it or else the one above."""
    heading = ""
    for node in SyntaxTreeNode(parser().parse(text)).children:
        if node.type == "heading":
            heading = node[0].content + "." * (node[0].content[-1:] not in ".?!")
        elif node.type == "table":
            header, *rows = ([cell[0].content for cell in row.children] for part in node.children for row in part)
            beside = (each for each in (node.next_sibling, node.previous_sibling) if each and each.type == "paragraph")
            yield Table(f"{heading} {next((each[0].content for each in beside), '')}".strip(), header, rows)
