"""The published methods that show other prompts than pairs, each against a plain statement of it."""

from itertools import pairwise

import numpy as np
import pytest

import duelrank
from duelrank.oracles.first_stage import rank_prior


def ranked(strength, rating=None, **options):
    batches, rating = [], strength if rating is None else rating

    def reply(shown):
        scores = strength[list(shown)]
        return rating[shown[0]] if len(shown) == 1 else scores[0] - scores[1] if len(shown) == 2 else scores

    def judge(prompts):
        batches.append(prompts)
        return map(reply, prompts)

    return duelrank.rank(duelrank.Batched(judge, any_size=True), len(strength), **options), batches


def standard(values):
    return (values - values.mean()) / values.std()


def unit_range(values):
    return (values - values.min()) / np.ptp(values)


def test_pointwise_adds_the_first_stages_standard_score():
    rng = np.random.default_rng(0)
    rating, scores = 5 * rng.normal(size=100), -np.sort(-rng.gamma(2, size=100))
    order = ranked(rating, algorithm="pointwise:prior=0.4", scores=scores)[0].order
    spread = rank_prior(np.arange(1, 101)).std()  # the scores are put on the ranks' scale, which is 1.004
    assert order == np.argsort(-standard(rating) - 0.4 * spread * standard(scores), kind="stable").tolist()


def test_a_cascade_all_the_way_is_pagc():
    strength, rating = np.random.default_rng(1).normal(size=(2, 50))
    ranking, batches = ranked(strength, rating, algorithm="cascade:best=50,prior=0")
    anchor, others = rating.argmax(), np.arange(50) != rating.argmax()
    fused = unit_range(rating)
    fused[others] = (fused[others] + unit_range(strength[others])) / 2
    assert ranking.order == np.argsort(-fused).tolist()
    assert [len(batch) for batch in batches] == [50, 49] and {second for _, second in batches[1]} == {anchor}


def test_a_cascade_asks_again_only_about_the_best_few_within_its_depth():
    strength, rating = np.random.default_rng(2).normal(size=(2, 50))
    ranking, batches = ranked(strength, rating, algorithm="cascade:depth=30,best=8,prior=0")
    few = set(np.argsort(-rating[:30])[:8])
    assert set(np.ravel(batches[1])) == few == set(ranking.order[:8]) and ranking.order[30:] == list(range(30, 50))


@pytest.mark.parametrize(("n", "k", "calls"), [(100, 10, 245), (31, 3, 30), (4, 4, 2), (3, 1, 1), (2, 2, 2)])
def test_listwise_slides_as_published_and_carries_the_top_k(n, k, calls):
    strength = np.random.default_rng(n).normal(size=n)
    ranking, batches = ranked(strength, k=k, algorithm="listwise")
    assert ranking.order[:k] == np.argsort(-strength)[:k].tolist() and ranking.calls == calls
    assert batches[0] == [tuple(range(max(n - 4, 0), n))]


def test_realms_first_round_mixes_the_updates_that_the_trueskill_package_makes():
    trueskill = pytest.importorskip("trueskill")
    rules = trueskill.TrueSkill(mu=0, sigma=1, beta=0.5, tau=0, draw_probability=0, backend="scipy")
    strength, pivot = 3 * np.random.default_rng(3).normal(size=20), 10
    ratings = [rules.create_rating(mu=prior / 4) for prior in rank_prior(np.arange(1, 21))]
    means, of_pivot = np.zeros(20), np.zeros(2)
    for i in set(range(20)) - {pivot}:
        chance = 1 / (1 + np.exp((strength[pivot] - strength[i]) / 4))
        won = trueskill.rate_1vs1(ratings[i], ratings[pivot], env=rules)
        lost = trueskill.rate_1vs1(ratings[pivot], ratings[i], env=rules)[::-1]
        own, other = (
            chance * np.r_[a.tau, a.pi] + (1 - chance) * np.r_[b.tau, b.pi] for a, b in zip(won, lost, strict=True)
        )
        means[i], of_pivot = own[0] / own[1], of_pivot + other
    means[pivot] = of_pivot[0] / of_pivot[1]
    ranking, batches = ranked(strength, algorithm="realm:temperature=4", max_rounds=1, k=2)
    assert ranking.order == np.argsort(-means).tolist()
    assert len(batches[0]) == 10 and {shown[2] for shown in batches[0]} == {pivot}


def test_realm_narrows_the_field_in_a_few_rounds():
    strength = 3 * np.random.default_rng(4).normal(size=100)
    ranking, batches = ranked(strength, algorithm="realm")
    fields = [set(np.ravel(batch)) for batch in batches]
    assert all(later < earlier for earlier, later in pairwise(fields)) and 2 < len(fields) < 10
    assert len(set(ranking.order[:10]) & set(np.argsort(-strength)[:10])) >= 7
