"""Answer the three questions on real answers, and rewrite every number, verdict and figure of their pages.

python -m benchmarks.findings DATA_FOLDER [warmup] [reciprocity] [pac-m]

The folder holds trec-dl/YEAR.run, YEAR.e5.run and YEAR.qrels for dl19 and dl20, scores/YEAR.STAGE.MODEL.tsv.gz, and
judgements/gpt-4o.tsv.
"""

import sys
from pathlib import Path

from duelrank.paper_figs.layout import drawing

from ..pages import DOCS, illustrate, rewrite
from . import pac_m, reciprocity, warmup
from .subjects import load_subjects

PAGES = {"warmup": warmup.page, "reciprocity": reciprocity.page, "pac-m": pac_m.page}


def main(data: str, *names: str) -> None:
    subjects = load_subjects(Path(data))
    for name in names or PAGES:
        with drawing():
            blocks, figure = PAGES[name](subjects)
        rewrite(DOCS / f"study-{name}.md", blocks)
        illustrate(DOCS / f"study-{name}.md", f"{name}-real", figure)
        print(f"study-{name}.md: {blocks['finding']}\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] and set(sys.argv[2:]) <= set(PAGES) else sys.exit(__doc__)
