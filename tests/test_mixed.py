"""`mixed`, against a plain NumPy model with every unknown written out; and the weight that is learnt from labels."""

import numpy as np
import pandas as pd
import pytest

import duelrank
from duelrank.algorithms.bayes import relevance
from duelrank.algorithms.bayes.belief import PAIR, RATING, SET
from duelrank.algorithms.plan import make_plan
from duelrank.algorithms.registry import built_in
from duelrank.algorithms.running import Runner, play_and_order
from duelrank.api.models import as_text_judge
from duelrank.corpora.lists import CandidateList
from duelrank.oracles.first_stage import rank_prior

N = 40


class Judge:
    """Each kind of prompt has its own unit, and misreads in part as the others do."""

    def __init__(self, seed=0, units=(1.0, 1.0, 1.0), level=0.0, place_bias=0.0):
        self.rng, self.units, self.level, self.heard, self.batches = np.random.default_rng(seed), units, level, [], []
        shared = self.rng.normal(size=N) + 0.5 * rank_prior(np.arange(1, N + 1))
        self.rating, self.strength = shared + 0.7 * self.rng.normal(size=(2, N))
        self.places = place_bias * np.random.default_rng([seed, 1]).normal(size=4) * [1, 0, 0, 1]

    def reply(self, shown):
        noise = self.rng.normal(size=len(shown))
        if len(shown) == 1:
            return self.units[0] * self.rating[shown[0]] + self.level
        if len(shown) == 2:
            return self.units[1] * (self.strength[shown[0]] - self.strength[shown[1]] + 0.5 + 0.4 * noise[0])
        return self.units[2] * (self.strength[list(shown)] + self.places + 0.6 * noise) + self.level

    def __call__(self, prompts):
        self.batches.append(prompts)
        self.heard += [(shown, self.reply(shown)) for shown in prompts]
        return [reply for _, reply in self.heard[-len(prompts) :]]

    def batched(self, **options):
        return duelrank.Batched(self, frozen=True, any_size=True, **options)


def expected_relevance(heard, trust, units, noise):
    """Every quantity is a row of loadings on independent standard normals, after a first entry for its mean."""
    sources = iter(np.eye(2000)[1:])
    one, p = np.eye(2000)[0], rank_prior(np.arange(1, N + 1))[:, None]

    def draw(count=None):
        return next(sources) if count is None else np.array([next(sources) for _ in range(count)])

    reliability = trust / (trust + (1 - trust) / relevance.TREND_CLARITY)
    quality, centre, spread = draw(), relevance.USUAL_TREND * one, relevance.TREND_SPREAD
    seen = centre + spread * (reliability * quality + np.sqrt(1 - reliability**2) * draw())
    merit, misread, share = draw(N), draw(N), relevance.SHARED_MISREADING
    strength, rating = (
        seen * p + np.sqrt(trust) * merit + np.sqrt(1 - trust) * (share**0.5 * misread + (1 - share) ** 0.5 * draw(N))
        for _ in range(2)
    )
    bias, ends, level = 0.5 * draw(), 0.5 * draw(2), 3 * draw()
    first_rating, rows, replies = next((reply for shown, reply in heard if len(shown) == 1), 0), [], []
    for shown, reply in heard:
        if len(shown) == 1:
            rows.append(rating[shown[0]] + level)
            replies.append(units[RATING] * (reply - first_rating))
        elif len(shown) == 2:
            rows.append(strength[shown[0]] - strength[shown[1]] + bias + noise * draw())
            replies.append(units[PAIR] * reply)
        else:
            scores = strength[list(shown)] + 3 * draw() + max(0.6, noise / 2**0.5) * draw(len(shown))
            scores[[0, -1]] += ends
            rows += list(scores)
            replies += list(units[SET] * (reply - reply.mean()))
    rows, truth = np.array(rows), (centre + spread * quality) * p + merit
    weights = np.linalg.solve(rows[:, 1:] @ rows[:, 1:].T, np.array(replies) - rows[:, 0])
    return truth[:, 0] + truth[:, 1:] @ rows[:, 1:].T @ weights


@pytest.mark.parametrize(
    ("spec", "trust", "budget", "sizes"),
    [("mixed", 0.3, 10, {1}), ("mixed", 0.3, 70, {1, 2, 4}), ("mixed", 0.1, 60, {1, 2, 4}), ("bayes", 0.6, 50, {2})],
)
def test_its_scores_are_the_models_posterior_means(spec, trust, budget, sizes):
    judge, plan = Judge(units=(3.0, 0.2, 11.0), level=-4.0), built_in(f"{spec}:trust={trust},worth=0.001")
    runner = Runner(make_plan(plan, "margin", 10, budget), judge.batched(), N)
    runner.run(play_and_order, runner.job)
    belief = runner.state.belief
    assert {len(shown) for shown, _ in judge.heard} == sizes and belief.given_trust == trust
    expected = expected_relevance(judge.heard, belief.trust, belief.read("units", 4), belief.noise)
    assert runner.scores() == pytest.approx(expected, abs=2e-3)


def test_it_finds_each_kinds_unit():
    spreads = []
    for seed in range(60):
        judge = Judge(seed, units=(3.0, 0.2, 11.0), level=-4.0, place_bias=0.5)
        runner = Runner(make_plan(built_in("mixed:worth=0.001"), "margin", 10, 120), judge.batched(), N)
        runner.run(play_and_order, runner.job)
        spreads.append(runner.state.belief.read("units", 4)[[RATING, PAIR, SET]] * judge.units * np.hypot(1, 0.7))
    assert np.median(spreads, axis=0) == pytest.approx([1, 1, 1], abs=0.25)


def test_units_and_levels_change_nothing():
    plain, moved = Judge(), Judge(units=(2.0**-9, 2.0**30, 4.0), level=2.0)
    assert duelrank.rank(plain.batched(), N, budget=60) == duelrank.rank(moved.batched(), N, budget=60)


@pytest.mark.parametrize("sizes", [{1}, {1, 2}, {1, 4}, {1, 2, 3}, {1, 2, 4}])
def test_it_keeps_to_what_the_judge_offers_and_a_round_is_of_one_size(sizes):
    judge = Judge()
    ranking = duelrank.rank(judge.batched(sizes=sizes), N)
    assert ranking.algorithm == "mixed" and ranking.rounds == len(judge.batches)
    assert all(len(set(map(len, batch))) == 1 for batch in judge.batches)
    assert {len(shown) for shown, _ in judge.heard} == sizes - {3}


def test_with_pairs_alone_it_is_bayes_and_so_is_auto():
    rng = np.random.default_rng(0)
    strength = rng.normal(size=N)
    matrix = np.subtract.outer(strength, strength) + rng.normal(0.4, 0.4, (N, N))
    mixed, bayes, auto = (
        duelrank.rank(matrix, algorithm=spec) for spec in ("mixed", "bayes:batch=10", "auto:batch=10")
    )
    assert (mixed.order, mixed.calls) == (bayes.order, bayes.calls) and auto == bayes


def test_auto_follows_the_judge_in_the_simulator_and_with_texts():
    options = {"budgets": 30, "trials": 3, "progress": False}
    assert duelrank.simulate("auto", **options)["algorithm"].item() == "mixed"
    assert duelrank.simulate("auto", judge="uniform", **options)["algorithm"].item() == "bayes"

    def judge(query, *passages):
        return len(passages[0]) - len(passages[1] if passages[1:] else "xx")

    texts = ["x" * length for length in (1, 4, 2, 6, 3, 5)]
    assert duelrank.rerank("q", texts, judge, k=2).algorithm == "bayes"
    judge.sizes = {1, 2}
    ranking = duelrank.rerank("q", texts, judge, k=2)
    assert (ranking.algorithm, ranking.order[:2]) == ("mixed", [3, 5])


@pytest.mark.parametrize(("unit", "budgets"), [("calls", range(2, 70, 3)), ("tokens", range(500, 4000, 20))])
def test_a_run_replays_though_it_never_asked_some_kind_of_prompt(unit, budgets):
    ids = [str(number) for number in range(N)]
    lists, kinds = [CandidateList("q", "query", ids, [f"{each} " * 20 for each in ids], None)], set()
    for budget in budgets:
        model = Judge()

        def judge(query, *passages, model=model):
            return model.reply([int(text.split()[0]) for text in passages])

        judge.sizes = {1, 2, 3, 4}
        live = duelrank.rerank_lists(lists, judge, budget=budget, unit=unit)
        kinds.add(len(duelrank.Replay(live.judgements).sizes))
        replay = duelrank.Replay(live.judgements, as_text_judge(judge) if unit == "tokens" else None)
        again = duelrank.rerank_lists(lists, replay, budget=budget, unit=unit)
        assert (again.run, again.rankings[0].calls) == (live.run, live.rankings[0].calls)
    assert kinds == {1, 2, 3}


@pytest.mark.parametrize("reply", [True, False, 0.0, 0.7, np.inf])
def test_a_stuck_judge_leaves_the_first_stage(reply):
    stuck = duelrank.Batched(
        lambda prompts: [reply if len(p) < 3 else [reply] * len(p) for p in prompts], any_size=True
    )
    for budget in (5, 30, None):
        assert duelrank.rank(stuck, N, budget=budget).order == list(range(N))


@pytest.mark.parametrize(
    "spoil", [lambda x: x > 0, lambda x: 1 / (1 + np.exp(-x)), lambda x: x * np.inf if x > 2 else x]
)
def test_ratings_may_be_verdicts_chances_or_certain(spoil):
    found = 0
    for seed in range(20):
        rating = np.random.default_rng(seed).normal(size=N) + 0.3 * rank_prior(np.arange(1, N + 1))
        judge = duelrank.Batched(lambda asked, r=rating: [spoil(r[i]) for (i,) in asked], any_size=True, sizes={1})
        found += rating[duelrank.rank(judge, N).order[:10]].mean() - rating[:10].mean()
    assert found / 20 > 0.3


def test_for_equal_tokens_it_beats_pairs_alone_in_few_rounds():
    options = {"judge": "like-flan-t5-large", "unit": "tokens", "budgets": 6000, "trials": 600, "progress": False}
    mixed, bayes = duelrank.simulate(["mixed", "bayes"], **options).itertuples()
    assert mixed.ndcg > bayes.ndcg and mixed.rounds < 5


def misled(queries=12):
    """A judge that cannot see relevance, behind a perfect first stage."""
    rng, docs = np.random.default_rng(0), [f"d{i}" for i in range(20)]
    lists = [CandidateList(f"q{q}", "q", docs, [str(x) for x in rng.normal(size=20)], None) for q in range(queries)]
    rows = [(each.query_id, doc, 3 - at) for each in lists for at, doc in enumerate(docs[:3])]

    def judge(query, first, second):
        return float(first) - float(second) + 0.2 * np.sin(1e4 * float(first) + float(second))

    return lists, pd.DataFrame(rows, columns=["query_id", "doc_id", "relevance"]), judge


def test_labels_for_some_queries_protect_the_others_from_a_poor_judge():
    lists, qrels, judge = misled()
    options = {"judge": judge, "k": 3, "budget": 30}
    plain = duelrank.rerank_lists(lists, **options)
    learnt = duelrank.rerank_lists(lists, learn_from=qrels.head(3 * 8), **options)
    assert sum(ranking.order[:3] == [0, 1, 2] for ranking in plain.rankings) < 3
    assert all(ranking.order[:3] == [0, 1, 2] for ranking in learnt.rankings[8:])
    assert all((np.diff(ranking.scores[ranking.order]) < 0).all() for ranking in learnt.rankings)


def test_a_querys_own_labels_do_not_move_it():
    lists, qrels, judge = misled(5)
    options = {"judge": judge, "k": 3, "budget": 30}
    plain = duelrank.rerank_lists(lists, **options).run

    def liked(query_ids):
        """Qrels by which the judge is right about these queries."""
        theirs = qrels.assign(doc_id=[doc for query_id in plain for doc in plain[query_id][:3]])
        return theirs.where(qrels["query_id"].isin(query_ids), qrels)

    runs = [
        [duelrank.rerank_lists(lists, learn_from=liked([*others, *own]), **options).run["q0"] for own in ([], ["q0"])]
        for others in ([], ["q1"], ["q1", "q2"], ["q1", "q2", "q3", "q4"])
    ]
    assert all(one == other for one, other in runs) and runs[0] != runs[-1]


def test_what_cannot_be_learnt_from_is_refused_before_any_call():
    lists, qrels, _ = misled()
    with pytest.raises(duelrank.InputError, match="these cover 2"):
        duelrank.rerank_lists(lists, lambda *_: 1 / 0, learn_from=qrels.head(6))
    with pytest.raises(duelrank.InputError, match="only bayes and mixed"):
        duelrank.rerank_lists(lists, lambda *_: 1 / 0, algorithm="heap", learn_from=qrels)
