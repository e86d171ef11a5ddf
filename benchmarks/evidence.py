"""The range of judges: its evidence, and how often its intervals hold a real gain that it was not shown.

python -m benchmarks.evidence fit DATA_FOLDER     rewrites recordings/evidence.tsv, from recordings/twins.tsv and more
python -m benchmarks.evidence check DATA_FOLDER   rewrites the coverage in docs/advise.md
python -m benchmarks.evidence advise DATA_FOLDER  rewrites its examples

The folder holds the runs and qrels of LISTS, SPLADE's judgements, and scores/YEAR.STAGE.MODEL.tsv.gz.
"""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from duelrank.api.answers import load_judge
from duelrank.api.settings import make_setting
from duelrank.experiments.advise import advise
from duelrank.experiments.framework import published
from duelrank.experiments.framework.wording import table
from duelrank.oracles.judges.presets import SyntheticJudge
from duelrank.sim.collection import Collection, load_world
from duelrank.sim.engine import Engine
from duelrank.sim.judge_range import EVIDENCE, evidence, judge_range, skills, traits
from duelrank.sim.spanning import run_spanning

from .pages import DOCS, rewrite

LISTS = {
    ("dl19", "bm25"): ("trec-dl/dl19.run", "trec-dl/dl19.qrels"),
    ("dl20", "bm25"): ("trec-dl/dl20.run", "trec-dl/dl20.qrels"),
    ("dl19", "e5"): ("trec-dl/dl19.e5.run", "trec-dl/dl19.qrels"),
    ("dl20", "e5"): ("trec-dl/dl20.e5.run", "trec-dl/dl20.qrels"),
    ("dl19", "splade"): ("trec-dl/dl19.splade.json.gz", "trec-dl/dl19.qrels"),
    ("trec-covid", "bm25"): ("beir/trec-covid.run", "beir/trec-covid.qrels"),
    ("touche2020", "bm25"): ("beir/touche2020.run", "beir/touche2020.qrels"),
    ("scifact", "bm25"): ("beir/scifact.run", "beir/scifact/qrels/test.tsv"),
}
SPLADE_JUDGEMENTS = "judgements/flan-t5-large-splade.tsv"
FOLDS = {
    "TREC DL, both years": ("dl19", "dl20"),
    "TREC-COVID": ("trec-covid",),
    "Touché": ("touche2020",),
    "SciFact": ("scifact",),
    "E5": ("e5",),
    "SPLADE": ("splade",),
    "BM25": ("bm25",),
}

# Zhuang et al. (2024), "A Setwise Approach ...", Tables 2 and 3: NDCG@10 on published.COLLECTIONS.
BM25 = (50.6, 48.0, 59.5, 44.2, 67.9)
RIVALS = {
    ("flan-t5-large", "pointwise"): (65.4, 61.5, 66.4, 23.8, 50.4),
    ("flan-t5-large", "listwise"): (66.9, 62.6, 75.6, 32.7, 63.9),
    ("flan-t5-large", "heap"): (65.7, 61.9, 76.1, 31.8, 67.1),
    ("flan-t5-large", "setwise"): (67.0, 61.8, 76.8, 30.3, 62.0),
    ("flan-t5-xl", "pointwise"): (65.0, 63.6, 69.8, 26.9, 55.3),
    ("flan-t5-xl", "listwise"): (68.9, 67.2, 73.6, 31.0, 68.6),
    ("flan-t5-xl", "heap"): (70.5, 69.2, 77.8, 30.3, 71.1),
    ("flan-t5-xl", "setwise"): (69.3, 67.8, 75.7, 28.3, 67.7),
}
SPLADE_GAIN = -4.2  # of `bayes` at 50 calls, live, as duelrank 0.2.0 had it
_SHRINKS = (1, 0.8)
_EXAMPLES = {
    "BM25 on TREC DL 2019": ("dl19", "bm25"),
    "E5 on TREC DL 2019": ("dl19", "e5"),
    "BM25 on Touché": ("touche2020", "bm25"),
}


class Ranker(NamedTuple):
    algorithm: str
    oracle: str = "auto"
    budget: int | None = None


ON_SCORES = (
    Ranker("anchor"),
    Ranker("heap"),
    Ranker("pointwise"),
    Ranker("bayes", budget=100),
    Ranker("mixed", budget=100),
)


@functools.cache
def lists(folder: Path, collection: str, stage: str) -> Collection:
    return load_world(*(folder / name for name in LISTS[collection, stage]))


def simulated(rankers: Any, judge: Any, world: Collection, trials: int) -> pd.DataFrame:
    settings = [make_setting(name, oracle, judge, world, budgets=most, trials=trials) for name, oracle, most in rankers]
    return pd.concat([curve.table() for curve in run_spanning(settings, Engine(threads=1, show=False))])


def published_gains(model: str, collection: str) -> dict[Ranker, float]:
    at = published.COLLECTIONS.index(collection)
    cells = {
        (own, Ranker(f"{name}:as_published=true", oracle)): row
        for (own, oracle, name), row in published.TO_COMPLETION.items()
    }
    cells |= {
        (own, Ranker(name, "bidirectional" if name == "heap" else "auto")): row for (own, name), row in RIVALS.items()
    }
    return {ranker: row[at] - BM25[at] for (own, ranker), row in cells.items() if own == model}


def fitted_to_gains(twin: SyntheticJudge, gains: dict[Ranker, float], world: Collection) -> tuple[Any, float]:
    """The same model's twin with three terms fitted anew, and the RMS error in points that is left."""

    def judge(terms: np.ndarray) -> SyntheticJudge:
        return twin.replace(**dict(zip(("signal", "lexical", "single_misread"), terms.tolist(), strict=True)))

    def errors(terms: np.ndarray) -> np.ndarray:
        return 100 * simulated(gains, judge(terms), world, 600)["gain"].to_numpy() - list(gains.values())

    start = [twin.signal, twin.lexical, twin.single_misread]
    found = least_squares(errors, start, bounds=(0, 20), diff_step=0.15, max_nfev=6)
    return judge(found.x), float(np.sqrt(np.mean(found.fun**2)))


def judges(folder: Path) -> Iterator[tuple[dict[str, Any], SyntheticJudge]]:
    from duelrank.sim.calibration.calibrate import calibrate

    twins: Any = pd.read_csv(EVIDENCE.with_name("twins.tsv"), sep="\t")
    terms = [name for name in SyntheticJudge().parameters if name in twins]
    for _, row in twins.iterrows():
        about = dict(row[["collection", "first_stage", "model"]])
        yield about | {"source": "scores"}, SyntheticJudge(**row[terms])
    for model in dict.fromkeys(model for model, _ in RIVALS):
        twin = SyntheticJudge(**twins[(twins["model"] == model) & (twins["first_stage"] == "bm25")][terms].mean())
        for name in published.COLLECTIONS:
            judge, error = fitted_to_gains(twin, published_gains(model, name), lists(folder, name, "bm25"))
            yield (
                {"collection": name, "first_stage": "bm25", "model": model, "source": "published", "error": error},
                judge,
            )
    live = calibrate(folder / SPLADE_JUDGEMENTS, lists(folder, "dl19", "splade"), {"temperature": 0})
    about = {"collection": "dl19", "first_stage": "splade", "model": "flan-t5-large", "source": "live"}
    yield about, SyntheticJudge(**live.parameters)


def fit(folder: Path) -> None:
    rows = []
    for about, judge in judges(folder):
        world = lists(folder, about["collection"], about["first_stage"])
        measured = traits(world) | {"skill": skills([judge], world, 10_000)[0]}
        rows.append(about | {"error": about.get("error")} | measured | judge.parameters)
    found = pd.DataFrame(rows).drop(columns=["scale", "cache", "drift", "drift_calls"])
    found.to_csv(EVIDENCE, sep="\t", index=False, float_format="%.4g")
    print(found.iloc[:, :11].round(2).to_string())


def real_gains(folder: Path) -> pd.DataFrame:
    rows = []
    for collection, stage, model, source in evidence().iloc[:, :4].to_numpy():
        if source == "scores":
            judge = load_judge(folder / "scores" / f"{collection}.{stage}.{model}.tsv.gz")
            found = simulated(ON_SCORES, judge, lists(folder, collection, stage), 500)
            gains = dict(zip(ON_SCORES, 100 * found["gain"], strict=True))
        else:
            gains = (
                {Ranker("bayes", budget=50): SPLADE_GAIN} if source == "live" else published_gains(model, collection)
            )
        rows += [(collection, stage, model, ranker, gain) for ranker, gain in gains.items()]
    return pd.DataFrame(rows, columns=["collection", "first_stage", "model", "ranker", "real"])


def predicted(cases: Any, folder: Path, left_out: tuple[str, ...]) -> pd.DataFrame:
    parts = []
    for where, own in cases.groupby(["collection", "first_stage"]):
        rankers = list(dict.fromkeys(own["ranker"]))
        found = 100 * simulated(rankers, judge_range(*left_out), lists(folder, *where), 1_500).filter(like="gain")
        parts.append(own.merge(found.assign(ranker=rankers), on="ranker"))
    return pd.concat(parts)


def summary(name: str, cases: Any) -> list[str]:
    offset = cases["real"] - cases["gain"]
    reach = np.where(offset < 0, cases["gain_least"], cases["gain_most"]) - cases["gain"]
    shares = [f"{np.mean(np.abs(offset) <= shrink * np.abs(reach)):.0%}" for shrink in _SHRINKS]
    width, real = (cases["gain_most"] - cases["gain_least"]).mean(), cases["real"]
    ends = f"{real.min():+z.0f} to {real.max():+z.0f}"
    return [name, str(len(cases)), ends, shares[0], f"{width:.0f}", *shares[1:]]


def check(folder: Path) -> None:
    cases = real_gains(folder)
    folds = {
        name: predicted(cases[cases["collection"].isin(out) | cases["first_stage"].isin(out)], folder, out)
        for name, out in FOLDS.items()
    }
    parts = list(folds.values())
    totals = {"Any collection": pd.concat(parts[:4]), "Any first stage": pd.concat(parts[4:])}
    totals["Either"] = pd.concat(parts)
    shipped = predicted(cases, folder, ())
    rows = [summary(*each) for each in (folds | totals | {"Nothing": shipped}).items()]
    header = ["Left out", "Cases", "Real gains", "Covered", "Mean width"]
    header += [f"Covered at {shrink:.0%} of the width" for shrink in _SHRINKS[1:]]
    print(text := table(header, rows))
    rewrite(DOCS / "advise.md", {"coverage": str(text)})


def examples(folder: Path) -> None:
    rows = []
    for name, where in _EXAMPLES.items():
        advice = advise(world=lists(folder, *where), threads=1, progress=False)
        answer = {True: "Rerank", False: "Do not rerank", None: "Cannot tell"}[advice.rerank]
        gain = f"{100 * advice.best.gain_low:+z.1f} to {100 * advice.best.gain_high:+z.1f}"
        rows.append([name, answer, f"`{advice.best.algorithm}`", gain, str(advice.queries_needed or "")])
    print(text := table(["Lists", "Answer", "Best plan", "Gain", "Labelled queries needed"], rows))
    rewrite(DOCS / "advise.md", {"examples": str(text)})


if __name__ == "__main__":
    commands = {"fit": fit, "check": check, "advise": examples}
    if len(sys.argv) != 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](Path(sys.argv[2]))
