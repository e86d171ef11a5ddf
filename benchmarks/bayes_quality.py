"""The tables of docs/bayes.md, which it rewrites.

python -m benchmarks.bayes_quality FOLDER, which holds trec-dl/ with runs and qrels, and scores/ with files of scores
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from duelrank import load_judge, load_world
from duelrank.api.settings import make_setting
from duelrank.outputs.markdown import table
from duelrank.sim.curve import Curve
from duelrank.sim.engine import run_settings
from duelrank.sim.stats import Estimate
from duelrank.sim.tracing import trace

from .pages import DOCS, rewrite

XL = "like-flan-t5-xl"
PUBLISHED = "mohajer:as_published=true"
EVERY_ANSWER = "cascade:best=100"
TOKENS = range(0, 25_001, 500)


def curve(algorithm: str, oracle: str, budgets: Any, draws: int, **options: Any) -> Curve:
    trials = draws * (getattr(options.get("world"), "query_count", 0) or 100)
    setting = make_setting(algorithm, oracle, budgets=budgets, trials=trials, seed=1, **options)
    return next(run_settings([setting], show=False))


def at(estimate: Estimate, index: int) -> str:
    return f"{100 * estimate.mean[index]:+.1f}±{100 * estimate.half_width()[index]:.1f}"


def score_judges(folder: Path) -> dict[str, dict[str, Any]]:
    found = {}
    for path in sorted((folder / "scores").glob("*.tsv.gz")):
        year, stage, model = path.name.removesuffix(".tsv.gz").split(".", 2)
        run = folder / "trec-dl" / f"{year}{'' if stage == 'bm25' else '.' + stage}.run"
        world = load_world(run, folder / "trec-dl" / f"{year}.qrels")
        found[f"{year.upper()}, {stage.upper()}, {model}"] = {"judge": load_judge(path), "world": world}
    return found


def on_scores(judges: dict[str, dict[str, Any]]) -> str:
    rows, place = [], TOKENS.index(13_000)
    for name, case in judges.items():
        mixed = curve("mixed", "auto", TOKENS, 10, unit="tokens", **case)
        behind = mixed.minus(curve(EVERY_ANSWER, "auto", None, 10, **case))
        least = f"{100 * mixed.mean('gain')[1:].min():+.1f}"
        rows.append([name, at(mixed.estimate("gain"), place), least, at(behind, place)])
    return table(["Lists and model", "Gain", "Least gain", "Less every answer"], rows)


def ablation(judges: dict[str, dict[str, Any]]) -> str:
    budgets, rows = (3_000, 6_000, 13_000), []

    def means(spec: str, stage: str) -> np.ndarray:
        cases = [case for name, case in judges.items() if name.startswith(f"DL19, {stage}")]
        return 100 * np.mean([curve(spec, "auto", budgets, 10, unit="tokens", **case).mean() for case in cases], axis=0)

    whole = {stage: means("mixed", stage) for stage in ("BM25", "E5")}
    for setting in ("singles=false", "sets=false", "prior=0", "scores=0", "bias=0", "batch=1"):
        changes = [means(f"mixed:{setting}", stage) - whole[stage] for stage in whole]
        rows.append([f"`{setting}`", *(f"{change:+.1f}" for change in np.concatenate(changes))])
    return table(["Setting", *(f"{stage}, {budget:,}" for stage in whole for budget in budgets)], rows)


def without_scores(folder: Path) -> str:
    """Real lists and a synthetic judge, whose many draws show what is too small for one file of scores to."""
    runs, parts = {"BM25": "run", "E5": "e5.run", "SPLADE": "splade.json.gz"}, []
    for name, ending in runs.items():
        world = load_world(folder / f"trec-dl/dl19.{ending}", folder / "trec-dl/dl19.qrels")
        case = {"judge": "like-flan-t5-large", "world": world, "unit": "tokens"}
        without, whole = (curve(spec, "auto", [3_000], 200, **case) for spec in ("mixed:scores=0", "mixed"))
        parts.append(f"{at(without.minus(whole), 0)} on {name}")
    return f"Under `like-flan-t5-large`, at 3,000 tokens on DL19, `scores=0` gives {', '.join(parts)}."


def robustness() -> str:
    cases: dict[str, dict[str, Any]] = {
        f"`{XL}`": {},
        "... with saturating margins (`saturation=1`)": {"judge": f"{XL}:saturation=1"},
        "... on a useless first stage (`trec-dl:quality=0`)": {"world": "trec-dl:quality=0"},
        "... the same, with `prior=0`": {"world": "trec-dl:quality=0", "bayes": "bayes:prior=0"},
        "`like-flan-t5-large`": {"judge": "like-flan-t5-large"},
        "`bradley-terry`": {"judge": "bradley-terry"},
    }
    rows = []
    for name, options in cases.items():
        ours = options.pop("bayes", "bayes")
        mohajer = curve(PUBLISHED, "randomized", None, 20, **options)
        leads = [curve(ours, oracle, [116, 232], 20, **options).minus(mohajer) for oracle in ("margin", "one-way")]
        rows.append([name, f"{100 * mohajer.mean()[0]:.1f}", *(at(lead, i) for lead in leads for i in (0, 1))])
    return table(["Judge", "Mohajer", "116 margins", "232 margins", "116 verdicts", "232 verdicts"], rows)


def calibration(judges: dict[str, dict[str, Any]]) -> str:
    rng, frames = np.random.default_rng(0), []
    for case in (case for name, case in judges.items() if name.startswith("DL20")):
        setting = make_setting("mixed", budgets=13_000, unit="tokens", **case)
        for traced in (trace(setting, trial) for trial in range(case["world"].query_count)):
            assert traced.posterior
            place = np.argsort(np.argsort(-traced.relevance - rng.uniform(0, 0.5, len(traced.relevance))))
            frames.append(pd.DataFrame({"stated": traced.posterior.top_k_probability(10), "true": place < 10}))
    candidates = pd.concat(frames, ignore_index=True)
    bands: Any = candidates.groupby(np.digitize(candidates["stated"], [0.03, 0.1, 0.2, 0.4, 0.6, 0.8]))
    stated, true = (bands[column].mean().map("{:.2f}".format) for column in ("stated", "true"))
    return table(["Stated, on average", *stated], [["In the top k", *true], ["Candidates", *bands.size()]])


def main(folder: Path) -> None:
    judges = score_judges(folder)
    blocks = {"scores": on_scores(judges), "ablation": ablation(judges), "calibration": calibration(judges)}
    rewrite(DOCS / "bayes.md", blocks | {"robustness": robustness(), "without-scores": without_scores(folder)})


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
