"""The same run, qrels and texts in every form, and ids and texts under other keys."""

import itertools
import math
import random
import re
import shutil
from functools import partial
from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest
from saving import COMPRESSORS, save_in

import duelrank
from duelrank import InputError
from duelrank.api.reranking import rerank_lists
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.lists import CandidateList
from duelrank.corpora.texts import read_texts
from duelrank.corpora.trec import read_qrels, read_run, write_run

CASES = Path(__file__).parent / "cases"
RUN = "9 Q0 007 1 2.5 x\n9 Q0 5 2 1.5 x\n10 Q0 5 1 3 x\n"
ROWS = [["9", "007", 1, 2.5], ["9", "5", 2, 1.5], ["10", "5", 1, 3.0]]
FRAME = pd.DataFrame({"qid": [10, 9, 9], "docno": ["5", "5", "007"], "score": [3, 1.5, 2.5]})
NESTED = {"9": {"5": 1.5, "007": 2.5}, "10": {"5": 3}}
TEXTS = {"007": "Title one", "5": "two"}
QUERIES = {"9": "why", "10": "how"}
LISTS = [
    CandidateList("9", "why", ["007", "5"], ["Title one", "two"], [2.5, 1.5]),
    CandidateList("10", "how", ["5"], ["two"], [3.0]),
]
RECORDS = [
    {
        "query": {"qid": each.query_id, "text": each.query},
        "candidates": [
            {"docid": doc_id, "score": score, "doc": {"contents": text}}
            for doc_id, score, text in zip(each.doc_ids, each.scores, each.passages, strict=True)
        ],
    }
    for each in LISTS
]


@pytest.fixture
def save(tmp_path):
    return partial(save_in, tmp_path)


def larger_number(query, first, second):
    a, b = (float((re.findall(r"\d+", text) or [0])[0]) for text in (first, second))
    return a - b


@pytest.mark.parametrize(
    "case",
    [
        "query-id-key lists.jsonl in.qrels",
        "distance-scores lists.jsonl in.qrels",
        "self-retrieval in.run beir/qrels/test.tsv beir",
        "empty-passage in.run in.qrels c.jsonl queries.tsv",
        "nested-json run.json in.qrels corpus.tsv queries.tsv",
        "nested-json in.run qrels.json corpus.tsv queries.tsv",
        "containers run.parquet in.qrels corpus.tsv queries.tsv",
        "containers in.run.bz2 in.qrels corpus.tsv queries.tsv",
        "containers in.run in.qrels corpus.parquet queries.tsv",
        "containers in.run in.qrels trees.zip",
        "containers in.run in.qrels shards queries.tsv",
        "trec-topics in.run in.qrels corpus.tsv topics.txt",
        "trec-topics in.run in.qrels corpus.tsv topics.xml",
    ],
)
def test_a_right_judge_gets_the_right_answer(case):
    folder, *names = case.split()
    run, qrels, *texts = (CASES / folder / name for name in names)
    lists = read_candidates(run, *texts)
    reranked = rerank_lists(lists, larger_number, algorithm="tournament", oracle="one-way")
    for world in (duelrank.load_world(run, qrels, *texts), duelrank.load_world(run, qrels)):
        assert world.ndcg(reranked.run, 10).tolist() == [1] * len(lists)
        assert dict(zip(world.query_ids, world.candidates(999), strict=True)) == {e.query_id: e.doc_ids for e in lists}


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_compression(save, tmp_path, ending):
    write_run({"9": ["é", "b"]}, tmp_path / f"ours{ending}")
    assert list(read_run(tmp_path / f"ours{ending}")["doc_id"]) == ["é", "b"]
    assert read_run(save(FRAME.to_parquet(), f"a.parquet{ending}")).values.tolist() == ROWS
    path = save(RUN, f"a.run{ending}")
    assert read_run(path).values.tolist() == ROWS
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged, cut off"):
        read_run(path)


@pytest.mark.parametrize("archive", ["zip", "tar", "gztar"])
def test_shards_and_archives(save, tmp_path, archive):
    save("9 Q0 5 2 1.5 x\n", "run/a")
    save("9 Q0 007 1 2.5 x\n10 Q0 5 1 3 x\n", "run/b.gz")
    save("qid docno score\n", "run/run.topics.empty.txt")
    save("junk", "run/.DS_Store")
    save("", "run/_SUCCESS")
    packed = shutil.make_archive(tmp_path / "packed", archive, tmp_path / "run")
    assert read_run(tmp_path / "run").values.tolist() == read_run(packed).values.tolist() == ROWS
    assert len(read_run(f"{packed}/b.gz")) == 2
    with pytest.raises(InputError, match="holds no file c"):
        read_run(f"{packed}/c")
    save("\n9 Q0 5 3 1 x\n", "run/c")
    with pytest.raises(InputError, match=r"c, line 2: document 5 appears twice .*also on line 1 of .*a\)"):
        read_run(tmp_path / "run")


def test_a_shard_is_not_taken_for_a_licence(save):
    save("All rights reserved", "run/LICENSE-CC.txt")
    assert read_run(save(RUN, "run/licenses.run").parent).values.tolist() == ROWS


def test_a_corpus_joined_with_cat(save):
    path = save("".join(f"\ufeff{number}\tx\n" for number in range(300)))
    assert read_texts(path, {"1", "250"}) == {"1": "x", "250": "x"}


def test_a_run_in_every_form(save, tmp_path):
    FRAME.to_parquet(tmp_path / "run.parquet")
    pd.DataFrame(RECORDS).to_parquet(tmp_path / "lists.parquet")
    forms = [
        *(FRAME, FRAME.set_index(["qid", "docno"]), FRAME.astype({"qid": float, "docno": "category"})),
        *(FRAME.assign(docno=["5", 5, "007"]), FRAME.to_dict("list"), FRAME.to_dict("records")),
        *(NESTED, {9: {5: np.float32(1.5), "007": 2.5}, np.int64(10): {5: 3}}, RECORDS, pd.DataFrame(RECORDS)),
        *(tmp_path / "run.parquet", tmp_path / "lists.parquet", ir_measures.read_trec_run(str(save(RUN)))),
        *(save(NESTED, "a.json"), save(NESTED, "no suffix"), save([{q: NESTED[q]} for q in NESTED], "b.jsonl")),
        *(save(FRAME.to_json(), "c.json"), save(FRAME.to_dict("records"), "d.jsonl"), save(RECORDS, "e.jsonl")),
    ]
    for form in forms:
        assert read_run(form).values.tolist() == ROWS
    ranked = read_run({"9": ["5", "007", "8"]})
    assert list(ranked["doc_id"]) == ["5", "007", "8"] and not ranked.attrs["has_scores"]
    assert not duelrank.load_world(ranked, {"9": ["5"]}).has_scores
    assert read_run(ranked.assign(score=[0.3, 0.2, 0.1])).attrs["has_scores"]


def test_qrels_in_every_form(save, tmp_path):
    frame = pd.DataFrame({"query-id": [9, 9], "corpus-id": ["5", "007"], "score": [1, 1]})
    frame.to_parquet(tmp_path / "q.parquet")
    nested = {"9": {"5": 1, "007": True}}
    for form in (frame, tmp_path / "q.parquet", nested, save(nested, "q.json"), {9: {"5", "007"}}):
        assert read_qrels(form).values.tolist() == [["9", "007", 1], ["9", "5", 1]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{"9": {"a": 1, "a": 2}}', "the key 'a' appears twice"),
        ({"9": {5: 1, "5": 2}}, "document 5 appears twice"),
        ({"9": {"a": "high"}}, r"score 'high' is not a finite number \(query_id 9, doc_id a\)"),
        ({"9": {"a": 1}, "10": 3}, "query 10 holds 3"),
        ({"9": {"a": {"b": 1}}}, "expected one score in each row"),
        ({}, "is empty"),
        ({"results": ["a"], "9": ["b"]}, "whether 'results' is a query's id"),
        (FRAME.assign(score=[1, np.nan, 2]), "row 2: score is missing"),
        (FRAME.assign(qid=[1, None, 2]), "row 2: query_id is missing"),
        (FRAME.assign(qid=[1, 2.0**60, 2]), "row 2: query_id .* is no id"),
        (FRAME.drop(columns="docno"), "found the columns 'qid', 'score'"),
        (FRAME.head(0), "has no rows"),
        (7, "must be a path"),
    ],
)
def test_bad_runs(save, source, message):
    with pytest.raises(InputError, match=message):
        read_run(save(source) if isinstance(source, str) else source)


@pytest.mark.parametrize("name", ['"Weird_Al"_Yankovic', '"Crocodile', '"a"b"'])
@pytest.mark.parametrize("quoting", [3, 0], ids=["bare", "quoted"])
def test_an_id_that_starts_with_a_quote(save, name, quoting):
    rows = pd.DataFrame({"query-id": "9", "corpus-id": [name, "b", 'c"'], "score": [3, 2, 1]})
    path = save(rows.to_csv(sep="\t", index=False, quoting=quoting))
    assert list(read_run(path)["doc_id"]) == [name, "b", 'c"'] == list(read_qrels(path)["doc_id"])
    corpus = save(rows.iloc[:, 1:].to_csv(sep="\t", index=False, header=False, quoting=quoting))
    assert read_texts(corpus, {name, "b"}) == {name: "3", "b": "2"}


def as_file_and_as_lists(rows):
    text = "".join(f"q Q0 {doc} {rank} {score} x\n" for doc, rank, score in rows)
    hits = [{"docid": doc, "rank": rank, "score": score} for doc, rank, score in rows]
    return text, [{"qid": "q", "hits": hits}]


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ([("a", 1, 0.1), ("b", 2, 0.2), ("c", 3, 0.3)], "abc"),  # distances
        ([("a", 2, 9), ("b", 1, 8), ("c", 3, 7)], "abc"),  # scored again and sorted, with the old ranks
        ([("b", 2, 1), ("a", 1, 1), ("c", 3, 1)], "abc"),  # no scores to speak of
        ([("c", 0, 1), ("a", 0, 3), ("b", 0, 2)], "abc"),  # no ranks to speak of
        ([("a", 1, 2), ("b", 2, 2), ("c", 3, 1)], "bac"),  # a tie is no contradiction
        ([("a", 1, 8), ("b", 2, 9), ("c", 3, 7)], None),
        ([("c", 3, 0.3), ("b", 2, 0.2), ("a", 1, 0.1)], None),
    ],
)
def test_scores_that_contradict_ranks(save, rows, order):
    for source in map(save, as_file_and_as_lists(rows), "ab"):
        if order is None:
            with pytest.raises(InputError, match="the scores contradict the ranks"):
                read_run(source)
        else:
            run = read_run(source)
            assert "".join(run["doc_id"]) == order and run["score"].is_monotonic_decreasing


def test_a_run_that_is_read_obeys_its_scores_or_its_ranks():
    rng, refused = random.Random(0), 0
    for _ in range(100):
        rows = [("q", doc, rng.randrange(3), rng.randrange(3)) for doc in "abcd"]
        clash = any(a[2] > b[2] and a[3] > b[3] for a, b in itertools.permutations(rows, 2))
        try:
            order = read_run(pd.DataFrame(rows, columns=["qid", "docno", "rank", "score"]))["doc_id"]
        except InputError:
            refused += 1
            assert clash
            continue
        pairs = list(itertools.combinations([rows["abcd".index(doc)] for doc in order], 2))
        by_score = all(a[3] >= b[3] for a, b in pairs)
        by_distance = all(a[3] <= b[3] for a, b in pairs)
        assert by_score or (clash and by_distance)
        assert not clash or by_distance or [row[3] for row in rows] == sorted((row[3] for row in rows), reverse=True)
    assert refused > 10


def test_distances_by_name_and_scores_that_only_rise():
    def lists(key):
        return [{"qid": "q", "hits": [{"id": doc, key: at} for at, doc in enumerate("abcde")]}]

    assert "".join(read_run(lists("_distance"))["doc_id"]) == "abcde"
    assert list(read_run(FRAME.rename(columns={"score": "distance"}))["doc_id"]) == ["5", "007", "5"]
    with pytest.raises(InputError, match="scores rise down the list"):
        read_run(lists("score"))


def test_texts_in_every_form(save, tmp_path):
    table = pd.DataFrame({"passageId": ["007", "5"], "Headline": ["Title", None], "body_text": ["one", "two"]})
    table.to_parquet(tmp_path / "c.parquet")
    save(table[:1].to_csv(index=False), "hub/corpus/part-0.csv")
    save(table[1:].to_dict("records"), "hub/corpus/part-1.jsonl.zst")
    save("9\twhy\n10\thow\n", "hub/queries/part-0.tsv")
    save("9 0 5 1", "hub/qrels/test.tsv")
    beir = {"007": {"title": "Title", "text": "one"}, "5": {"text": "two"}}
    for corpus in (table, tmp_path / "c.parquet", TEXTS, pd.Series(TEXTS), beir, save(beir, "c.json")):
        assert read_candidates(NESTED, corpus, QUERIES) == LISTS
    assert read_candidates(NESTED, tmp_path / "hub") == LISTS
    flat = FRAME.assign(query=FRAME["qid"].astype(str).map(QUERIES), text=FRAME["docno"].map(TEXTS))
    assert read_candidates(flat) == read_candidates(save(flat.to_csv(index=False), "flat.csv")) == LISTS
    with pytest.raises(InputError, match="no text for query 9"):
        read_candidates(flat.drop(columns="query").rename(columns={"qid": "query"}))


@pytest.mark.parametrize(
    ("hit", "passage"),
    [
        ({"id": "a", "Title": "T", "abstract": ["A.", "B."], "text": "x"}, "T A. B. x"),
        ({"chunk_id": "a", "page_content": "x", "metadata": {"note": "not a part of it"}}, "x"),
        ({"page_content": "x", "metadata": {"id": "a"}}, "x"),
        ({"_id": "a", "_source": {"title": "T", "wording": "x"}}, "T x"),
        ({"articleId": "a", "title": "T", "doc": {"text": "x y", "snippet": "y", "lang": "en"}}, "T x y"),
        ({"docid": "a", "doc": "x", "query": "the query is not the passage"}, "x"),
        ({"docid": "a", "title": "T", "sections": [{"heading": "H", "text": "x"}]}, "T H x"),
    ],
)
def test_plain_keys_are_read(save, hit, passage):
    (found,) = read_candidates(save([{"topic_id": 3, "question": "why", "ctxs": [hit]}]))
    assert found == CandidateList("3", "why", ["a"], [passage], None)
    assert read_texts(save([hit]), {"a"}) == {"a": passage}


@pytest.mark.parametrize(
    ("about", "hit", "message"),
    [
        ({}, {"id": "a", "text": "x", "rest": "more of the same text"}, "whether 'rest' is part of the text"),
        ({}, {"id": "a", "text": "x", "余": "这是同一篇文章的后半部分内容"}, "is part of the text"),
        ({}, {"id": "a", "left": "x", "right": "y"}, "whether 'left' is part of the text"),
        ({}, {"file_id": "a", "part_id": 1, "text": "x"}, "may be 'file_id' or 'part_id'"),
        ({}, {"ref": "a", "text": "x"}, "whether 'ref' is the document's id"),
        ({"ref": 301}, {"id": "a", "text": "x"}, "whether 'ref' is the query's id"),
        ({}, {"id": "a", "text": ""}, "every text is empty"),
    ],
)
def test_unclear_keys_are_refused(about, hit, message):
    with pytest.raises(InputError, match=message):
        read_candidates([{"query": "why", "hits": [hit], **about}])


def test_lists_without_ids_are_numbered():
    (found,) = read_candidates([{"query": "why", "passages": ["x", "y"]}])
    assert found == CandidateList("1", "why", ["1", "2"], ["x", "y"], None)


@pytest.mark.parametrize(
    "text",
    [
        "<top>\n<head> Tipster\n<num> Number: 051\n<title> Topic: R&D\n costs\n<desc> Description:\nNo.\n</top>",
        "<TOP><NUM>51</NUM><TITLE>R&amp;D costs</TITLE></TOP>",
        '<?xml version="1.0"?><topics><topic number="51"><query>R&amp;D costs</query><question>No</question></topic>',
        "<topics>\n<topic>\n<number>51</number>\n<title><![CDATA[R&D costs]]></title></topic></topics>",
    ],
)
def test_topics(save, text):
    assert read_texts(save(text), {"51"}, of_query=True) == {"51": "R&D costs"}


def test_a_query_that_retrieves_itself_goes_as_in_beir():
    run, qrels = {"7": {"7": 9, "8": 3, "9": 2}}, {"7": {"9": 1}}
    corpus, queries = {"7": "A title\nThe  claim", "8": "x", "9": "y"}, {"7": "the claim"}
    (found,) = read_candidates(run, corpus, queries, depth=2)
    assert found == CandidateList("7", "the claim", ["8", "9"], ["x", "y"], [3, 2], retrieved_itself=True)
    assert read_candidates(run, corpus, queries, needs_text=False)[0].doc_ids == ["8", "9"]
    world = duelrank.load_world(run, qrels, corpus, queries)
    assert "the query itself from the candidates of 1 query" in world.left_out
    assert duelrank.simulate("first-stage", world=world, trials=1).ndcg[0] == pytest.approx(1 / math.log2(3))
    assert read_candidates(run, {**corpus, "7": "the claim of another"}, queries)[0].doc_ids == ["7", "8", "9"]


@pytest.mark.parametrize(
    ("names", "relevant", "stays"),
    [(["7"], "x", True), (["arg7"], "x", False), (["arg7"], "arg7", True), (list("12345"), "x", False)],
    ids=["numbers that collide", "a name", "the right answer", "numbers too often"],
)
def test_without_texts_ids_tell_whether_a_query_retrieved_itself(names, relevant, stays):
    world = duelrank.load_world({name: {name: 2, "x": 1} for name in names}, {name: [relevant] for name in names})
    assert world.candidates(9) == [[name, "x"] if stays else ["x"] for name in names]


def test_qrels_that_share_queries_but_no_document_are_refused():
    for run in (NESTED, LISTS):
        with pytest.raises(InputError, match=r"share queries but no document.*'007'.*'D007'"):
            duelrank.load_world(run, {"9": {"D007": 1}})
    assert duelrank.load_world(NESTED, {"9": {"007": 0, "8": 1}}).query_ids == ["9"]


def test_a_world_keeps_the_lengths_of_its_texts(save):
    qrels = {"9": {"5": 1}, "10": {"5": 1}}
    for world in (duelrank.load_world(save(RECORDS), qrels), duelrank.load_world(NESTED, qrels, TEXTS, QUERIES)):
        assert dict(zip(world.doc_ids, world.passage_lengths, strict=True)) == {"007": 3, "5": 1}
        assert world.query_lengths.tolist() == [1, 1] and world.only(["9"]).passage_lengths.tolist() == [3, 1]
    shallow = duelrank.load_world(NESTED, {"9": {"5": 1}}, {"007": "x"}, {"9": "why"}, depth=1)
    assert shallow.passage_lengths.tolist() == [1, -1] and shallow.unjudged_queries == 1
    assert duelrank.load_world(NESTED, qrels).passage_lengths is None


@pytest.mark.parametrize(("name", "ndcg"), [("dl19.jsonl", 0.5058), ("dl19.splade.json.gz", 0.731)])
def test_real_candidates_serve_as_a_run(data, name, ndcg):
    world = duelrank.load_world(data / "trec-dl" / name, data / "trec-dl/dl19.qrels")
    assert duelrank.simulate("first-stage", world=world, trials=1).ndcg[0] == pytest.approx(ndcg, abs=5e-4)
    assert world.passage_lengths.min() > 0
