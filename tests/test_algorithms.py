"""What holds for every algorithm under every oracle, and what is particular to each."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from watching import noisy_matrix, watched

import duelrank
from duelrank.algorithms.plan import make_plan
from duelrank.algorithms.probit import truncation
from duelrank.algorithms.registry import ALGORITHMS, PAPER_ALGORITHMS, built_in
from duelrank.oracles.first_stage import rank_prior
from duelrank.oracles.oracle import ORACLES
from duelrank.plugins.contract import check_run

VARIANTS = ["mohajer:repeats=3", "mohajer:repeats=2", "pac:m=1", "pac:anchors=7,placement=pool", "bayes:batch=5"]
EVERY = [*ALGORITHMS, *VARIANTS, "quick:depth=7", "anchor:first=true"]
EXACT = ["bubble", "heap", "quick", "mohajer", "mohajer:repeats=2", "mohajer-bubble", "all-pairs", "tournament"]
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
cases = {
    "n": st.integers(0, 70),
    "k": st.integers(1, 75),
    "seed": st.integers(0, 2**32),
    "oracle": st.sampled_from(ORACLES),
}


def perfect(relevance):
    return np.subtract.outer(relevance, relevance).astype(float)


def flat(batches):
    return list(itertools.chain(*batches))


@pytest.mark.parametrize("algorithm", EVERY)
@seeded
@given(**cases, budget=st.integers(0, 300))
def test_a_run_is_a_permutation_within_budget_and_a_prefix_of_the_whole(algorithm, n, k, seed, oracle, budget):
    check_run(make_plan(built_in(algorithm), oracle, k, budget, seed=seed), n)


@pytest.mark.parametrize("algorithm", EVERY)
@pytest.mark.parametrize("reply", [True, False, 0.0, math.inf, 1e-300])
def test_a_judge_that_always_says_the_same_cannot_stall_a_run(algorithm, reply):
    def stuck(prompts):
        return [reply if len(prompt) < 3 else [reply] * len(prompt) for prompt in prompts]

    for oracle in ORACLES:
        judge = duelrank.Batched(stuck, any_size=True)
        ranking = duelrank.rank(judge, n=25, k=5, algorithm=algorithm, oracle=oracle)
        assert sorted(ranking.order) == list(range(25))
        if reply == 0.0 and reply is not False:
            assert ranking.order[0] == 0


@pytest.mark.parametrize("algorithm", EXACT)
@seeded
@given(**cases, grades=st.sampled_from([2, 4, 1000]))
def test_a_perfect_judge_gives_the_top_k_with_ties_in_first_stage_order(algorithm, n, k, seed, oracle, grades):
    relevance = np.random.default_rng(seed).integers(grades, size=n)
    order = duelrank.rank(perfect(relevance), k=k, algorithm=algorithm, oracle=oracle, seed=seed).order
    assert order[:k] == np.argsort(-relevance, kind="stable")[:k].tolist()


@seeded
@given(**cases, m=st.integers(1, 5), placement=st.sampled_from(["spread", "pool"]))
def test_pac_sorts_k_of_its_pool_that_are_no_worse_than_the_first_k(n, k, seed, oracle, m, placement):
    relevance = np.random.default_rng(seed).integers(4, size=n)
    top = duelrank.rank(perfect(relevance), k=k, algorithm=f"pac:m={m},placement={placement}", oracle=oracle).order[:k]
    assert all(candidate < k * m for candidate in top)
    assert (np.diff(relevance[top]) <= 0).all()
    assert (relevance[top] >= -np.sort(-relevance[:k])).all()


@pytest.mark.parametrize("algorithm", ["bubble", "heap", "quick", "mohajer", "tournament"])
@seeded
@given(**cases, budget=st.integers(0, 150))
def test_a_stopped_run_contradicts_nothing_that_a_perfect_judge_said(algorithm, n, k, seed, oracle, budget):
    matrix = perfect(np.random.default_rng(seed).permutation(n))
    ranking, batches = watched(matrix, k=k, algorithm=algorithm, oracle=oracle, budget=budget)
    place = np.argsort(ranking.order)
    assert all((place[a] < place[b]) == (matrix[a, b] > 0) for a, b in flat(batches))


@pytest.mark.parametrize("quality", [0, 1, 3, 1000])
def test_with_a_perfect_judge_no_budget_is_worse_than_the_first_stage(quality):
    """Swiss is left out: a good run against weak opponents can lift a candidate over a better one."""
    budgets = [*range(12), *range(15, 600, 15)]
    options = {"judge": "perfect", "world": f"trec-dl:quality={quality}", "budgets": budgets}
    quick = [*PAPER_ALGORITHMS, "all-pairs", "first-stage", "tournament", "anchor"]
    for algorithms, trials in ((quick, 600), ([name for name in ALGORITHMS if name not in (*quick, "swiss")], 100)):
        table = duelrank.simulate(algorithms, ORACLES, trials=trials, **options)
        assert table[table.gain < -3 * table.ndcg_se].empty
        if algorithms is quick:  # the paired error is far smaller, and so the harder test
            assert table[table.gain < -3 * table.gain_se].empty


def test_long_lists_outgrow_every_buffer_and_stay_right():
    relevance = np.random.default_rng(0).permutation(1500)
    for algorithm, oracle in itertools.product(EXACT[:6], ("randomized", "bidirectional")):
        ranking, batches = watched(perfect(relevance), k=20, algorithm=algorithm, oracle=oracle)
        assert ranking.order[:20] == np.argsort(-relevance)[:20].tolist()
        assert len(set(flat(batches))) == ranking.calls


def test_all_pairs_keeps_its_answers_when_its_log_wraps_around():
    relevance = np.random.default_rng(0).permutation(300)
    ranking, _ = watched(perfect(relevance), algorithm="all-pairs", oracle="bidirectional")
    assert (ranking.order, ranking.calls, ranking.rounds) == (np.argsort(-relevance).tolist(), 300 * 299, 1)


@pytest.mark.parametrize(
    ("algorithm", "sizes"),
    [("mohajer", [50, 20, 10, 10, 1]), ("pac", [148, 1]), ("quick", [99]), ("heap", [19, 18]), ("anchor", [99])],
)
def test_independent_questions_share_a_round(algorithm, sizes):
    _, batches = watched(noisy_matrix(100, 0), frozen=False, algorithm=algorithm, oracle="one-way")
    assert [len(batch) for batch in batches[: len(sizes)]] == sizes


def test_depth_leaves_the_rest_alone():
    ranking, batches = watched(perfect(np.arange(30)), algorithm="heap:depth=5")
    assert ranking.order == [4, 3, 2, 1, 0, *range(5, 30)]
    assert max(map(max, flat(batches))) == 4


def test_published_pac_falls_back_to_the_first_k_when_it_finds_too_few_winners():
    relevance = np.zeros(100)
    relevance[[0, 20, 40, 60, 80]], relevance[25] = 2, 3
    options = {"algorithm": "pac", "oracle": "bidirectional"}
    assert duelrank.rank(perfect(relevance), as_published=True, **options).order[:10] == list(range(10))
    assert duelrank.rank(perfect(relevance), **options).order[:3] == [25, 0, 20]


def test_random_pairs_fits_the_bradley_terry_model_that_choix_does():
    choix = pytest.importorskip("choix")
    rng = np.random.default_rng(1)
    matrix = perfect(rng.normal(size=15)) + rng.logistic(size=(15, 15))
    ranking, batches = watched(matrix, frozen=False, algorithm="random-pairs:questions=9,prior=0", oracle="one-way")
    wins = [(a, b) if matrix[a, b] > 0 else (b, a) for a, b in flat(batches)]
    strengths = choix.opt_pairwise(15, wins, alpha=0.25 / 2, tol=1e-10)
    assert ranking.order == np.argsort(-strengths).tolist()


def test_trueskill_rates_as_the_trueskill_package_does():
    trueskill = pytest.importorskip("trueskill")
    rules = trueskill.TrueSkill(mu=0, sigma=1, beta=0.5, tau=0, draw_probability=0)
    matrix = noisy_matrix(20, 0) + 0.01  # no ties
    ranking, batches = watched(matrix, frozen=False, algorithm="trueskill", oracle="one-way")
    ratings = [rules.create_rating(mu=0.5 * prior) for prior in rank_prior(np.arange(1, 21))]
    for a, b in flat(batches):
        winner, loser = (a, b) if matrix[a, b] > 0 else (b, a)
        ratings[winner], ratings[loser] = trueskill.rate_1vs1(ratings[winner], ratings[loser], env=rules)
    assert ranking.order == np.argsort([-rating.mu for rating in ratings]).tolist()


@seeded
@given(
    n=st.integers(2, 140), k=st.integers(1, 30), seed=st.integers(0, 2**32), prior=st.sampled_from([0, 1e-9, 0.5, 3])
)
def test_trueskill_asks_what_a_look_at_every_candidate_would(n, k, seed, prior):
    matrix = noisy_matrix(n, seed) + 0.01
    asked = flat(watched(matrix, frozen=False, k=k, algorithm=f"trueskill:prior={prior}", oracle="one-way")[1])
    rating, variance, met = prior * rank_prior(np.arange(1, n + 1)), np.ones(n), np.eye(n, dtype=bool)
    for game in range(min(5 * n, n * (n - 1) // 2)):
        border = np.sort(rating)[::-1][min(k, n - 1) - 1 :][:2].sum() / 2
        doubt = variance**2 / (variance + (rating - border) ** 2)
        a = doubt.argmax()
        if met[a].all():
            break
        b = np.where(met[a], -1, doubt).argmax()
        met[a, b] = met[b, a] = True
        a, b = (b, a) if game % 2 else (a, b)
        assert asked.pop(0) == (a, b)
        pair = [a, b] if matrix[a, b] > 0 else [b, a]
        _, step, amount = truncation.py_func(rating[pair[0]] - rating[pair[1]], variance[pair].sum() + 0.5)
        rating[pair] += variance[pair] * [step, -step]
        variance[pair] *= 1 - variance[pair] * amount
    assert not asked


@pytest.mark.parametrize("voice", [np.positive, np.sign, expit, lambda margins: 1.0 * (margins > 0)])
def test_an_anchor_shown_first_gives_the_same_order_without_position_bias(voice):
    matrix = voice(perfect(np.random.default_rng(0).normal(size=30)))
    (second, _), (first, batches) = (watched(matrix, algorithm=f"anchor:first={side}") for side in (False, True))
    assert first.order == second.order != list(range(30))
    assert flat(batches) == [(9, other) for other in range(30) if other != 9]


def test_swiss_orders_by_the_pagerank_that_networkx_finds():
    """At this damping its 30 steps converge."""
    networkx = pytest.importorskip("networkx")
    matrix = perfect(6 * np.random.default_rng(0).normal(size=20)) + 2  # large enough not to be stretched
    ranking, batches = watched(matrix, frozen=False, algorithm="swiss:rounds=6,damping=0.7,prior=0.1", oracle="margin")
    graph, per_game = networkx.DiGraph(), 1 / (len(flat(batches)) // 10 + 2)
    for home, away in flat(batches):
        share = 1 / (1 + math.exp(-math.copysign(max(abs(matrix[home, away]), 0.5), matrix[home, away])))
        graph.add_weighted_edges_from([(away, home, share * per_game), (home, away, (1 - share) * per_game)])
    graph.add_weighted_edges_from([(i, i, 1 - graph.out_degree(i, "weight")) for i in range(20)])
    teleport = dict(enumerate(np.exp(0.1 * rank_prior(np.arange(1, 21)))))
    pagerank = networkx.pagerank(graph, alpha=0.7, personalization=teleport, tol=1e-12)
    assert ranking.order == sorted(range(20), key=lambda i: -pagerank[i])


@pytest.mark.parametrize("algorithm", ["swiss", "trueskill", "random-pairs", "anchor"])
def test_each_rival_closes_most_of_the_gap_to_a_perfect_rerank(algorithm):
    table = duelrank.simulate([algorithm, "heap"], "margin", judge="perfect", budgets=None, trials=200)
    assert table.gain[0] > 0.7 * table.gain[1]
