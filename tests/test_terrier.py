"""The PyTerrier transformer, in real pipelines. None needs Java."""

import pandas as pd
import pytest

import duelrank

pt = pytest.importorskip("pyterrier")

from duelrank.terrier import Reranker  # noqa: E402

TOPICS = pd.DataFrame({"qid": ["2", "10"], "query": ["long words", "longer words"]})
LENGTHS = [2, 5, 1, 4, 3, 6]
RESULTS = pd.DataFrame(
    [
        (qid, f"d{at}", 10.0 - at, at, "x" * length, f"{qid}-{at}")
        for qid in TOPICS["qid"]
        for at, length in enumerate(LENGTHS)
    ],
    columns=["qid", "docno", "score", "rank", "text", "extra"],
)


def longer(query, first, second):
    return len(first) - len(second)


def test_in_a_pipeline_and_an_experiment():
    first_stage = pt.Transformer.from_df(RESULTS.sample(frac=1, random_state=0))
    pipeline = first_stage >> Reranker(longer, n=5, algorithm="heap")
    out = pipeline(TOPICS)
    assert (
        set(out.columns) == {*RESULTS.columns, "query"}
        and (out["extra"] == out["qid"] + "-" + out["docno"].str[1:]).all()
    )
    for _, rows in out.groupby("qid"):
        assert rows["docno"].tolist() == ["d1", "d3", "d4", "d0", "d2", "d5"]  # d5 lies past n
        assert rows["rank"].tolist() == list(range(6)) and (rows["score"].diff().dropna() < 0).all()
    assert (pipeline % 2)(TOPICS)["docno"].tolist() == ["d1", "d3"] * 2
    qrels = pd.DataFrame({"qid": ["2", "10"], "docno": "d1", "label": 1})
    scores = pt.Experiment([first_stage, pipeline], TOPICS, qrels, ["recip_rank"])
    assert scores["recip_rank"].tolist() == [0.5, 1.0]


def test_limits_in_tokens_and_rounds():
    frame = RESULTS.merge(TOPICS)
    (by_tokens := Reranker(longer, budget=200, unit="tokens"))(frame)
    (by_rounds := Reranker(longer, max_rounds=2))(frame)
    assert all(140 < tokens <= 200 for tokens in by_tokens.last.tokens)
    assert [ranking.rounds for ranking in by_rounds.last.rankings] == [2, 2]


def test_an_empty_frame_keeps_its_columns_and_the_input_is_untouched():
    frame = RESULTS.merge(TOPICS)
    before, reranker = frame.copy(), Reranker(longer, budget=4)
    reranker(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert [ranking.calls for ranking in reranker.last.rankings] == [4, 4]
    empty = reranker(frame.head(0).drop(columns=["score", "rank"]))
    assert empty.empty and set(empty.columns) == set(frame.columns)
    assert set(pt.inspect.transformer_outputs(reranker, list(frame.columns))) == set(frame.columns)


def test_bad_frames_are_refused():
    frame = RESULTS.merge(TOPICS)
    with pytest.raises(pt.validate.InputValidationError, match="text"):
        Reranker(longer)(frame.drop(columns="text"))
    with pytest.raises(duelrank.InputError, match="no text"):
        Reranker(longer)(frame.assign(text=None))
    with pytest.raises(duelrank.InputError, match="d0 appears twice"):
        Reranker(longer)(pd.concat([frame, frame.head(1)]))
    with pytest.raises(duelrank.InputError, match="query 2 has several texts"):
        Reranker(longer)(frame.assign(qid="2", docno=frame["extra"]))
    with pytest.raises(duelrank.InputError, match="no docno"):
        Reranker(longer)(frame.assign(docno=frame["docno"].mask(frame["rank"] == 0)))


def test_scores_that_contradict_the_ranks():
    frame, unjudged = RESULTS.merge(TOPICS), Reranker(longer, budget=0)
    assert unjudged(frame.assign(score=frame["rank"] / 10))["docno"].equals(frame["docno"])  # distances
    with pytest.raises(duelrank.InputError, match="contradict"):
        unjudged(frame.assign(score=frame["text"].str.len()))


def test_an_empty_passage_is_ranked():
    frame = RESULTS.merge(TOPICS).head(3).assign(text=["", "xx", "x"])
    assert Reranker(longer, algorithm="heap")(frame)["docno"].tolist() == ["d1", "d2", "d0"]
