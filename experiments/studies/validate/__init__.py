"""Does a judge's fitted twin predict what rankers achieve with the judge itself?"""

import math
from typing import Any

import numpy as np
import pandas as pd

from ....api.plans import resolve_algorithm
from ....oracles.judges.presets import PRESETS
from ....oracles.llm.replay import load_judgements
from ....sim.calibration.calibrate import read_design
from ....sim.calibration.compare import cross_fits
from ....sim.collection import Collection
from ....sim.report import COSTS
from ....sim.stats import estimate, percentile_interval, resampled_means
from ....support.errors import InputError
from ....support.specs import Option
from ...framework.rows import interval
from ...framework.study import Case, Study, Tables
from .arenas import BAYES, BAYES_BUDGET, MOHAJER, DenseLists, Entry, Outcome, RecordedRuns, is_dense
from .report import NO_GAIN, TWIN, WRONG, report

_RESAMPLES = 2000


def measure(case: Case) -> Tables:
    if case.judgements is None or not isinstance(case.world, Collection):
        raise InputError("validate needs a real judge's answers and their lists: give --judgements, --run and --qrels")
    for spec in case.algorithms:
        if not resolve_algorithm(spec).algorithm.pairwise:
            raise InputError(f"{spec} shows one candidate or several at a time, but a twin is fitted to pairs alone")
    judgements = load_judgements(case.judgements)
    design = read_design(judgements, case.world)
    query_ids = sorted(set(case.world.query_ids) & set(design.candidates["query_id"]))
    world, design = case.world.only(query_ids), design.only(query_ids)
    arena = DenseLists(case, world, design) if is_dense(design) else RecordedRuns(case, world, judgements)
    if not (entries := arena.entries()):
        raise InputError(
            "these judgements replay no ranker on two queries or more: give the --n, --k, --seed and --algorithms "
            "that they were recorded with, or record every ordered pair (duelrank record --design all-pairs:top=12)"
        )
    fits = cross_fits(design, min(case.options["folds"], len(query_ids)))
    # A twin meets the candidates that were recorded, so it needs none of what a fit assumes about others.
    twins = [(ids, fit.uncertainty.judge()) for ids, fit in fits]
    judges = {TWIN: twins, WRONG: [(query_ids, PRESETS[case.options["control"]].parameters)]}
    predictions = [{name: arena.predict(entry, judge) for name, judge in judges.items()} for entry in entries]
    both = list(zip(entries, predictions, strict=True))
    return {
        "results": pd.concat(
            [_curves(*pair).assign(n=arena.n, unit=arena.case.unit) for pair in both], ignore_index=True
        ),
        "errors": _errors(both, query_ids, case.seed),
        "duels": _duels(entries if arena.case.unit == "calls" else [], case),
        "twins": pd.DataFrame([{"held_out": len(ids), **parameters} for ids, parameters in twins]),
    }


def _scored(predicted: dict[str, Outcome]) -> np.ndarray:
    """The budgets that test a twin. Before a ranker uses any answer, every judge predicts it exactly."""
    return predicted[TWIN].variance.to_numpy().max(axis=0) > 1e-6


def _curves(entry: Entry, predicted: dict[str, Outcome]) -> pd.DataFrame:
    curves = []
    for source, outcome in {"real": entry.real, **predicted}.items():
        columns: dict[str, Any] = {"algorithm": entry.algorithm, "oracle": entry.oracle, "source": source}
        columns |= {"budget": outcome.gain.columns, "queries": len(outcome.gain), "scored": _scored(predicted)}
        columns |= {cost: getattr(outcome, cost).to_numpy().mean(axis=0) for cost in COSTS}
        columns |= interval("ndcg", estimate(outcome.ndcg)) | interval("gain", estimate(outcome.gain))
        columns |= interval("error", estimate(outcome.gain - entry.real.gain))
        columns["draw_sd"] = np.sqrt(outcome.variance.to_numpy().sum(axis=0)) / len(outcome.gain)
        curves.append(pd.DataFrame(columns))
    return pd.concat(curves)


def _errors(both: list[tuple[Entry, dict[str, Outcome]]], query_ids: list[str], seed: int) -> pd.DataFrame:
    """The RMS error of each prediction of the mean gain, over budgets; and over rankers, which count alike."""
    squares: dict[str, dict[str, np.ndarray]] = {}  # each: the sample's mean square, then the resamples'
    for entry, predicted in both:
        if not (scored := _scored(predicted)).any():
            continue
        present = np.isin(query_ids, entry.real.gain.index)
        squares[entry.algorithm] = own = {}
        for name, gain in {TWIN: predicted[TWIN].gain, NO_GAIN: 0, WRONG: predicted[WRONG].gain}.items():
            errors = (gain - entry.real.gain).reindex(query_ids, fill_value=0).to_numpy()[:, scored]
            resampled = resampled_means(errors, present + 1e-12, _RESAMPLES, seed)
            own[name] = (np.vstack([errors[present].mean(axis=0), resampled]) ** 2).mean(axis=1)
        own["chance"] = predicted[TWIN].variance.to_numpy()[:, scored].sum(axis=0).mean() / present.sum() ** 2
    if not squares:
        raise InputError("the twin's results do not vary, so there is nothing to predict: are the lists too short?")
    each = list(squares.values())
    squares["all"] = {name: np.mean([own[name] for own in each], axis=0) for name in each[0]}
    rows = []
    for algorithm, own in squares.items():
        for name in (TWIN, NO_GAIN, WRONG):
            rms, excess = np.sqrt(own[name]), np.sqrt(own[name]) - np.sqrt(own[TWIN])
            rows.append((algorithm, name, rms[0], excess[0], *percentile_interval(excess[1:]), np.sqrt(own["chance"])))
    return pd.DataFrame(rows, columns=["algorithm", "prediction", "rms", "excess", "low", "high", "chance"])


def _duels(entries: list[Entry], case: Case) -> pd.DataFrame:
    """bayes less Mohajer, paired over the queries that both have."""
    real, rows = {entry.algorithm: entry.real.ndcg for entry in entries}, []
    if BAYES in real and MOHAJER in real and BAYES_BUDGET in real[BAYES]:
        for budget in real[MOHAJER].columns.intersection([case.options["mohajer_calls"], math.inf]):
            differences = (real[BAYES][BAYES_BUDGET] - real[MOHAJER][budget]).dropna()
            if len(differences) > 1:
                found = estimate(differences)
                rows.append((BAYES_BUDGET, budget, len(differences), found.mean, found.low, found.high))
    return pd.DataFrame(rows, columns=["bayes_budget", "mohajer_budget", "queries", "difference", "low", "high"])


STUDY = Study(
    measure,
    report,
    trials=20_000,
    options={
        "folds": Option(5, 2, 1000),
        "control": Option("like-flan-t5-base", choices=tuple(PRESETS)),
        "budget": Option(0, 0, 1_000_000),  # that the user's own algorithms were recorded with; 0 for none
        "mohajer_calls": Option(232, 1, 1_000_000),  # its mean cost in the paper
    },
    takes=("algorithms", "judgements"),
)
