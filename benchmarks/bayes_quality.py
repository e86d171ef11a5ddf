"""The simulated tables and the figure of docs/bayes.md.

    python -m benchmarks.bayes_quality FOLDER [FIGURE.png]

FOLDER holds trec-dl/dl19, trec-dl/dl20, beir/trec-covid and beir/touche2020, each as .run and .qrels.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from duelrank import rank
from duelrank.algorithms.registry import PAIRWISE
from duelrank.api.plans import resolve_algorithm
from duelrank.api.settings import make_setting
from duelrank.corpora.trec import read_qrels, read_run
from duelrank.experiments.framework.wording import table
from duelrank.oracles.first_stage import rank_prior
from duelrank.paper_figs.curves import plot_curves
from duelrank.paper_figs.style import headline, new_figure, theme
from duelrank.sim.collection import Collection
from duelrank.sim.curve import Curve
from duelrank.sim.engine import run_settings
from duelrank.sim.stats import Estimate
from duelrank.sim.tracing import trace

XL = "like-flan-t5-xl"
PUBLISHED = "mohajer:as_published=true"
DRAWS = 300  # of the judge, for each query, so that a close result does not rest on the seed
BUDGETS = range(501)


def pooled(folder: Path, *names: str) -> Collection:
    """Each query counts once."""
    runs, qrels = (
        [read(folder / f"{name}.{kind}") for name in names] for read, kind in ((read_run, "run"), (read_qrels, "qrels"))
    )
    return Collection(pd.concat(runs, ignore_index=True), pd.concat(qrels, ignore_index=True))


def shuffled(world: Collection) -> Collection:
    """Each query's candidates in a random order, with the scores left in place."""
    run, rng = world.run, np.random.default_rng(0)
    head = run[run["rank"] <= 100]
    doc_ids = head.groupby("query_id")["doc_id"].transform(lambda ids: rng.permutation(ids.to_numpy()))
    return Collection(head.assign(doc_id=doc_ids), world.qrels)


def curve(algorithm: str, oracle: str, budgets: Any, draws: int, **options: Any) -> Curve:
    trials = draws * (getattr(options.get("world"), "query_count", 0) or 100)
    return next(
        run_settings([make_setting(algorithm, oracle, budgets=budgets, trials=trials, seed=1, **options)], show=False)
    )


def at(estimate: Estimate, index: int) -> str:
    return f"{100 * estimate.mean[index]:+.1f} ± {100 * estimate.half_width()[index]:.1f}"


def targets(world: Collection, figure: str | None) -> None:
    mohajer, all_pairs = (
        curve(PUBLISHED, "randomized", None, DRAWS, world=world),
        curve("all-pairs", "bidirectional", None, DRAWS, world=world),
    )
    for name, rival in (("mohajer", mohajer), ("all-pairs", all_pairs)):
        print(f"{name}: {100 * rival.mean()[0]:.1f} in {rival.mean('calls')[0]:.0f} calls\n")
    rows = []
    for algorithm, oracle, target in (
        ("bayes", "one-way", 100),
        ("bayes", "margin", 50),
        ("bayes:batch=10", "margin", 80),
    ):
        own = curve(algorithm, oracle, BUDGETS, DRAWS, world=world)
        lead = own.minus(mohajer)
        reached = [int(np.argmax(values >= 0)) for values in (lead.mean, lead.high, lead.low)]
        cells = [f"{100 * own.mean()[budget]:.1f}" for budget in (50, 100, 200, 500)]
        versus = f"{at(lead, target)} at {target}", at(own.minus(all_pairs), 200)
        least = f"{100 * own.mean('gain')[1:].min():+.2f}"
        rows.append(
            [
                algorithm,
                oracle,
                *cells,
                "{} ({} to {})".format(*reached),
                *versus,
                least,
                f"{own.mean('calls')[-1]:.0f}",
            ]
        )
    header = [
        "",
        "Oracle",
        "50",
        "100",
        "200",
        "500",
        "Calls to match Mohajer",
        "Less Mohajer",
        "Less all pairs, at 200",
        "Least gain",
        "Calls",
    ]
    print(table(header, rows), "\n")

    budgets = (5, 10, 25, 50, 75, 100, 150, 200, 300, 400, 500)
    others = [
        curve(name, oracle, budgets, 30, world=world)
        for name in PAIRWISE
        for oracle in ("bidirectional", "randomized", "one-way", "margin")
        if name != "bayes" and (oracle != "margin" or resolve_algorithm(name).algorithm.reads_margins)
    ]
    columns = []
    for oracle in ("margin", "one-way"):
        own = curve("bayes", oracle, budgets, 30, world=world)
        rivals = [other for other in others if oracle == "margin" or other.setting.oracle != "margin"]
        best = [rivals[index] for index in np.argmax([other.mean() for other in rivals], axis=0)]
        columns.append(
            [f"{at(own.minus(b), i)} {b.setting.algorithm.spec}, {b.setting.oracle}" for i, b in enumerate(best)]
        )
    print(table(["Budget", "With margins", "With verdicts"], zip(map(str, budgets), *columns, strict=True)), "\n")
    if figure:
        draw(world, figure)


def draw(world: Collection, path: str) -> None:
    shown = [
        ("bayes", "margin"),
        ("bayes", "one-way"),
        ("anchor", "margin"),
        ("trueskill", "randomized"),
        ("mohajer", "randomized"),
    ]
    curves = pd.concat(curve(*pair, range(0, 301, 5), 30, world=world).table() for pair in shown)
    with theme():
        figure, (axes,) = new_figure(1, 1, size=(7.5, 4.2))
        plot_curves(curves.drop(columns="ndcg_query_se"), axes, cutoff=10)
        axes.legend()
        headline(figure, "bayes has no warm-up (simulated judge, DL19 and DL20)")
        figure.savefig(path, dpi=120)


def robustness(folder: Path, world: Collection) -> None:
    cases: dict[str, dict[str, Any]] = {
        "As above": {},
        "Three times the cycles": {"judge": f"{XL}:cycles=0.33"},
        "Strong bias to the first": {"judge": f"{XL}:bias=2"},
        "Strong bias to the second": {"judge": f"{XL}:bias=-2"},
        "Bias by item (`item_bias=0.6`)": {"judge": f"{XL}:item_bias=0.6"},
        "Saturating margins (`saturation=1`)": {"judge": f"{XL}:saturation=1"},
        "Margins x 0.1": {"judge": f"{XL}:scale=0.1"},
        "Margins x 10": {"judge": f"{XL}:scale=10"},
        "Fresh Bradley-Terry": {"judge": "bradley-terry"},
        "A noisier judge that fits Table 1 as well": {
            "judge": f"{XL}:lexical=0.359,misread=1.207,bias=0.352,item_bias=0.345,cycles=0.124,order_noise=0.347"
        },
        "`like-flan-t5-large`": {"judge": "like-flan-t5-large"},
        "Uninformative first stage (`trec-dl:quality=0`)": {"world": "trec-dl:quality=0"},
        "... with `prior=0`": {"world": "trec-dl:quality=0", "bayes": "bayes:prior=0"},
        "... with no `lexical`": {"world": "trec-dl:quality=0", "judge": f"{XL}:lexical=0"},
        "The lists shuffled": {"world": shuffled(world)},
        "... and no `lexical`": {"world": shuffled(world), "judge": f"{XL}:lexical=0"},
        "TREC-COVID": {"world": pooled(folder, "beir/trec-covid")},
        "n = 20": {"n": 20},
        "n = 1,000 (DL19)": {"n": 1000, "world": pooled(folder, "trec-dl/dl19")},
        "k = 1": {"k": 1},
        "k = 50": {"k": 50},
    }
    rows = []
    for name, options in cases.items():
        options = {"world": world, **options}
        ours = options.pop("bayes", "bayes")
        mohajer = curve(PUBLISHED, "randomized", None, 50, **options)
        calls = round(mohajer.mean("calls")[0])
        leads = [
            curve(ours, oracle, [calls // 2, calls], 50, **options).minus(mohajer) for oracle in ("margin", "one-way")
        ]
        rows.append(
            [name, f"{100 * mohajer.mean()[0]:.1f} in {calls:,}", *(at(lead, i) for lead in leads for i in (0, 1))]
        )
    print(table(["", "Mohajer", "Margins, half", "Margins, equal", "Verdicts, half", "Verdicts, equal"], rows), "\n")


def ablation(world: Collection) -> None:
    budgets, rows = (25, 50, 100, 200), []
    whole = curve("bayes", "margin", budgets, 30, world=world)
    for name, algorithm, oracle in [
        ("the prior", "bayes:prior=0", "margin"),
        ("first-stage scores", "bayes:scores=0", "margin"),
        ("the bias", "bayes:bias=0", "margin"),
        ("margins", "bayes", "one-way"),
        ("margins and the bias", "bayes:bias=0", "one-way"),
    ]:
        loss = curve(algorithm, oracle, budgets, 30, world=world).minus(whole)
        rows.append([name, f"`{algorithm}`, `{oracle}`", *(at(loss, i) for i in range(4))])
    print(table(["Without", "Run as", *map(str, budgets)], rows), "\n")


def trust(folder: Path, world: Collection) -> None:
    rows = []
    for name, lists, judge, right in (
        ("DL19 and DL20", world, "signal=0.5", 0.11),
        ("Touché", pooled(folder, "beir/touche2020"), "signal=0.1,lexical=0", 0.005),
    ):
        gains = [
            at(curve(algorithm, "auto", None, 40, world=lists, judge=f"{XL}:{judge}").estimate("gain"), 0)
            for algorithm in (PUBLISHED, "bayes", f"bayes:trust={right}")
        ]
        rows.append([f"`{judge}`, on {name}", *gains, str(right)])
    print(table(["Judge", "Mohajer", "`bayes`", "With a fitting `trust`", "That `trust`"], rows), "\n")


def calibration() -> None:
    setting, rng, frames = make_setting("bayes", "margin", budgets=100, seed=1), np.random.default_rng(0), []
    for trial in range(1000):
        traced = trace(setting, trial)
        assert traced.posterior
        place = np.argsort(np.argsort(-traced.relevance - rng.uniform(0, 0.5, 100)))
        frames.append(pd.DataFrame({"stated": traced.posterior.top_k_probability(10), "true": place < 10}))
    candidates = pd.concat(frames, ignore_index=True)
    bands: Any = candidates.groupby(
        pd.cut(candidates["stated"], [0, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 1], include_lowest=True)
    )
    print(bands.mean().round(3).assign(candidates=bands.size()))


def odd_sizes(lists: int = 150) -> None:
    """Margins less their own signs, in NDCG points, from a noisy judge whose sizes are spoiled."""
    spoilers: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
        "As they are": lambda margins, rng: margins,
        "5% a hundred times as large": lambda margins, rng: (
            margins * np.where(rng.random(margins.shape) < 0.05, 100, 1)
        ),
        "Cauchy sizes": lambda margins, rng: np.copysign(rng.standard_cauchy(margins.shape), margins),
        "Log-normal sizes": lambda margins, rng: np.copysign(rng.lognormal(size=margins.shape), margins),
        "Nearly equal sizes": lambda margins, rng: np.copysign(rng.normal(1, 0.05, margins.shape), margins),
        "Saturated": lambda margins, rng: np.tanh(margins),
        "Probabilities": lambda margins, rng: 1 / (1 + np.exp(-margins)),
    }
    budgets, discounts, prior = (25, 50, 100, 200), 1 / np.log2(np.arange(2, 12)), rank_prior(np.arange(1, 101))
    leads = np.zeros((len(spoilers), len(budgets), lists))
    for seed in range(lists):
        rng = np.random.default_rng(seed)
        grades = np.digitize(0.4 * prior + rng.normal(size=100), [0.5, 1.1, 1.9])
        strength = grades + 0.3 * prior + 1.1 * rng.normal(size=100)
        margins = np.subtract.outer(strength, strength) + 0.55 + 0.2 * rng.normal(size=(100, 100))
        judges = [margins > 0, *(spoil(margins, rng) for spoil in spoilers.values())]
        dcg = np.array([[grades[rank(judge, budget=b).order[:10]] @ discounts for b in budgets] for judge in judges])
        leads[..., seed] = 100 * (dcg[1:] - dcg[0]) / (np.sort(grades)[:-11:-1] @ discounts)
    rows = [
        [name, *(f"{lead.mean():+.1f} ± {1.96 * lead.std(ddof=1) / lists**0.5:.1f}" for lead in by_budget)]
        for name, by_budget in zip(spoilers, leads, strict=True)
    ]
    print(table(["Margins less their signs", *map(str, budgets)], rows), "\n")


def comparators(trials: int = 200) -> None:
    """How often a judge that never contradicts itself gets its own top k, and the calls against `tournament`'s."""
    rows = []
    for name, trend in (("Useful", 0.4), ("Useless", 0.0), ("Perfect", 1e3), ("Reversed", -1e3)):
        exact, ratios = [], []
        for seed in range(trials):
            strength = trend * rank_prior(np.arange(1, 101)) + np.random.default_rng(seed).normal(size=100)
            verdicts = np.greater.outer(strength, strength)
            ranking = rank(verdicts)
            exact.append(ranking.order[:10] == np.argsort(-strength)[:10].tolist())
            ratios.append(ranking.calls / rank(verdicts, algorithm="tournament").calls)
        rows.append([name, f"{np.mean(exact):.1%}", f"{np.mean(ratios):.2f}", f"{max(ratios):.2f}"])
    print(table(["First stage", "Exact", "Calls for each of tournament's", "At most"], rows), "\n")


def main(folder: str, figure: str | None = None) -> None:
    world = pooled(Path(folder), "trec-dl/dl19", "trec-dl/dl20")
    targets(world, figure)
    robustness(Path(folder), world)
    ablation(world)
    trust(Path(folder), world)
    calibration()
    odd_sizes()
    comparators()


if __name__ == "__main__":
    main(*sys.argv[1:])
