"""Learning the first stage's weight from labelled queries, each of which is ranked by what the others teach."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms.plan import Plan
from ..algorithms.ranking import Ranking
from ..corpora.lists import CandidateList
from ..oracles.first_stage import rank_prior
from ..sim.collection import Collection, load_world
from ..support.errors import InputError

LEAST_LABELLED = 5
# Times the weight that the ranker chose by itself. The last leaves the first stage's order.
FACTORS = (1, 1.4, 0.7, 2, 0.5, 2.8, 0.3, 4, 8, 1e12)
_USUAL_WEIGHT = 0.5  # what a factor above 1 adds for each step, since the ranker's own weight may be nothing


def labelled(lists: Sequence[CandidateList], qrels: Any, plan: Plan) -> Collection:
    """Refuse, before any call, what there would be no learning from."""
    if not plan.algorithm.algorithm.keeps_posterior:
        raise InputError(f"only bayes and mixed can learn the first stage's weight, not {plan.algorithm.spec}")
    truth = load_world(list(lists), qrels)
    if truth.query_count < LEAST_LABELLED:
        raise InputError(
            f"learning the first stage's weight needs qrels for {LEAST_LABELLED} of the queries, "
            f"and these cover {truth.query_count}"
        )
    return truth


def reweighed(lists: Sequence[CandidateList], rankings: Sequence[Ranking], truth: Collection, k: int) -> list[Ranking]:
    ids, known = [str(each.query_id) for each in lists], set(truth.query_ids)
    taught = [(name, each, ranking) for name, each, ranking in zip(ids, lists, rankings, strict=True) if name in known]

    def ndcg(factor: float) -> Any:
        orders = {name: _top_ids(each, _with_factor(ranking, factor), k) for name, each, ranking in taught}
        return truth.ndcg(orders, k)

    by_factor = [ndcg(factor) for factor in FACTORS]
    gains = np.column_stack(by_factor) - by_factor[0].to_numpy()[:, None]
    own = dict(zip(by_factor[0].index, gains, strict=True))
    count, total, squares = len(gains), gains.sum(axis=0), (gains**2).sum(axis=0)

    def factor_for(name: str) -> float:
        """The one whose mean gain on the other queries is highest, less a standard error."""
        others, left_out = count - (name in own), own.get(name, 0.0)
        mean = (total - left_out) / others
        variance = np.maximum((squares - left_out**2) / others - mean**2, 0)
        return FACTORS[int(np.argmax((mean - np.sqrt(variance / (others - 1))).round(6)))]

    return [_with_factor(ranking, factor_for(name)) for name, ranking in zip(ids, rankings, strict=True)]


def _top_ids(each: CandidateList, ranking: Ranking, k: int) -> list[str]:
    reranked = [each.doc_ids[number] for number in ranking.order[:k]]
    return list(map(str, [*reranked, *each.doc_ids[len(reranked) : k]]))


def _with_factor(ranking: Ranking, factor: float) -> Ranking:
    posterior = ranking.posterior
    if factor == 1 or posterior is None or not len(ranking.own_scores):
        return ranking
    n = len(posterior.mean)
    added = posterior.first_stage if factor < 1 else _USUAL_WEIGHT * rank_prior(np.arange(1, n + 1))
    scores = posterior.mean + (factor - 1) * added
    order = [*np.argsort(-scores, kind="stable").tolist(), *ranking.order[n:]]
    return replace(ranking, order=order, own_scores=scores, posterior=replace(posterior, mean=scores))
