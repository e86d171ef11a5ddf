"""How far a file of scores is from the same model's real pairs. It rewrites the results in docs/real-answers.md.

python -m benchmarks.real_answers DL19_QRELS FLAN_T5_LARGE_SCORES
"""

import sys
import time
from typing import Any

import numpy as np

from duelrank.api.answers import load_judge
from duelrank.api.settings import make_setting
from duelrank.corpora.shipped import own_run
from duelrank.experiments.framework.wording import table
from duelrank.sim.collection import load_world
from duelrank.sim.curve import Curve
from duelrank.sim.engine import run_settings
from duelrank.sim.stats import Estimate, estimate
from duelrank.sim.trials import Worker

from .pages import DOCS, rewrite

NAME = "flan-t5-large-dl19"
REAL, SCORES, BARE, SYNTHETIC = "Recording", "Scores", "Scores with no terms added", "`like-flan-t5-large`"
ALGORITHMS = ("bubble", "heap", "mohajer", "pac", "anchor", "bayes")
TRIALS = 43 * 500


def _curve(algorithm: str, judge: Any, world: Any, oracle: str = "auto", **sizes: Any) -> Curve:
    setting = make_setting(algorithm, oracle, judge, world, **{"trials": TRIALS, "budgets": None} | sizes)
    return next(run_settings([setting], threads=1, show=False))


def _interval(found: Estimate, sign: str = "+") -> str:
    mean, low, high = (f"{100 * np.ravel(value)[0]:{sign}.1f}" for value in (found.mean, found.low, found.high))
    return f"{mean} [{low}, {high}]"


def errors(judges: dict[str, Any], world: Any, n: int) -> str:
    budgets, summary = [n, 3 * n, None], []
    for k in (10, 3):
        ndcg = {  # by [query, algorithm, budget]
            name: np.stack([_curve(a, judge, world, n=n, k=k, budgets=budgets).by_group() for a in ALGORITHMS], axis=1)
            for name, judge in judges.items()
        }
        for name in (SCORES, BARE, SYNTHETIC):
            error = (ndcg[name] - ndcg[REAL]).reshape(world.query_count, -1)
            each = estimate(error)
            rms, off = 100 * np.sqrt(np.mean(each.mean**2)), f"{np.sum(each.p_value < 0.05)} of {error.shape[1]}"
            worst = 100 * each.mean[np.argmax(abs(each.mean))]
            summary.append(
                [f"NDCG@{k}", name, _interval(estimate(error.mean(axis=1))), f"{rms:.1f}", f"{worst:+.1f}", off]
            )
    heading = (
        f"At depth {n}, on {world.query_count} queries with {TRIALS // world.query_count} trials each. An error is the "
        "stand-in's NDCG less the recording's, in points."
    )
    header = ["Measure", "Stand-in", "Mean error", "RMS", "Worst", "Intervals that exclude 0"]
    return f"{heading}\n\n{table(header, summary)}"


def singles(judges: dict[str, Any], world: Any) -> str:
    ours, theirs = (_curve("pointwise", judges[name], world, trials=1) for name in (REAL, SCORES))
    return (
        f"`pointwise` on the recording's answers for all 100 candidates has an NDCG@10 of "
        f"{_interval(ours.estimate(), '')},\nfor {ours.mean('tokens')[0]:,.0f} tokens a query. On the file's "
        f"`pointwise` column it has {100 * theirs.mean()[0]:.1f}, and ours differs by {_interval(ours.minus(theirs))}."
    )


def speeds(judges: dict[str, Any], world: Any, n: int) -> str:
    names, ratios = (SYNTHETIC, SCORES, REAL), []
    for algorithm, trials in (("heap", 100_000), ("mohajer", 100_000), ("bayes", 2_000)):
        workers = [Worker(make_setting(algorithm, "auto", judges[name], world, n=n, budgets=100)) for name in names]
        times = np.zeros((5, len(workers)))
        for turn, place in np.ndindex(times.shape):
            start = time.process_time()
            workers[place].run(0, trials)
            times[turn, place] = time.process_time() - start
        synthetic, *real = times.min(axis=0)
        ratios += [seconds / synthetic for seconds in real]
    return f"A trial on real answers takes {min(ratios):.1f} to {max(ratios):.1f} times as long as a synthetic one."


def main(qrels: str, scores: str) -> None:
    world, scored = load_world(own_run(NAME), qrels), load_judge(scores)
    bare = load_judge(scores, bias=0, query_bias=0, item_bias=0, cycles=0, order_noise=0)
    judges = {REAL: load_judge(NAME), SCORES: scored, BARE: bare, SYNTHETIC: "like-flan-t5-large"}
    n = int(min(judges[REAL].depth(world), 100))
    parts = {"errors": errors(judges, world, n), "singles": singles(judges, world), "speeds": speeds(judges, world, n)}
    parts["depth"] = (
        f"It has every ordered pair of each query's top {n}, and a yes-or-no answer for all 100 candidates."
    )
    rewrite(DOCS / "real-answers.md", parts)
    print(*parts.values(), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
