"""The examples of docs/compare.md, whose results it rewrites.

python -m benchmarks.compare FOLDER, which holds dl19.qrels, dl19.run, dl19.e5.run and dl19.splade.json.gz
"""

import sys
from pathlib import Path

import duelrank

from .pages import DOCS, rewrite


def _quoted(*paragraphs: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in "\n\n".join(paragraphs).splitlines())


def main(folder: Path) -> None:
    runs = {"BM25": folder / "dl19.run", "E5": folder / "dl19.e5.run", "SPLADE": folder / "dl19.splade.json.gz"}
    of_runs = duelrank.compare(runs, folder / "dl19.qrels").report.split("\n\n")
    own = f"{DOCS.parent}/examples/mine.py:insertion"
    algorithms = {"bayes": "bayes", "mohajer": "mohajer", "examples/mine.py:insertion": own}
    found = duelrank.compare(algorithms, folder / "dl19.qrels", judge="flan-t5-large-dl19", budgets=30, target=0.55)
    parts = found.report.split("\n\n")
    at = next(at for at, part in enumerate(parts) if part.startswith("## The cost"))
    target = [f"{parts[at].removeprefix('## ')}:", parts[at + 1]]
    blocks = {"runs": _quoted(*of_runs[1:4]), "algorithms": _quoted(*parts[1:3], *target)}
    rewrite(DOCS / "compare.md", blocks)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
