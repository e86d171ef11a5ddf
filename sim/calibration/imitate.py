"""Putting a given list of prompts to the simulator's own sampler."""

from collections.abc import Callable, Mapping

import numpy as np

from ...native.buffers import Floats, Longs
from ...native.kernels import kernel, run
from ...native.streams import JUDGE, stream
from ...native.structs import Key, Struct, struct
from ...oracles.first_stage import rank_prior
from ...oracles.judges.judge import JudgeState
from ...oracles.judges.presets import SyntheticJudge
from ...oracles.judges.synthetic import SyntheticModel, draw_synthetic, synthetic_margin
from .design import Design


@struct
class Script(Struct):
    queries: int
    candidate_starts: Longs
    relevance: Floats
    prior: Floats
    call_starts: Longs
    first: Longs
    second: Longs
    margin: Floats
    seed: Key


@kernel
def _perform(judge: JudgeState, model: SyntheticModel, script: Script) -> None:
    for query in range(script.queries):
        start = script.candidate_starts[query]
        judge.n = script.candidate_starts[query + 1] - start
        judge.key = stream(script.seed, query, JUDGE)
        judge.relevance, model.prior = script.relevance[start:], script.prior[start:]
        draw_synthetic(judge, model)
        for call in range(script.call_starts[query], script.call_starts[query + 1]):
            script.margin[call] = synthetic_margin(model, script.first[call], script.second[call], call)


def imitator(design: Design, parameters: Mapping[str, float], unranked: float = 0.0) -> Callable[[int], np.ndarray]:
    """A function from a seed to a newly drawn judge's margin for each of the design's calls.

    `unranked` stands for lexical * prior in the strength of a candidate outside the run.
    """
    judge, candidates = SyntheticJudge().replace(**parameters), design.candidates
    query, slot, relevance = (candidates[name].to_numpy(copy=True) for name in ("query", "slot", "relevance"))
    unlabelled = np.isnan(relevance)
    grades = np.zeros(1) if unlabelled.all() else relevance[~unlabelled]
    prior = np.nan_to_num(rank_prior(candidates["rank"].to_numpy()), nan=judge.lexical and unranked / judge.lexical)
    first, second = design.prompts[["first", "second"]].to_numpy()[design.calls["prompt"]].T
    order = np.argsort(query[first], kind="stable")
    bounds = np.arange(design.queries + 1)
    script = Script(queries=design.queries, prior=prior, first=slot[first[order]], second=slot[second[order]])
    script.set(candidate_starts=query.searchsorted(bounds), call_starts=query[first[order]].searchsorted(bounds))
    judge.attach(state := JudgeState(), int(slot.max()) + 1, [])

    def answer(seed: int) -> np.ndarray:
        relevance[unlabelled] = np.random.default_rng(seed).choice(grades, np.count_nonzero(unlabelled))
        margins = np.empty(len(order))
        script.set(seed=seed, relevance=relevance, margin=np.empty(len(order)))
        run(_perform, state, state.held["model"], script)
        margins[order] = script.held["margin"]
        return margins if design.has_margins else np.sign(margins)

    return answer
