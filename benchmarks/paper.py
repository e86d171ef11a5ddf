"""Redraw the figure of docs/study-paper.md.

python -m benchmarks.paper FOLDER, which holds trec-dl/YEAR.run and YEAR.qrels for dl19 and dl20
"""

import sys
from pathlib import Path

import duelrank

from .pages import DOCS, illustrate


def main(folder: Path) -> None:
    files = [(folder / f"trec-dl/{year}.run", folder / f"trec-dl/{year}.qrels") for year in ("dl19", "dl20")]
    figures = duelrank.study("paper", "like-flan-t5-xl", world=[duelrank.load_world(*own) for own in files]).figures()
    illustrate(DOCS / "study-paper.md", "paper-table-1", figures["paper-table-1"])


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
