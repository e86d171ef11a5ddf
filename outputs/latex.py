"""A report's tables as LaTeX, for booktabs."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from .markdown import LETTERS, RAISED, Table, parser

_ROWS_ON_A_PAGE = 36
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_SYMBOLS = str.maketrans(
    {
        **{each: f"\\{each}" for each in "{}$&#_%"},
        **{each: f"{{{each}}}" for each in "[]*"},  # which would be an argument of the \\ that ends the row above
        **{
            unicodedata.lookup(f"greek small letter {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
            for name in [*_GREEK.split(), "omega"]
        },
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "Δ": r"$\Delta$",
    }
)
_UNRAISED = str.maketrans(RAISED, LETTERS)
_STYLES = {"strong_open": r"\textbf{", "em_open": r"\emph{", "strong_close": "}", "em_close": "}"}
_NUMBER = re.compile(r"[*\[<\\ ]*[+-]?\d[^a-zA-Z]*(to [^a-zA-Z]*|e[+-]\d+)?")
_MARK = re.compile(rf"([{RAISED}↑↓]*| \*)$")


def as_latex(tables: Iterable[Table]) -> str:
    """A float for each, or several if it is longer than a page. One that is wider than the line is scaled to fit."""
    floats = [text for each in tables for text in _floats(each)]
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}", *floats]) + "\n"


def _floats(table: Table) -> Iterator[str]:
    columns = [[row[at] for row in table.rows] for at in range(len(table.header))]
    numeric = [2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > sum(map(bool, cells)) for cells in columns]
    cells = [_aligned(own) if flag else list(map(_inline, own)) for own, flag in zip(columns, numeric, strict=True)]
    rows = [_row(row) for row in zip(*cells, strict=True)]
    for start in range(0, max(len(rows), 1), _ROWS_ON_A_PAGE):
        caption = _inline(table.caption + " (Continued.)" * bool(start))
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            *[rf"\caption{{{caption}}}\smallskip"] * bool(caption),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if flag else 'l' for flag in numeric)}}}",
            r"\toprule",
            _row(map(_inline, table.header)),
            r"\midrule",
            *rows[start : start + _ROWS_ON_A_PAGE],
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        yield "\n".join(lines)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _aligned(cells: Sequence[str]) -> list[str]:
    """Marks go in boxes of one width, so that the digits before them line up."""
    parts = [_MARK.split(cell, maxsplit=1)[:2] for cell in cells]
    width = max(len(mark.strip()) for _, mark in parts) / 2
    box = rf"\makebox[{width:g}em][l]{{%s}}" if width else "%s"
    return [_inline(number) + box % _inline(mark.strip()) for number, mark in parts]


def _inline(markdown: str) -> str:
    pieces = []
    for token in parser().parseInline(markdown)[0].children or []:
        if token.type in ("text", "code_inline"):
            text = _text(token.content)
            pieces.append(text if token.type == "text" else rf"\texttt{{{text}}}")
        else:
            pieces.append(_STYLES.get(token.type, " "))
    return "".join(pieces)


def _text(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_SYMBOLS)
    text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", text)
    text = re.sub(r"([-',])(?=\1)", r"\1{}", text)  # which would join into a dash or a quotation mark
    return re.sub(f"[{RAISED}]+", lambda found: rf"\textsuperscript{{{found[0].translate(_UNRAISED)}}}", text)
