"""Putting a given list of prompts to the simulator's own sampler."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ...native.buffers import Floats, Ints, Longs
from ...native.kernels import kernel, run
from ...native.streams import JUDGE, stream
from ...native.structs import Key, Struct, struct
from ...oracles.first_stage import rank_prior
from ...oracles.judges.judge import JudgeState
from ...oracles.judges.presets import SyntheticJudge
from ...oracles.judges.synthetic import SyntheticModel, draw_synthetic, strength_of, synthetic_reply
from .design import Design


@struct
class _Script(Struct):
    draws: int
    queries: int
    candidate_starts: Longs  # of each query
    relevance: Floats
    prior: Floats
    misread_by_rank: Floats
    call_starts: Longs  # of each query
    shown_starts: Longs  # of each call
    shown: Ints
    seed: Key
    strengths: Floats  # [draw, candidate]
    replies: Floats  # [draw, shown]


@kernel
def _perform(judge: JudgeState, model: SyntheticModel, script: _Script) -> None:
    for trial in range(script.draws * script.queries):
        draw, query = trial // script.queries, trial % script.queries
        start = script.candidate_starts[query]
        judge.n = script.candidate_starts[query + 1] - start
        judge.key = stream(script.seed, trial, JUDGE)
        judge.relevance, model.prior = script.relevance[start:], script.prior[start:]
        model.misread_by_rank = script.misread_by_rank[start:]
        draw_synthetic(judge, model)
        strengths, replies = script.strengths[draw * len(script.prior) :], script.replies[draw * len(script.shown) :]
        for candidate in range(judge.n):
            strengths[start + candidate] = strength_of(model, candidate)
        for call in range(script.call_starts[query], script.call_starts[query + 1]):
            low, high = script.shown_starts[call], script.shown_starts[call + 1]
            synthetic_reply(judge, model, script.shown[low:high], replies[low:high], call)


class Imitation:
    """`candidates` has query (from 0, in order), rank and relevance. `shown` holds its rows, call after call.

    The calls have the given `sizes`, and are in the order of their queries.
    """

    def __init__(self, candidates: pd.DataFrame, shown: np.ndarray, sizes: np.ndarray) -> None:
        query = candidates["query"].to_numpy()
        bounds, shown_starts = np.arange(query[-1] + 2), np.append(0, np.cumsum(sizes))
        starts = query.searchsorted(bounds)
        self._prior, self._longest = rank_prior(candidates["rank"].to_numpy()), int(np.diff(starts).max())
        self.relevance = candidates["relevance"].to_numpy(float, copy=True)
        self._script = _Script(
            queries=len(bounds) - 1,
            candidate_starts=starts,
            relevance=self.relevance,
            call_starts=query[shown[shown_starts[:-1]]].searchsorted(bounds),
            shown_starts=shown_starts,
            shown=shown - starts[query[shown]],
        )

    def __call__(self, values: Mapping[str, float], draws: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Strengths [draw, candidate] and scores [draw, shown]. More draws only add rows.

        `values` are a judge's parameters, and `unranked`, which stands for lexical * prior outside the run.
        """
        judge = SyntheticJudge(**{name: value for name, value in values.items() if name != "unranked"})
        judge.attach(state := JudgeState(), self._longest, [])
        script, outside = self._script, judge.lexical and values.get("unranked", 0) / judge.lexical
        strengths, replies = np.empty((draws, len(self._prior))), np.empty((draws, len(script.held["shown"])))
        script.set(draws=draws, seed=seed, strengths=strengths, replies=replies)
        script.set(prior=np.nan_to_num(self._prior, nan=outside))
        script.set(misread_by_rank=judge.misread_at(np.nan_to_num(self._prior)))
        run(_perform, state, state.held["model"], script)
        return strengths, replies


def imitator(design: Design, parameters: Mapping[str, float], unranked: float = 0.0) -> Callable[[int], np.ndarray]:
    """A function from a seed to a newly drawn judge's margin for each of the design's calls."""
    values = SyntheticJudge().replace(**parameters).parameters | {"unranked": unranked}
    pairs = design.prompts[["first", "second"]].to_numpy()[design.calls["prompt"]]
    order = np.argsort(design.candidates["query"].to_numpy()[pairs[:, 0]], kind="stable")
    imitation = Imitation(design.candidates, pairs[order].ravel(), np.full(len(order), 2))
    unlabelled = np.isnan(relevance := imitation.relevance)
    grades = np.zeros(1) if unlabelled.all() else relevance[~unlabelled]

    def answer(seed: int) -> np.ndarray:
        relevance[unlabelled] = np.random.default_rng(seed).choice(grades, np.count_nonzero(unlabelled))
        margins = np.empty(len(order))
        margins[order] = imitation(values, 1, seed)[1][0, ::2]
        return margins if design.has_margins else np.sign(margins)

    return answer
