"""A result as a reader sees it: in a terminal, a notebook, a spreadsheet or a paper."""

from dataclasses import dataclass

import pandas as pd

from ..support.specs import known
from .latex import as_latex
from .markdown import Table, as_html, frame_table, tables_in
from .tables import guarded

REPORT, LATEX = "report.md", "tables.tex"


class Reported:
    """For a class with a `report` in Markdown, and tidy `tables` of which "results" is the main one."""

    report: str
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        return self.full_report()

    def _repr_markdown_(self) -> str:
        return self.full_report()

    def _repr_html_(self) -> str:
        return as_html(self.full_report())

    def full_report(self) -> str:
        """The report, followed by the results if it has no table of its own."""
        return self.report if any(tables_in(self.report)) else f"{self.report}\n\n{self.to_markdown()}".strip()

    def to_markdown(self) -> str:
        """The report's tables, each with its caption below."""
        return "\n\n".join(map(str, self._shown())) + "\n"

    def to_latex(self) -> str:
        """The report's tables as floats, for a document that loads booktabs and graphicx."""
        return as_latex(self._shown())

    def to_csv(self, name: str = "results") -> str:
        """One of the tidy tables, unrounded, with no text that a spreadsheet would run."""
        return guarded(self.tables[known("table", name, self.tables)]).to_csv(index=False, lineterminator="\n")

    def _shown(self) -> list[Table]:
        return list(tables_in(self.report)) or [frame_table(self.tables["results"])]


@dataclass(frozen=True, repr=False)
class Report(Reported):
    report: str
    tables: dict[str, pd.DataFrame]
