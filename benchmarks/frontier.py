"""Rewrite the results and figure of docs/study-frontier.md.

python -m benchmarks.frontier FOLDER, which holds trec-dl/dl20.run, dl20.e5.run and dl20.qrels, and
scores/dl20.STAGE.MODEL.tsv.gz
"""

import sys
from pathlib import Path

import duelrank
from duelrank.experiments.studies.frontier.report import finding

from .pages import DOCS, illustrate, rewrite

PAGE = DOCS / "study-frontier.md"
TRIALS_A_QUERY = 20
# `mixed` and `bayes` took their defaults from DL 2019, so only 2020 is reported.
CASES = {"weak": ("bm25", "flan-t5-xl"), "strong": ("e5", "flan-t5-xl"), "second": ("bm25", "qwen2.5-72b-awq")}


def main(folder: Path) -> None:
    for name, (stage, model) in CASES.items():
        run = folder / "trec-dl" / ("dl20.run" if stage == "bm25" else f"dl20.{stage}.run")
        world = duelrank.load_world(run, folder / "trec-dl/dl20.qrels")
        judge = folder / f"scores/dl20.{stage}.{model}.tsv.gz"
        result = duelrank.study("frontier", judge, world, trials=TRIALS_A_QUERY * world.query_count)
        rewrite(PAGE, {name: finding(result.tables)})
        if name == "weak":
            illustrate(PAGE, f"frontier-{name}", result.figures()["frontier"])
        print(result.report, end="\n\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
