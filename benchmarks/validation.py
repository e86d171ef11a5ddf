"""Redraw docs/validation.md's figure and rewrite its numbers, from the recording and with no model.

python -m benchmarks.validation DL19_RUN DL19_QRELS
"""

import sys

import duelrank
from duelrank.corpora.shipped import FOLDER
from duelrank.experiments.framework.published import TO_COMPLETION
from duelrank.experiments.framework.study import Result
from duelrank.experiments.framework.wording import points, table
from duelrank.experiments.studies.validate.arenas import MOHAJER, PAC
from duelrank.support.tidy import records

from .pages import DOCS, illustrate, rewrite


def _beside_the_paper(result: Result) -> str:
    """The paper tossed other coins, so the two differ by chance, as the twin's own repeats do."""
    rows = []
    for name, spec in {"mohajer": MOHAJER, "pac": PAC}.items():
        real, twin = (records(result.tables["results"], algorithm=spec, source=it)[-1] for it in ("real", "twin"))
        published = TO_COMPLETION["flan-t5-large", "randomized", name][0]
        rows.append([f"`{name}`", f"{published:.1f}", points(real.ndcg - published / 100, digits=1), _sd(twin.draw_sd)])
    return table(["NDCG@10, as published", "The paper's", "Ours less the paper's", "The twin's repeats vary by"], rows)


def _sd(spread: float) -> str:
    return f"{points(spread, sign=False, digits=1)} (one standard deviation)"


def main(run: str, qrels: str) -> None:
    world = duelrank.load_world(run, qrels)
    result = duelrank.study("validate", world=world, judgements=FOLDER / "flan-t5-large-dl19.tsv")
    illustrate(DOCS / "validation.md", "validation-runs", result.figures()["validation"])
    finding = "\n\n".join(result.report.split("\n\n")[1:4])
    rewrite(DOCS / "validation.md", {"runs": finding, "published": _beside_the_paper(result)})
    print(result.report)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
