import json
import random
import tracemalloc
from functools import partial

import ir_measures
import pandas as pd
import pytest
from saving import save_in

from duelrank import InputError
from duelrank.corpora import delimited, skimming, texts
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.judgements import read_judgements, write_judgements
from duelrank.corpora.lists import CandidateList
from duelrank.corpora.texts import read_texts
from duelrank.corpora.trec import read_qrels, read_run, write_run

RUN = "9 Q0 007 1 2.5 x\n9 Q0 NA 2 1.5 x\n9 Q0 1e3 3 -1 x\n10 Q0 007 1 3 x\n"
RUN_ROWS = [["9", "007", 1, 2.5], ["9", "NA", 2, 1.5], ["9", "1e3", 3, -1.0], ["10", "007", 1, 3.0]]
QRELS = "9 0 007 2\n9 0 NA -1\n10 0 007 0\n"
JUDGEMENTS = "query_id first second margin\n9 007 NA 0.5\n9 NA 007 -2\n".replace(" ", "\t")
HABITS = {
    "clean": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "comment": lambda text: "# made on a Monday\n" + text,
    "padded": lambda text: "".join(f"  {'   '.join(line.split())} \n" for line in text.splitlines()),
    **{
        f"cells like {form!r}": lambda text, form=form: "".join(
            "".join(form.format(cell) for cell in line.split()) + "\n" for line in text.splitlines()
        )
        for form in ["{}\t", "{},", "{};", "{}, ", '"{}",', '"{}"\t']
    },
}


@pytest.fixture
def save(tmp_path):
    return partial(save_in, tmp_path)


@pytest.fixture(params=[1 << 20, 5], ids=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", request.param)
    monkeypatch.setattr(delimited, "HEADER_WITHIN_LINES", 4)


@pytest.mark.parametrize("habit", HABITS)
def test_files_as_people_save_them(save, habit, any_blocks):
    change = HABITS[habit]
    assert read_run(save(change(RUN), "a.run.gz")).values.tolist() == RUN_ROWS
    assert read_qrels(save(change(QRELS))).values.tolist() == [["9", "007", 2], ["9", "NA", -1], ["10", "007", 0]]
    assert read_judgements(save(change(JUDGEMENTS))).values.tolist() == [
        ["9", "007", "NA", 0.5],
        ["9", "NA", "007", -2],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "qid Q0 docid rank score tag\n" + RUN,
        "".join(reversed(RUN.splitlines(keepends=True))),
        RUN.replace(" Q0 ", "\tQ0 "),
        RUN.replace(" ", "\t").replace("x", "my run"),
        RUN.replace("\n10", "\n\ufeff10"),
        "My run\n\nScore;Doc ID;Query ID\n2,5;007;9\n1,5;NA;9\n;;\n-1;1e3;9\n3;007;10\n",
    ],
)
def test_other_shapes_of_a_run(save, text):
    assert read_run(save(text)).values.tolist() == RUN_ROWS


def test_ids_may_hold_commas(save):
    assert list(read_run(save("1 Q0 <Paris,_Texas,_US> 1 2 x\n"))["doc_id"]) == ["<Paris,_Texas,_US>"]


def test_ms_marco_ranks_are_not_scores(save):
    run = read_run(save("1\ta\t1\n1\tb\t2\n"))
    assert list(run["doc_id"]) == ["a", "b"]
    assert not run.attrs["has_scores"]


def test_ties_are_ordered_as_trec_eval_orders_them(save):
    rng = random.Random(0)
    scores = [0.0, -0.0, -1.0, -2.5, 1.0, 1.00000001, 1.0000002, 7.0]
    lines = [f"{q} Q0 {doc} 0 {rng.choice(scores)} x\n" for q in range(3) for doc in ["a", "B", "é", *range(7, 30)]]
    rng.shuffle(lines)
    path = save("".join(lines))
    ours = read_run(path)
    # With one relevant document, the reciprocal rank gives away where the referee put it.
    for query_id, doc_id, rank, _ in ours.values:
        listed = (row for row in ir_measures.read_trec_run(str(path)) if row.query_id == query_id)
        found = ir_measures.pytrec_eval.calc_aggregate([ir_measures.RR], {query_id: {doc_id: 1}}, listed)
        assert found[ir_measures.RR] == pytest.approx(1 / rank)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_run, RUN + "\n9 Q0 NA 4 0 x\n", r"line 6: document NA appears twice in query 9 \(also on line 2\)"),
        (read_run, RUN + "9 Q0 b 4 nan x\n", "line 5: score 'nan' is not a finite number"),
        (read_run, RUN + "9 Q0 b 4 1,5 x\n", "line 5: .*decimal point"),
        (read_run, RUN + "9 Q0 b c 4 1 x\n", "line 5: expected 6 columns, found 7"),
        (read_run, RUN + "9 Q0 b 4\n", "line 5: expected 6 columns, found 4"),
        (read_run, "1 a 3\n1 b 2\n", "line 1: .*a rank or a score"),
        (read_run, "1 a 0.5\n", "line 1: .*a rank or a score"),
        (read_run, "9 Q0 a 1 2 x\nqid Q0 docid rank score tag\n" + RUN, "line 1: a row stands above the header"),
        (read_run, "qid,rank,score\n9,1,2\n", "line 1: expected a TREC run"),
        (read_run, QRELS, "line 1: expected a TREC run"),
        (read_run, "\n", "is empty"),
        (read_run, RUN.encode("utf-16"), "not UTF-8"),
        (read_qrels, RUN, "line 1: expected TREC qrels"),
        (read_qrels, QRELS + "9 0 007 1\n", r"line 4: document 007 has two grades in query 9 \(also on line 1\)"),
        (read_qrels, QRELS + "9 0 b 0.5\n", "line 4: relevance 0.5 is not a whole number"),
        (read_judgements, JUDGEMENTS + "9\ta\tb\tNaN\n", "line 4: margin 'NaN'"),
        (read_judgements, JUDGEMENTS + "9\ta\tb\t\n", "line 4: margin is missing"),
        (read_judgements, JUDGEMENTS + "9\ta\ta\t1\n", "line 4: document a is compared with itself"),
        (read_judgements, JUDGEMENTS + '9\ta\tb\t"1\n9\ta\tb\t1\n', "line 4: unbalanced quotes"),
        (read_judgements, JUDGEMENTS + "Total\t1\t2\t3\n", "line 4: .*totals"),
        (read_judgements, "query_id,first,second,margin\n9,a,b,1,5\n", "line 2: expected 4 columns, found 5"),
        (read_judgements, "query_id,first,second,winner\n9,a,b,c\n", "line 2: winner 'c' is not"),
        (read_judgements, "qid,first,second,margin,time\n9,a,b,1,01/02/2026\n", "line 2: cannot read the time"),
        (read_judgements, "query_id,first,second,margin\n", "no rows"),
    ],
)
def test_bad_files_name_the_cause_and_line(save, read, text, message, any_blocks):
    with pytest.raises(InputError, match=message):
        read(save(text))


def test_missing_and_cut_off_files(save, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_run(tmp_path / "none.run")
    path = save(RUN, "cut.gz")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged, cut off"):
        read_run(path)


def test_a_repeated_qrels_line_counts_once(save):
    assert read_qrels(save(QRELS + QRELS)).equals(read_qrels(save(QRELS)))


def test_written_runs_keep_their_order(tmp_path):
    write_run({"q": ["a", "c", "b"]}, tmp_path / "run")
    assert [(row.doc_id, row.score) for row in ir_measures.read_trec_run(str(tmp_path / "run"))] == [
        ("a", 3),
        ("c", 2),
        ("b", 1),
    ]
    write_run(read_run(tmp_path / "run"), tmp_path / "run.gz")
    with pytest.raises(InputError, match="has a space"):
        write_run({"q": ["a b"]}, tmp_path / "run.gz")
    assert list(read_run(tmp_path / "run.gz")["doc_id"]) == ["a", "c", "b"]


def test_verdicts_times_and_long_notes(save, any_blocks):
    row = '9,a,b,{},1970-01-01T01:00:{}+01:00,"one,\ntwo"\n'
    text = "qid,first,second,winner,time,why\n" + row.format("First", 10) + row.format("tie", 20) * 2
    frame = read_judgements(save(text))
    assert frame[["margin", "time"]].values.tolist() == [[1, 10], [0, 20], [0, 20]]
    assert not frame.attrs["has_margins"]


@pytest.mark.parametrize("name", ["j.tsv", "j.csv.gz"])
@pytest.mark.parametrize("has_margins", [True, False])
def test_judgements_round_trip(tmp_path, name, has_margins):
    margins = [0.1 + 0.2, -1e-30] if has_margins else [0.0, -1.0]
    frame = pd.DataFrame({"query_id": "=1+1", "first": ["-5", 'a "b",c'], "second": ["'@x", "'y"], "margin": margins})
    frame.attrs["has_margins"] = has_margins
    write_judgements(frame, tmp_path / name)
    again = read_judgements(tmp_path / name)
    assert again.equals(frame)
    assert again.attrs == frame.attrs


EXPECTED = [CandidateList("9", "why", ["007", "5"], ["Title one", "two"], [2.0, 1.0])]
RANK_GPT = {
    "query": "why",
    "hits": [
        {"qid": 9, "docid": 5, "rank": 2, "score": 1, "content": "two"},
        {"qid": 9, "docid": "007", "rank": 1, "score": 2, "content": "Title one"},
    ],
}
RANK_LLM = {
    "query": {"qid": "9", "text": "why"},
    "candidates": [
        {"docid": "007", "score": 2, "doc": {"title": "Title", "segment": "one"}},
        {"docid": "5", "score": 1, "doc": {"contents": "two"}},
    ],
}
SMALL_RUN = "9 Q0 007 1 2 x\n9 Q0 5 2 1 x\n"


@pytest.mark.parametrize("record", [RANK_GPT, RANK_LLM])
def test_candidate_json(save, record):
    for text in (json.dumps(record) + "\r\n\r\n", "\ufeff" + json.dumps([record]), json.dumps(record, indent=1)):
        assert read_candidates(save(text, "c.json.gz")) == EXPECTED


@pytest.mark.parametrize(
    ("hits", "message"),
    [
        ([{"docid": "a", "qid": 8}], "line 2: no text for document a"),
        ([{"docid": "a", "content": "x"}], "line 2: this query has no id"),
        ([{"docid": "a", "content": "x"}] * 2, "line 2: document a appears twice"),
        ([{"docid": "a", "content": "x", "score": float("nan")}], "score nan is not a finite number"),
        ([{"docid": "a", "content": "x", "qid": 9}], "line 2: query 9 appears twice"),
        (None, "line 2: expected an object"),
    ],
)
def test_bad_candidates(save, hits, message):
    with pytest.raises(InputError, match=message):
        read_candidates(save(json.dumps(RANK_GPT) + "\n" + json.dumps({"query": "how", "hits": hits})))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.tsv", '1\t"unclosed\n007\tTitle one\n5\ttwo\n'),
        ("c.tsv.gz", '\ufeffID\tText\tTitle\r\n007\tone\tTitle\r\n\r\n"5"\t"two"\r\n'),
        ("c.tsv", "007;Title one\n5;two\n"),
        ("c.txt", "007 Title one\n5 two"),
        ("c.csv", 'Passages\ntitle;docno;text\nTitle;007;one\n;1;"a;\nb"\n;5;two\n'),
        ("c.JSONL", '{"_id": "007", "title": "Title", "text": "one"}\n{"id": 5, "contents": "two"}\n'),
    ],
)
def test_a_run_with_a_collection(save, name, text):
    assert read_candidates(save(SMALL_RUN), save(text, name), save("9\twhy\n", "q.tsv")) == EXPECTED


def test_texts_that_span_lines_are_never_cut_silently(save):
    assert read_texts(save('1\t"a ""b""\n\nc"\n2\td\n'), {"1"}) == {"1": 'a "b"\n\nc'}
    with pytest.raises(InputError, match="line 2: no tab"):
        read_texts(save("1\ta\nb c\n"), {"1"})


def test_only_candidates_within_depth_need_a_text(save):
    run, queries = save(SMALL_RUN + "10 Q0 8 1 1 x\n"), save('{"_id": "9", "text": "why"}', "beir/queries.jsonl")
    save('{"_id": "007", "text": "one"}', "beir/corpus.jsonl.gz")
    (found,) = read_candidates(run, queries.parent, depth=1, queries=1)
    assert (found.doc_ids, found.passages) == (["007", "5"], ["one"])
    with pytest.raises(InputError, match="no text for document 5, a candidate of query 9"):
        read_candidates(run, queries.parent, queries=["9"])
    with pytest.raises(InputError, match="no text for query 10"):
        read_candidates(run, queries.parent)
    with pytest.raises(InputError, match="give --corpus"):
        read_candidates(run)
    assert [found.passages for found in read_candidates(run, needs_text=False)] == [["", ""], [""]]


@pytest.mark.parametrize("block", [1, 40, 1 << 19])
def test_skimming_a_corpus_changes_nothing(save, monkeypatch, block):
    def outcome():
        try:
            return read_texts(path, {"7", "é", 'a"b'})
        except InputError as error:
            return str(error)

    monkeypatch.setattr(skimming, "BLOCK_CHARACTERS", block)
    monkeypatch.setattr(skimming, "_CHARACTERS_FOR_AN_ID", 0)
    rng, read = random.Random(block), 0
    cells = ["7", " 7\u00a0", '"é"', '"a""b"', 'a"b', "", '"open', 'shut"', "7 words", "\0", *"12345689"]
    for _ in range(150):
        lines = ["\t".join(rng.choices(cells, k=rng.choice([1, 2, 2, 2, 2, 2]))) for _ in range(8)]
        path = save("\n".join([rng.choice(["1\tx", "text\tid"]), *["0\t0"] * 20, *lines]))
        monkeypatch.setattr(texts, "_HEADER_WITHIN_LINES", 1000)
        line_by_line = outcome()
        monkeypatch.setattr(texts, "_HEADER_WITHIN_LINES", 20)
        assert outcome() == line_by_line
        read += isinstance(line_by_line, dict) and bool(line_by_line)
    assert read > 50


def test_a_corpus_is_not_held_in_memory(save):
    path = save("".join(f"{number}\t{'word ' * 200}\n" for number in range(50_000)))
    tracemalloc.start()
    found = read_texts(path, {"4999"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(found) == ["4999"]
    assert peak < path.stat().st_size / 10


def test_an_ir_datasets_id(save, tmp_path, monkeypatch):
    monkeypatch.setenv("IR_DATASETS_HOME", str(tmp_path))
    ir_datasets = pytest.importorskip("ir_datasets")
    formats, local = ir_datasets.formats, ir_datasets.util.LocalDownload
    dataset = ir_datasets.Dataset(
        formats.TsvDocs(local(save("007\tTitle one\n5\ttwo\n", "docs.tsv"))),
        formats.TsvQueries(local(save("9\twhy\n", "queries.tsv"))),
        formats.TrecQrels(local(save("9 0 5 1\n", "qrels")), {}),
        formats.TrecScoredDocs(local(save("9 Q0 5 2 1 x\n9 Q0 007 1 2 x\n", "run"))),
    )
    ir_datasets.registry.register("duelrank-test/small", dataset)
    assert read_candidates("duelrank-test/small") == EXPECTED
    assert read_candidates(save(SMALL_RUN), corpus="irds:duelrank-test/small") == EXPECTED
    assert read_qrels("duelrank-test/small").values.tolist() == [["9", "5", 1]]
    with pytest.raises(InputError, match="no data set 'duelrank-test/other'"):
        read_qrels("irds:duelrank-test/other")


def test_real_files_give_the_published_first_stage(data, tmp_path):
    lists = read_candidates(data / "trec-dl/dl19.jsonl")
    write_run({found.query_id: found.doc_ids for found in lists}, tmp_path / "run")
    measure, run = ir_measures.nDCG @ 10, ir_measures.read_trec_run(str(tmp_path / "run"))
    score = ir_measures.calc_aggregate([measure], read_qrels(data / "trec-dl/dl19.qrels"), run)[measure]
    assert score == pytest.approx(0.5058, abs=5e-5)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("comment", ["", "# run of 2024\n", "#made on a Monday\n", "#seed 7\n"])
def test_a_first_query_whose_id_starts_with_a_hash_is_kept(tmp_path, separator, comment):
    (tmp_path / "qrels").write_text(comment + "#1 0 a 1\n2 0 b 1\n".replace(" ", separator))
    assert set(read_qrels(tmp_path / "qrels").query_id) == {"#1", "2"}


def test_a_run_is_read_back_if_every_id_starts_with_a_hash(tmp_path):
    write_run(read_run({"#bread": {"a": 2, "b": 1}}), tmp_path / "run")
    assert read_run(tmp_path / "run").doc_id.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "doc_id, beside, message",
    [("a\ud83d", {}, "not valid text"), ("a", {"instruction": "Only rye bread is relevant."}, "'instruction'")],
)
def test_what_a_list_would_lose_is_refused(tmp_path, doc_id, beside, message):
    record = {"qid": "1", "query": "bread", "hits": [{"docid": doc_id, "content": "rye"}], **beside}
    (tmp_path / "lists.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=message):
        read_candidates(tmp_path / "lists.json")
