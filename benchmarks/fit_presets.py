"""Fit the `trec-dl` world and texts' lengths to BM25's real lists, and `like-flan-t5-xl` to the paper's Table 1.

    python -m benchmarks.fit_presets world|judge|singles|check FOLDER
    python -m benchmarks.fit_presets lengths FOLDER [OTHER_CANDIDATES ...]

FOLDER holds dl19 and dl20 as .run and .qrels, and for `lengths` as .jsonl with texts. Errors are reported on trials
and lists that the fit did not see.
"""

import sys
from collections.abc import Callable
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from duelrank.api.settings import make_setting
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.shipped import FOLDER, RECORDINGS, shipped_candidates, shipped_pairs
from duelrank.corpora.tokens import WEIGHTS, estimate_tokens, tally
from duelrank.experiments.framework.published import TABLE_1, TABLE_1_BUDGETS
from duelrank.oracles.judges.presets import PRESETS, SHAPE, SINGLE_TERMS, SyntheticJudge
from duelrank.oracles.prompt import PASSAGE_CUT, QUERY_CUT
from duelrank.sim.calibration.calibrate import calibrate
from duelrank.sim.calibration.fit import PARAMETERS
from duelrank.sim.collection import Collection, load_world
from duelrank.sim.engine import run_settings
from duelrank.sim.tracing import trace
from duelrank.sim.trials import Worker
from duelrank.sim.worlds import TrecDl, World

from .transfer import single_prompts

DEPTHS = (0, 10, 20, 30, 50, 100)
RANK_BANDS = (0, 1, 3, 10, 30, 100, 300, 1000)
PAPER_FLIP_RATE = 0.206
FITTED = ("lexical", "misread", "bias", "item_bias", "cycles", "order_noise")


def minimise(residuals: Callable[[np.ndarray], np.ndarray], start: list[float], low: float = -np.inf) -> np.ndarray:
    """The same seed serves every evaluation; wide steps see past what noise remains."""

    def slopes(x: np.ndarray) -> np.ndarray:
        here = residuals(x)
        return np.column_stack([(residuals(x + step) - here) / 0.04 for step in 0.04 * np.eye(len(x))])

    return least_squares(residuals, start, slopes, bounds=(low, np.inf), max_nfev=10, ftol=1e-3).x  # pyright: ignore[reportArgumentType]


def ceilings(worlds: list[World], trials: int, seed: int) -> np.ndarray:
    """NDCG@10 x 100 after a perfect rerank to each depth."""
    settings = [
        make_setting(f"heap:depth={depth}", "one-way", "perfect", world, budgets=None, trials=trials, seed=seed)
        for world in worlds
        for depth in DEPTHS
    ]
    return 100 * np.reshape([curve.mean() for curve in run_settings(settings, show=False)], (len(worlds), -1)).mean(0)


def queries(world: World, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's grades to rank 1,000 (NaN past its end), and its ideal DCG@10."""
    worker = Worker(make_setting("first-stage", judge="uniform", world=world, n=RANK_BANDS[-1], budgets=0))
    grades, ideals = np.full((count, RANK_BANDS[-1]), np.nan), np.empty(count)
    for trial in range(count):
        worker.run(trial, trial + 1)
        grades[trial, : worker.query.n] = worker.query.read("relevance", worker.query.n)
        ideals[trial] = worker.query.ideal_dcg
    return grades, ideals


def shape(grades: np.ndarray, ideals: np.ndarray) -> np.ndarray:
    """How grades thin out with rank and differ between queries, each weighted by how closely it should match."""
    moments = [ideals.mean(), 2 * ideals.std()]
    for grade in (1, 2, 3):
        reached = np.where(np.isnan(grades), np.nan, grades >= grade)
        moments += [np.sqrt(np.nanmean(reached[:, low:high])) * 30 for low, high in pairwise(RANK_BANDS)]
        found = np.sqrt(reached[:, :100].sum(axis=1, where=~np.isnan(grades[:, :100])))
        moments += [2 * found.std()]
    top = np.nanmean(grades[:, :10], axis=1)
    return np.array([*moments, 10 * top.std(), 10 * (top - np.nanmean(grades[:, 30:100], axis=1)).std()])


def fit_world(real: list[Collection]) -> None:
    drawn = [queries(world, world.query_count) for world in real]
    target = np.append(2 * ceilings([*real], 1, 0), shape(*map(np.concatenate, zip(*drawn, strict=True))))
    names = list(asdict(TrecDl()))[1:]

    def residuals(x: np.ndarray) -> np.ndarray:
        world = TrecDl(1.0, *x)
        return np.append(2 * ceilings([world], 10_000, 0), shape(*queries(world, 3_000))) - target

    fitted = minimise(residuals, [getattr(TrecDl(), name) for name in names])
    print({name: round(float(value), 3) for name, value in zip(names, fitted, strict=True)})
    print("real:  ", ceilings([*real], 1, 0).round(1))
    print("fitted:", ceilings([TrecDl(1.0, *fitted)], 200_000, 1).round(1))


def table_errors(judge: SyntheticJudge, real: list[Collection], oracle: str, draws: int, seed: int) -> np.ndarray:
    """Simulated less published, in NDCG points, over one oracle's cells."""
    cells = {key: values for key, values in TABLE_1.items() if key[0] == oracle}
    settings = [
        make_setting(
            algorithm, oracle, judge, world, 100, 10, None, TABLE_1_BUDGETS, draws * world.query_count, seed, True
        )
        for world in real
        for _, algorithm in cells
    ]
    simulated = np.reshape([curve.mean() for curve in run_settings(settings, show=False)], (len(real), -1)).mean(0)
    return 100 * simulated - np.ravel(list(cells.values()))


def flip_rate(judge: SyntheticJudge, real: list[Collection]) -> float:
    settings = [make_setting("all-pairs", "bidirectional", judge, world, budgets=None) for world in real]
    margins = np.concatenate([trace(setting, trial).calls["margin"] for setting in settings for trial in range(40)])
    return float(np.mean(margins[::2] * margins[1::2] > 0))


def fit_judge(real: list[Collection], oracles: tuple[str, ...]) -> SyntheticJudge:
    def judge_at(x: np.ndarray) -> SyntheticJudge:
        return SyntheticJudge().replace(**dict(zip(FITTED, x.round(3), strict=True)))

    def residuals(x: np.ndarray) -> np.ndarray:
        errors = [table_errors(judge_at(x), real, oracle, 40, 0) for oracle in oracles]
        return np.append(errors, 300 * (flip_rate(judge_at(x), real) - PAPER_FLIP_RATE))

    return judge_at(minimise(residuals, [0.3, 1.0, 0.5, 0.2, 0.2, 0.2], low=0))


def report(name: str, judge: SyntheticJudge, real: list[Collection]) -> None:
    errors = {oracle: table_errors(judge, real, oracle, 500, 1) for oracle in ("bidirectional", "randomized")}
    errors["all"] = np.concatenate(list(errors.values()))
    print(name, {key: getattr(judge, key) for key in FITTED}, f"flips {flip_rate(judge, real):.1%}")
    print("  RMS error:", ", ".join(f"{key} {np.sqrt(np.mean(value**2)):.2f}" for key, value in errors.items()))


def fit_singles(dl19: Collection) -> None:
    """The presets' terms for single prompts, from the recordings. They have no terms of shape."""
    large = pd.concat([shipped_pairs(RECORDINGS[0]), single_prompts(shipped_candidates(RECORDINGS[0]))])
    base = PRESETS["like-flan-t5-base"].parameters
    fits = {
        "large": calibrate(large, dl19, dict.fromkeys((*SHAPE, "temperature"), 0)),
        "base": calibrate(FOLDER / "live/base-sample.parquet", dl19, {it: base[it] for it in (*PARAMETERS, *SHAPE)}),
    }
    for model, fit in fits.items():
        print(model, {name: round(fit.parameters[name], 2) for name in SINGLE_TERMS})


def fit_lengths(paths: list[Path]) -> None:
    """The usual lengths from the first two files, and the estimator's weights from the first alone."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-small")
    lists = [read_candidates(path) for path in paths]
    kinds = {
        "passages": (PASSAGE_CUT, [[text for each in own for text in each.passages] for own in lists]),
        "queries": (QUERY_CUT, [[each.query for each in own] for own in lists]),
    }
    for kind, (cut, texts) in kinds.items():
        tokens = (tokenizer(own, add_special_tokens=False, verbose=False).input_ids for own in texts)
        counts = [np.array(list(map(len, own))) for own in tokens]
        logs = np.log(np.concatenate(counts[:2]))
        print(f"{kind}: the log of the count has mean {logs.mean():.3f} and spread {logs.std():.3f}")
        if kind == "passages":
            spread = np.sqrt(counts[0])  # a count's error grows as its root
            weights = np.linalg.lstsq(tally(texts[0]) / spread[:, None], counts[0] / spread)[0]
            print("  weights:", dict(zip(WEIGHTS, weights.round(3).tolist(), strict=True)))
        for path, estimated, real in zip(paths, map(estimate_tokens, texts), counts, strict=True):
            whole, shown = (estimated.clip(max=most).sum() / real.clip(max=most).sum() - 1 for most in (np.inf, cut))
            each = np.mean(abs(estimated / real - 1))
            print(f"  {path.name}: whole {whole:+.1%}, cut {shown:+.1%}, one text off by {each:.1%}")


def main(what: str, folder: str, *others: str) -> None:
    if what == "lengths":
        fit_lengths([Path(folder, "dl19.jsonl"), Path(folder, "dl20.jsonl"), *map(Path, others)])
        return
    real = [load_world(Path(folder, f"{name}.run"), Path(folder, f"{name}.qrels")) for name in ("dl19", "dl20")]
    if what == "world":
        fit_world(real)
    elif what == "singles":
        fit_singles(real[0])
    elif what == "judge":
        for oracles in (("bidirectional", "randomized"), ("bidirectional",), ("randomized",)):
            report(f"fitted to {' and '.join(oracles)}", fit_judge(real, oracles), real)
    else:
        report("like-flan-t5-xl", PRESETS["like-flan-t5-xl"], real)
        print("ceilings, real:   ", ceilings([*real], 1, 0).round(1))
        print("ceilings, trec-dl:", ceilings([TrecDl()], 1_000_000, 1).round(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
