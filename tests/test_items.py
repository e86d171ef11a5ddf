"""`rank` on the user's own items."""

import itertools

import numpy as np
import pandas as pd
import pytest

import duelrank

WORDS = ["fig", "banana", "kiwi", "clementine", "apple", "apricot"]
BY_LENGTH = sorted(WORDS, key=len, reverse=True)
LENGTHS = np.array(list(map(len, WORDS)))
MATRIX = np.subtract.outer(LENGTHS, LENGTHS)


def longer(first, second):
    return len(first) - len(second)


@pytest.mark.parametrize("container", [list, tuple, iter, np.array, pd.Series, lambda w: dict.fromkeys(w).keys()])
def test_the_judge_gets_the_items_and_the_result_has_them_best_first(container):
    ranking = duelrank.rank(longer, container(WORDS), algorithm="heap")
    assert ranking.items == BY_LENGTH == [WORDS[number] for number in ranking.order]


@pytest.mark.parametrize("algorithm", ["auto", "heap", "pac"])
@pytest.mark.parametrize("budget", [None, 7])
def test_items_give_the_run_that_their_numbers_give(algorithm, budget):
    how = {"k": 3, "budget": budget, "algorithm": algorithm, "seed": 5}
    by_number = duelrank.rank(lambda first, second: MATRIX[first, second], 6, **how)
    assert by_number.items == by_number.order
    assert duelrank.rank(longer, WORDS, **how) == by_number
    assert duelrank.rank(longer, items=WORDS, **how) == duelrank.rank(longer, 6, items=WORDS, **how) == by_number


def test_items_may_be_equal_unhashable_or_numbers():
    rows = [{"worth": worth} for worth in (1, 3, 1, 2)]
    ranking = duelrank.rank(lambda first, second: first["worth"] - second["worth"], rows, algorithm="heap")
    assert list(map(id, ranking.items)) == [id(rows[number]) for number in (1, 3, 0, 2)]
    assert duelrank.rank(lambda first, second: first > second, [2, 0, 7, 1], algorithm="heap").items == [7, 2, 1, 0]
    assert [duelrank.rank(longer, few).items for few in ([], ["one"])] == [[], ["one"]]


def test_the_result_does_not_change_with_the_callers_list():
    words = list(WORDS)
    ranking = duelrank.rank(longer, words, algorithm="heap")
    words.reverse()
    assert ranking.items == BY_LENGTH


@pytest.mark.parametrize(("algorithm", "size"), [("pointwise", 1), ("heap", 2), ("setwise", 3)])
def test_a_batched_judge_gets_items_in_prompts_of_every_size(algorithm, size):
    shown = []

    def judge(prompts):
        shown.extend(prompts)
        return [{1: len(each[0]), 2: longer(each[0], each[-1])}.get(len(each), [*map(len, each)]) for each in prompts]

    assert duelrank.rank(duelrank.Batched(judge, any_size=True), WORDS, algorithm=algorithm).items == BY_LENGTH
    assert max(map(len, shown)) == size and set(itertools.chain(*shown)) == set(WORDS)


def test_a_batched_judge_of_items_can_end_the_run_within_a_round():
    def judge(prompts):
        yield longer(*prompts[0])
        raise duelrank.TimeUp

    ranking = duelrank.rank(duelrank.Batched(judge), WORDS, algorithm="all-pairs")
    assert ranking.calls == 1 and sorted(ranking.items) == sorted(WORDS)


def test_chances_about_items_are_told_from_margins():
    assert duelrank.rank(lambda a, b: len(a) / len(a + b), WORDS, algorithm="heap").items == BY_LENGTH


def test_items_name_a_matrixs_rows_or_pick_them_by_label():
    assert duelrank.rank(MATRIX, WORDS, algorithm="heap").items == BY_LENGTH
    assert duelrank.rank(pd.DataFrame(MATRIX), WORDS, algorithm="heap").items == BY_LENGTH
    labelled = pd.DataFrame(MATRIX, WORDS, WORDS)
    assert duelrank.rank(labelled, sorted(WORDS), algorithm="heap").items == BY_LENGTH
    assert duelrank.rank(labelled, ["kiwi", "fig", "apple"], algorithm="heap").items == ["apple", "kiwi", "fig"]


def test_first_stage_scores_are_matched_to_the_items():
    scores = [9.0, 8.9, 3.0, 2.9, 2.8, 0.0]
    table = pd.DataFrame({"word": WORDS, "score": scores}, index=[3, 1, 5, 0, 2, 4])

    def found(items, scores):
        return duelrank.rank(longer, items, k=2, budget=3, scores=scores).scores.tolist()

    expected, backwards = found(WORDS, scores), dict(zip(WORDS[::-1], scores[::-1], strict=True))
    assert expected != found(WORDS, None)
    assert found(WORDS, backwards) == found(WORDS, pd.Series(backwards)) == found(WORDS, pd.Series(scores)) == expected
    assert found(table["word"], table["score"]) == found(table["word"], table["score"].sort_index()) == expected


def test_a_notebook_shows_the_items_as_text():
    page = duelrank.rank(longer, ["<b>x</b>", "y" * 500], algorithm="heap")._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "y" * 100 in page and "y" * 101 not in page


def test_the_items_of_rerank_are_its_texts():
    ranking = duelrank.rerank("q", dict(enumerate(WORDS, 10)), lambda query, *pair: longer(*pair), algorithm="heap")
    assert ranking.items == BY_LENGTH and ranking.ids[0] == 13


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": set(WORDS)}, "a set has no order"),
        ({"n": dict.fromkeys(WORDS)}, "its keys or its values"),
        ({"n": pd.DataFrame({"word": WORDS})}, "one of its columns"),
        ({"n": "fig"}, "n must be a whole number"),
        ({"n": np.array(3)}, "n must be a whole number"),
        ({"items": "fig"}, "items must be a list"),
        ({"items": 3}, "items must be a list"),
        ({"n": WORDS, "items": WORDS}, "give the items once"),
        ({"n": 5, "items": WORDS}, "n is 5, but there are 6 items"),
        ({"items": itertools.repeat("fig")}, "limit of 20,000"),
        ({"items": WORDS, "scores": {"fig": 1.0}}, "scores has no candidate banana"),
        ({"items": WORDS[:3], "judge": MATRIX}, "3 items, but the judge's matrix is 6 x 6"),
        ({"items": ["fig", "pear"], "judge": pd.DataFrame(MATRIX, WORDS, WORDS)}, "no row for candidate pear"),
        ({"items": ["fig", "fig"], "judge": pd.DataFrame(MATRIX, WORDS, WORDS)}, "appears twice"),
        ({"items": ["fig", "kiwi"], "judge": lambda first, second: None}, r"reply to \((fig, kiwi|kiwi, fig)\)"),
    ],
)
def test_bad_items_get_a_message_that_names_the_cause(options, message):
    with pytest.raises(duelrank.DuelrankError, match=message):
        duelrank.rank(**{"judge": longer, "algorithm": "heap"} | options)
