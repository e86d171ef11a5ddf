"""Prompts of any size, and what they cost in tokens."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from watching import noisy_matrix, watched

import duelrank
from duelrank.algorithms.registry import ALGORITHMS
from duelrank.api.settings import make_setting
from duelrank.oracles.oracle import ORACLES
from duelrank.plugins import algorithm, check
from duelrank.sim.tracing import trace

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
TEMPLATES = {1: 27, 2: 43, 3: 53, 4: 63}


def by_strength(strength, seen):
    def judge(prompts):
        seen.append(prompts)
        scores = [strength[list(prompt)] for prompt in prompts]
        return [each[0] - each[1] if len(each) == 2 else each.squeeze() for each in scores]

    return duelrank.Batched(judge, frozen=True, any_size=True)


def setwise_on_paper(strength, k):
    """Zhuang et al.'s heapsort, in plain Python: its top k, and the prompts that it shows."""
    heap, shown, top = list(range(len(strength))), [], []

    def sift(node, size):
        while len(family := [at for at in (node, 2 * node + 1, 2 * node + 2) if at < size]) > 1:
            shown.append(tuple(heap[at] for at in family))
            best = max(family, key=lambda at: strength[heap[at]])
            if best == node:
                return
            heap[node], heap[best], node = heap[best], heap[node], best

    for node in reversed(range(len(heap) // 2)):
        sift(node, len(heap))
    while True:
        top.append(heap[0])
        if len(top) == min(k, len(heap)):
            return top, shown
        heap[0] = heap[-len(top)]
        sift(0, len(heap) - len(top))


@seeded
@given(n=st.integers(2, 80), k=st.integers(1, 12), seed=st.integers(0, 999))
def test_setwise_shows_the_prompts_of_the_published_method(n, k, seed):
    strength, seen = np.random.default_rng(seed).normal(size=n), []
    ranking = duelrank.rank(by_strength(strength, seen), n, k, algorithm="setwise", oracle="one-way")
    top, shown = setwise_on_paper(strength, k)
    assert ranking.order[:k] == top
    assert list(itertools.chain(*seen)) == list(dict.fromkeys(shown))


def test_pointwise_is_one_round_and_ranks_those_that_it_has_rated():
    strength, seen = np.array([0.0, 2, -1, 3, 9]), []
    ranking = duelrank.rank(by_strength(strength, seen), 5, algorithm="pointwise", budget=4)
    assert (ranking.order, ranking.rounds, seen) == ([3, 1, 0, 2, 4], 1, [[(0,), (1,), (2,), (3,)]])
    verdicts = duelrank.rank(by_strength(strength, seen), 5, algorithm="pointwise", oracle="one-way")
    assert verdicts.order == [1, 3, 4, 0, 2]


@pytest.mark.parametrize("name", ["pointwise", "setwise"])
def test_a_judge_of_pairs_refuses_other_prompts_before_it_is_paid(name):
    with pytest.raises(duelrank.InputError, match=f"{name} shows .* answers only pairs"):
        duelrank.rank(lambda first, second: 1 / 0, n=7, algorithm=name)
    with pytest.raises(duelrank.InputError, match="answers only pairs"):
        duelrank.simulate(name, judge="uniform", n=7, trials=1)


@pytest.mark.parametrize("name", [*ALGORITHMS, "setwise:children=3", "mohajer:repeats=3"])
@seeded
@given(n=st.integers(0, 40), oracle=st.sampled_from(ORACLES), budget=st.integers(0, 20_000), seed=st.integers(0, 99))
def test_a_budget_in_tokens_buys_the_longest_prefix_that_it_covers(name, n, oracle, budget, seed):
    lengths = np.random.default_rng(seed).integers(0, 128, n)
    options = {"algorithm": name, "oracle": oracle, "k": 4, "lengths": lengths, "query_length": 9, "unit": "tokens"}
    whole, batches = watched(noisy_matrix(n, seed), **options)
    cut, cut_batches = watched(noisy_matrix(n, seed), budget=budget, **options)
    prompts = list(itertools.chain(*batches))
    spent = np.cumsum([0, *(TEMPLATES[len(prompt)] + 9 + lengths[list(prompt)].sum() for prompt in prompts)])
    assert (whole.tokens, cut.tokens) == (spent[-1], spent[cut.calls])
    assert list(itertools.chain(*cut_batches)) == prompts[: cut.calls]
    step = 2 if oracle == "bidirectional" else 1
    assert cut.tokens <= budget
    assert cut.calls == whole.calls or spent[min(cut.calls + step, whole.calls)] > budget


def test_tokens_need_lengths():
    assert duelrank.rank(noisy_matrix(5, 0)).tokens is None
    with pytest.raises(duelrank.InputError, match="needs the candidates' lengths"):
        duelrank.rank(noisy_matrix(5, 0), budget=500, unit="tokens")
    for lengths in ([1, 2], [1, 2, 3, 4, -5], [1, 2, 3, 4, 0.5]):
        with pytest.raises(duelrank.InputError, match="lengths must be 5 whole numbers"):
            duelrank.rank(noisy_matrix(5, 0), lengths=lengths)


@pytest.mark.parametrize("judge", ["like-flan-t5-xl", "bradley-terry"])
def test_one_simulated_run_serves_every_budget_in_tokens(judge):
    options = {"judge": judge, "trials": 30, "unit": "tokens", "n": 40}
    names, budgets = ["mohajer", "bayes", "pointwise", "setwise"], [0, 1_000, 4_321, 12_000]
    together = duelrank.simulate(names, budgets=budgets, **options)
    assert (together["tokens"] <= together["budget"]).all()
    assert (together.query("budget == 1000")["tokens"] > 400).all()
    for budget in budgets:
        alone = duelrank.simulate(names, budgets=budget, **options)
        assert alone.equals(together[together["budget"] == budget].reset_index(drop=True))


def test_the_usual_lengths_cost_what_trec_dl_does():
    """T5's tokenizer counts 12.4k tokens for a hundred single prompts of DL19 and DL20."""
    tokens = duelrank.simulate("pointwise", budgets=None, trials=2000)["tokens"][0]
    assert tokens == pytest.approx(12_400, rel=0.02)


@pytest.mark.parametrize(
    ("judge", "chance"),
    [
        ("bradley-terry", special.expit),
        ("perfect:cycles=0.6,order_noise=0.8", special.ndtr),
        ("perfect:misread=1", lambda gap: special.ndtr(gap / math.sqrt(2))),
    ],
)
def test_two_of_a_set_differ_as_a_pair_does(judge, chance):
    setting = make_setting("setwise", "margin", judge, "gaussian:quality=0", n=3, k=1, budgets=None)
    traces = [trace(setting, trial) for trial in range(600)]
    right = [
        (each.calls["scores"][0][1] > each.calls["scores"][0][2]) == (np.diff(each.relevance)[1] < 0) for each in traces
    ]
    expected = 2 * integrate.quad(lambda gap: chance(gap) * stats.norm.pdf(gap, scale=math.sqrt(2)), 0, 12)[0]
    assert abs(np.mean(right) - expected) < 3 * math.sqrt(expected * (1 - expected) / len(right))


def test_the_first_of_a_set_has_the_position_bias_and_a_single_prompt_asks_for_relevance():
    setting = make_setting("setwise", "margin", "perfect:bias=0.7,scale=3", n=3, k=1, budgets=None)
    run = trace(setting, 4)
    assert np.diff(run.calls["scores"][0]) == pytest.approx(3 * (np.diff(run.relevance) - [0.7, 0]))
    run = trace(make_setting("pointwise", "margin", "perfect:bias=0.7", n=30, budgets=None), 4)
    assert np.concatenate(run.calls["scores"]) == pytest.approx(run.relevance - 0.5)


def screen_then_play_off(duel):
    order = np.argsort(-duel.rate(np.arange(duel.n)), kind="mergesort")
    if duel.n >= 4:
        best = np.argmax(duel.compare(order[:3].copy().reshape((1, 3)))[0])
        order[0], order[best] = order[best], order[0]
        if duel.winners(np.array([order[0], order[3], order[1], -1]))[0] == order[3]:
            order[0], order[3] = order[3], order[0]
    return order


def test_a_users_algorithm_asks_any_size_and_is_the_same_jitted_or_plain():
    jitted, plain = (algorithm(screen_then_play_off, jit=jit, reads_margins=True) for jit in (True, False))
    options = {"n": 20, "trials": 20, "budgets": [5, 21, None]}
    table = duelrank.simulate([jitted], **options)
    assert table.equals(duelrank.simulate([plain], **options))
    assert table[["calls", "rounds"]].to_numpy().tolist() == [[5, 1], [21, 2], [22, 3]]
    assert check(plain, exact=False, cases=12)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda duel: duel.rate([0, 9]), "named candidate 9"),
        (lambda duel: duel.compare([[0, 1, 1]]), "candidates 1 and 1"),
        (lambda duel: duel.compare([[0, 1, 2], [3, 4]]), "compared a set of 2"),
        (lambda duel: duel.compare([[0]]), "compared a set of 1"),
    ],
)
def test_a_bad_prompt_is_named(ask, message):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.simulate([algorithm(ask, jit=False)], n=5, trials=1)


@pytest.mark.parametrize("peek", [lambda duel: duel.duel, lambda duel: duel.oracle, lambda duel: duel.relevance])
def test_an_algorithm_cannot_reach_the_truth(peek):
    with pytest.raises(duelrank.InputError, match="Unknown attribute"):
        duelrank.simulate([algorithm(peek)], trials=1)
