"""Whether a twin fitted on some queries predicts its judge on others. It rewrites the results in docs/calibration.md.

python -m benchmarks.transfer SCORES_FOLDER TREC_DL_FOLDER

The first folder has files named YEAR.STAGE.MODEL.tsv.gz, each in its first stage's order, and the second YEAR.qrels.
The twins that were fitted to all of a file's queries go to recordings/twins.tsv.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from duelrank.api.answers import load_judge
from duelrank.api.settings import make_setting
from duelrank.experiments.framework.wording import table
from duelrank.oracles.judges.presets import SHAPE
from duelrank.oracles.llm.designs import draw_sample
from duelrank.sim.calibration.calibrate import fit_design, read_design
from duelrank.sim.calibration.design import Design
from duelrank.sim.calibration.fit import Fit
from duelrank.sim.calibration.imitate import Imitation
from duelrank.sim.collection import Collection, load_world
from duelrank.sim.engine import run_settings

from .pages import DOCS, rewrite

ROOT = Path(__file__).resolve().parents[1]
TWINS = ROOT / "recordings" / "twins.tsv"
CALLS = 200  # a query
# Each with its default oracle, its budget, and its trials a query.
ALGORITHMS = {"anchor": (None, 400), "heap": (None, 400), "bayes": (100, 50)}
SAME, OTHER, PLAIN = "Other half of the year", "Other year", "Other year, no shape"


class Scored:
    """One file as a judge, with its lists."""

    def __init__(self, path: Path, labels: Path) -> None:
        self.year, self.stage, self.model = path.name.removesuffix(".tsv.gz").split(".", 2)
        rows = pd.read_csv(path, sep="\t", dtype={"query_id": str, "doc_id": str})
        by_query = rows.groupby("query_id", sort=False)
        self.rows = rows.assign(query=by_query.ngroup(), rank=by_query.cumcount() + 1)
        run = self.rows[["query_id", "doc_id"]].assign(score=-self.rows["rank"])
        self.world, self.judge = load_world(run, labels / f"{self.year}.qrels"), load_judge(path)

    def sample(self, design: str = "triples", calls: int = CALLS, seed: int = 0) -> pd.DataFrame:
        """The pairs that `duelrank record` would ask, with this judge's margins."""
        sizes = np.bincount(self.rows["query"])
        asked = sorted(draw_sample(sizes.tolist(), [design], calls * len(sizes), seed))
        return self.answers(np.array([np.add(pair, sizes[:query].sum()) for query, (pair, _) in asked]), seed)

    def answers(self, pairs: np.ndarray, seed: int) -> pd.DataFrame:
        candidates = self.rows.assign(relevance=self.rows["score"] / self.judge.spread)
        terms = self.judge.terms.parameters | {"scale": self.judge.spread}
        margins = Imitation(candidates, pairs.ravel(), np.full(len(pairs), 2))(terms, 1, seed)[1][0, ::2]
        query_id, doc_id = (self.rows[name].to_numpy()[pairs.T] for name in ("query_id", "doc_id"))
        return pd.DataFrame({"query_id": query_id[0], "first": doc_id[0], "second": doc_id[1], "margin": margins})


def single_prompts(rows: pd.DataFrame) -> pd.DataFrame:
    """The column `pointwise`, as judgements."""
    shown, scores = rows["doc_id"].map('["{}"]'.format), rows["pointwise"].map("[{}]".format)
    return pd.DataFrame({"query_id": rows["query_id"], "shown": shown, "scores": scores})


def twin_of(design: Design, **fixed: float) -> Fit:
    return fit_design(design, {"temperature": 0, **fixed}, profile=False)


def ndcg(judge: Any, world: Collection) -> np.ndarray:
    """[query, algorithm], in points."""
    settings = [
        make_setting(name, "auto", judge, world, budgets=budget, trials=trials * world.query_count)
        for name, (budget, trials) in ALGORITHMS.items()
    ]
    return 100 * np.hstack([curve.by_group() for curve in run_settings(settings, threads=1, show=False)])


def by_halves(design: Design, world: Collection) -> np.ndarray:
    predicted = np.empty((world.query_count, len(ALGORITHMS)))
    for half in (0, 1):
        twin = twin_of(design.only(world.query_ids[1 - half :: 2]))
        predicted[half::2] = ndcg(twin.parameters, world.only(world.query_ids[half::2]))
    return predicted


def results(files: list[Scored], real: np.ndarray, errors: dict[str, np.ndarray]) -> tuple[str, str]:
    """`real` and `errors` are [file, query, algorithm], with NaN past a file's last query."""
    years, summary = np.array([each.year for each in files]), []
    for name, own in errors.items():
        means = np.nanmean(own, axis=1)
        chance = np.sqrt(np.mean(np.nanvar(own, axis=1, ddof=1) / np.isfinite(own).sum(axis=1)))
        parts = [means[years == year] for year in np.unique(years)] + [means]
        cells = [f"{part.mean():+.1f}, {np.sqrt(np.mean(part**2)):.1f}" for part in parts]
        summary.append([name, *cells, f"{chance:.1f}"])
    rows = [
        [
            f"{each.year.upper()}, {each.stage.upper()}, {each.model}",
            ", ".join(f"{value:.1f}" for value in np.nanmean(real[at], axis=0)),
            *(", ".join(f"{value:+z.1f}" for value in np.nanmean(own[at], axis=0)) for own in errors.values()),
        ]
        for at, each in enumerate(files)
    ]
    header = ["The twin is fitted to", *np.char.upper(np.unique(years)), "All", "Chance"]
    names = ", ".join(f"`{name}`" for name in ALGORITHMS)
    return table(header, summary), table([names, "Real NDCG@10", *errors], rows)


def main(scores: str, labels: str) -> None:
    files = [Scored(path, Path(labels)) for path in sorted(Path(scores).glob("*.tsv.gz"))]
    longest = max(each.world.query_count for each in files)
    real, *predicted = np.full((4, len(files), longest, len(ALGORITHMS)), np.nan)
    twins = []
    for at, each in enumerate(files):
        pairs, count = each.sample(seed=at), each.world.query_count
        design = read_design(pairs, each.world)
        real[at, :count], predicted[0][at, :count] = ndcg(each.judge, each.world), by_halves(design, each.world)
        fits = (
            twin_of(read_design(pd.concat([pairs, single_prompts(each.rows)]), each.world)),
            twin_of(design, **dict.fromkeys(SHAPE, 0)),
        )
        for there, other in enumerate(files):
            if (other.stage, other.model) == (each.stage, each.model) and other.year != each.year:
                for fit, own in zip(fits, predicted[1:], strict=True):
                    own[there, : other.world.query_count] = ndcg(fit.parameters, other.world)
        first_stage = each.world.ndcg(dict(zip(each.world.query_ids, each.world.candidates(10), strict=True)), 10)
        about = {"collection": each.year, "first_stage": each.stage, "model": each.model, "queries": count}
        twins.append(about | {"first_stage_ndcg": first_stage.mean(), "trust": fits[0].trust} | fits[0].parameters)
    pd.DataFrame(twins).to_csv(TWINS, sep="\t", index=False, float_format="%.4g")
    summary, by_file = results(files, real, dict(zip((SAME, OTHER, PLAIN), np.array(predicted) - real, strict=True)))
    print(summary, by_file, sep="\n\n")
    rewrite(DOCS / "calibration.md", {"transfer": summary})


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
