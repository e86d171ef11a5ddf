"""Users' own judges of texts, for prompts of every size."""

from types import SimpleNamespace

import numpy as np
import pytest

import duelrank
from duelrank.api.models import as_text_judge
from duelrank.oracles.llm.judgement import digest
from duelrank.oracles.llm.prompts import Prompt

PROMPTS = [Prompt("q", "a", "bbb"), Prompt("q", "cc"), Prompt("r", "a", "cc", "bbb"), Prompt("r", "a")]
METHODS = {
    "margins": lambda query, pairs: [len(first) - len(second) for first, second in pairs],
    "single_scores": lambda query, passages: np.array([len(text) for text in passages]),
    "set_scores": lambda query, sets: [[len(text) for text in shown] for shown in sets],
}


def function(sizes, reply=None):
    def judge(query, *passages):
        lengths = [len(text) for text in passages]
        return reply or (lengths if len(lengths) > 2 else lengths[0] - sum(lengths[1:]))

    judge.sizes = sizes
    return judge


@pytest.mark.parametrize("own", [SimpleNamespace(**METHODS), function({1, 2, 3})])
def test_one_batch_may_mix_sizes(own):
    found = {at: answer.scores for part in as_text_judge(own).answer(PROMPTS) for at, answer in part.items()}
    assert found == {0: (-2, 0), 1: (2,), 2: (1, 2, 3), 3: (1,)}


def test_a_judge_is_asked_only_what_it_offers():
    pairs = as_text_judge(lambda *texts: 1)
    assert pairs.sizes == as_text_judge(SimpleNamespace(margins=METHODS["margins"])).sizes == {2}
    assert as_text_judge(SimpleNamespace(single_scores=METHODS["single_scores"])).sizes == {1}
    assert as_text_judge(SimpleNamespace(**METHODS, sizes=range(1, 5))).sizes == {1, 2, 3, 4}
    with pytest.raises(duelrank.InputError, match="no prompts of one passage"):
        pairs.single_scores("q", ["a"])
    for sizes in (3, [0], "12", []):
        with pytest.raises(duelrank.InputError, match="sizes"):
            as_text_judge(function(sizes))


@pytest.mark.parametrize(
    "reply, message", [([1, None, 2], "unanswered"), ([1, 2], "a score for each"), (2, "for each")]
)
def test_a_set_needs_a_score_for_each_passage(reply, message):
    with pytest.raises(duelrank.JudgeError, match=message):
        as_text_judge(function([3], reply)).set_scores("q", ["abc"])


def test_a_pair_keeps_the_digest_that_stores_know_it_by():
    assert digest(Prompt("q", "a", "b")) == digest(["q", "a", "b"])
