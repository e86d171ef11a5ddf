"""Redraw docs/validation.md's figures and rewrite its numbers, from the recording and with no model.

python -m benchmarks.validation DL19_RUN DL19_QRELS [DENSE_JUDGEMENTS]
"""

import re
import sys
from pathlib import Path

import duelrank
from duelrank.experiments.framework.published import TO_COMPLETION
from duelrank.experiments.framework.study import Result
from duelrank.experiments.framework.wording import points, table
from duelrank.experiments.studies.validate.arenas import BAYES, MOHAJER, PAC
from duelrank.support.tidy import records

ROOT = Path(__file__).resolve().parents[1]
PAGE, RECORDING = ROOT / "docs" / "validation.md", ROOT / "recordings" / "flan-t5-large-dl19.tsv"
QUERIES = 43


def _targets(result: Result) -> str:
    """The targets were set before the recording was made. One that rests on fewer than all queries is not settled."""
    results, rows = result.tables["results"], []
    real = {row.algorithm: row for row in records(results, source="real")}  # each at its last budget
    whole = {spec: spec in real and real[spec].queries == QUERIES for spec in (MOHAJER, PAC, BAYES)}

    def add(target: str, measured: str, met: bool, *specs: str) -> None:
        settled = all(whole[spec] for spec in specs)
        rows.append(
            (target, measured, ("met" if met else "**missed**") if settled else "open: the recording is partial")
        )

    for spec, name in {MOHAJER: "Mohajer", PAC: "PAC"}.items():
        if spec in real:
            published = TO_COMPLETION["flan-t5-large", "randomized", name.lower()][0]
            spread = records(results, algorithm=spec, source="twin")[-1].draw_sd
            measured = f"{100 * real[spec].ndcg:.1f} (the twin's runs vary by {100 * spread:.1f}, one sd)"
            met = abs(100 * real[spec].ndcg - published) <= 2.5
            add(f"{name} within 2.5 points of the paper's {published:.1f}", measured, met, spec)
    twin, no_gain, wrong = records(result.tables["errors"], algorithm="all")
    add("The twin within 2 points RMS", points(twin.rms, sign=False), twin.rms <= 0.02, *whole)
    add("It beats a prediction of no gain", f"against {points(no_gain.rms, sign=False)}", no_gain.excess > 0, *whole)
    add("It beats `like-flan-t5-base`", f"against {points(wrong.rms, sign=False)}", wrong.excess > 0, *whole)
    for duel in records(result.tables["duels"], mohajer_budget=232):
        measured = points(duel.difference, duel.low, duel.high)
        add("`bayes` at 100 calls as good as Mohajer at 232", measured, duel.difference >= 0, BAYES, MOHAJER)
    if bayes := real.get(BAYES):
        measured = points(bayes.ndcg, bayes.ndcg_low, bayes.ndcg_high, sign=False)
        add("`bayes` reaches 65.0 at 100 calls", measured, bayes.ndcg >= 0.65, BAYES)
    return table(["Target", "Measured", "Verdict"], rows)


def _publish(block: str, text: str) -> None:
    marked = rf"(?<=<!-- {block} -->\n).*?(?=<!-- end -->)"
    page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(re.sub(marked, lambda _: f"{text}\n", page, count=1, flags=re.DOTALL), encoding="utf-8")
    print(text, end="\n\n", flush=True)


def _show(name: str, result: Result) -> None:
    result.figures()["validation"].savefig(PAGE.parent / "figures" / f"validation-{name}.png", dpi=110)
    _publish(name, result.report.split("\n\n", 1)[1])


def main(run: str, qrels: str, dense: str | None = None) -> None:
    world = duelrank.load_world(run, qrels)
    result = duelrank.study("validate", world=world, judgements=RECORDING)
    _publish("targets", _targets(result))
    _show("runs", result)
    if dense:
        _show("dense", duelrank.study("validate", world=world, judgements=dense, k=5))


if __name__ == "__main__":
    main(*sys.argv[1:])
