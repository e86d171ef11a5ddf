"""Verdicts and margins, read from replies as servers shape them."""

import json
import math

import pytest
from mock_server import completion, listed

from duelrank.oracles.llm.replies import SMALLEST_LEAD, read_reply


def read(text, size=2, cut_off=False, tokens=None):
    reply = completion(text, finish_reason="length" if cut_off else "stop", logprobs={"content": tokens})
    return read_reply(json.dumps(reply), size)


def read_verdict(text, cut_off=False):
    verdict = read(text, cut_off=cut_off).verdict
    return verdict and verdict.scores[0]


def read_margin(tokens, text):
    graded = read(text, tokens=tokens).graded
    return graded and graded.scores[0]


@pytest.mark.parametrize(
    "text, verdict, if_cut_off",
    [
        ("Passage A", 1, 1),
        (" **passage b**.", -1, -1),
        ("B", -1, -1),
        ("A. It explains the cause", 1, 1),
        ('{"answer": "B"}', -1, -1),
        ("Output: Passage B.", -1, -1),
        ("The more relevant one is Passage B", -1, None),
        ("Based on the query, Passage B.", -1, None),
        ("Hmm, maybe Passage A is more relevant", 1, None),
        ("The query is on bread. Passage A is more relevant to", 1, None),
        ("Passage A is more relevant to the words, but", 1, None),
        ("The more relevant passage is: **Passage B**", -1, -1),
        ("Passage B is more relevant than Passage A", -1, -1),
        ("Based on the query, Passage B is the most relevant", -1, -1),
        ("Passage A.\nPassage B does not answer it", 1, 1),
        ("Passage A\n\nExplanation: Passage A says why bread does not", 1, 1),
        ("Passage A. It is actually closer than Passage B is", 1, 1),
        ("Passage A, because it names the cause", 1, 1),
        ("<think>Passage A?</think>\nPassage B", -1, -1),
        ('Passage B: "Carrots fork in stony soil"', -1, None),
        ("Passage A: This passage discusses the", 1, None),
        ("Passage A: on cats.\nPassage B: on bread.\n\nAnswer: Passage B", -1, None),
    ],
)
def test_plain_choices(text, verdict, if_cut_off):
    assert (read_verdict(text), read_verdict(text, cut_off=True)) == (verdict, if_cut_off)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A flea lives for a year",
        "Passage A or Passage B",
        "Neither Passage A nor Passage B",
        "Passage A is not relevant",
        "Passage A is not more relevant",
        "Passage A describes the eggs of fleas, whereas",
        "The less relevant one is Passage A.",
        "The passage about fleas",
        "Neither passage a user would want",
        "<think>So Passage A",
        "Passage A: Not relevant",
        "**Passage A:** irrelevant",
        "A: Not relevant",
        "Passage A: unhelpful",
        "Passage A: Nonrelevant",
        "The worse one is Passage A.",
        "I cannot choose Passage A.",
        "Passage A. Wait, actually Passage B.",
        "Passage A\nPassage B",
        "Passage A (not relevant)",
        "Passage A\nNot relevant\nPassage B\nRelevant",
        "Passage A: on cats\nPassage B: on bread",
        "A: cats\nB: bread",
        "Passage A. It is on cats, so Passage B is more relevant",
        "Okay, let me look at Passage A",
        "To find the more relevant one, I first read Passage A.",
        "We need to decide whether Passage A is more relevant",
    ],
)
def test_what_is_no_vote(text):
    assert read_verdict(text) is None and read_verdict(text, cut_off=True) is None


@pytest.mark.parametrize(
    "end", ["<|im_end|>", "<|eot_id|>", "</s>", "<end_of_turn>", "<\uff5cend\u2581of\u2581sentence\uff5c>", ""]
)
@pytest.mark.parametrize(
    "thoughts",
    [
        [],
        ["<think>", "Passage", " A", ".", " Passage", " B", "</think>", "\n\n"],
        ["<|channel|>", "analysis", "<|message|>", "Passage", " A", "<|end|>", "<|channel|>", "final", "<|message|>"],
        ["Passage", " A", " or", " B", "?", "\n"],
    ],
)
@pytest.mark.parametrize("text", ["B", "Passage B", "**Passage B** is more relevant than Passage A \u2013 by far"])
def test_the_margin_is_that_of_the_answers_own_label(text, thoughts, end):
    reply = read_reply(json.dumps(completion(text, -1.5, thoughts, [end])))
    assert (reply.verdict.scores[0], reply.graded.scores[0]) == (-1, pytest.approx(-1.5))


@pytest.mark.parametrize(
    "text, verdict",
    [
        ("yes", 1),
        ("**No**.", -1),
        ("Yes, it names the cause", 1),
        ("No - it is on cats", -1),
        ('{"answer": "no"}', -1),
        ("<think>Yes, or</think>\nNO", -1),
        ("It is on cats.\nAnswer: no", -1),
        ("Yes and no", None),
        ("No doubt it is relevant", None),
        ("Nothing here", None),
        ("Yesterday.", None),
        ("Passage A", None),
        ("<think>Yes.", None),
    ],
)
def test_yes_or_no(text, verdict):
    found = read(text, size=1).verdict
    assert (found and found.scores) == (verdict and (verdict,))


def test_a_set_has_only_its_own_letters():
    assert read("Passage C is the most relevant", size=4).verdict.scores == (0, 0, 1, 0)
    assert read("D", size=4).verdict.scores == (0, 0, 0, 1)
    assert read("Passage D", size=3).verdict is None and read("Passage C").verdict is None
    assert read("Passage A. It is on cats, so Passage C is more relevant", size=3).verdict is None


def test_scores_sum_spellings_and_bound_unlisted_labels():
    def scores(size, chosen, **odds):
        tokens = [listed({token: math.log(p) for token, p in odds.items()}, chosen)]
        return [math.exp(score) for score in read(chosen, size, tokens=tokens).graded.scores]

    assert scores(1, "No", No=0.5, no=0.1, Yes=0.15, YES=0.05) == pytest.approx([1 / 3])
    assert scores(1, "yes", yes=0.8, The=0.01) == pytest.approx([80])
    assert scores(4, "C", C=0.5, A=0.25, The=0.05) == pytest.approx([0.5, 0.1, 1, 0.1])


def test_a_reply_cut_off_while_thinking_is_no_vote():
    reply = completion("Passage A", 2.0, finish_reason="length")
    reply["choices"][0]["message"] = {"content": None, "reasoning_content": "Passage A"}
    found = read_reply(json.dumps(reply))
    assert found.verdict is None and found.graded is None and "cut off" in found.fault


def test_a_margin_is_checked_against_the_reply():
    tokens = completion("Passage A", 2.0)["choices"][0]["logprobs"]["content"]
    assert read_margin(tokens, "Passage B") is None
    assert read_reply(json.dumps(completion("Passage B", 2.0))).graded.scores[0] == -SMALLEST_LEAD


def test_margin_sums_spellings_and_bounds_an_unlisted_label():
    def margin(chosen, **odds):
        return read_margin(
            [listed({token.replace("_", " "): math.log(p) for token, p in odds.items()}, chosen)], chosen
        )

    assert margin("B", B=0.5, _B=0.1, A=0.2) == pytest.approx(-math.log(3))
    assert margin("A", A=0.8, The=0.01) == pytest.approx(math.log(80))
    assert margin("A", A=0.9) == pytest.approx(math.log(9))
    assert margin("B", B=0.3) < 0
    assert read_margin([{"token": "A", "logprob": -0.1, "top_logprobs": []}], "A") is None
