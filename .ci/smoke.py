"""One real job for each dependency. Nothing here skips."""

from pathlib import Path

import distributed
import ir_datasets
import pandas as pd
import pyterrier as pt
import pytest

import duelrank
from duelrank.cli.main import run
from duelrank.terrier import Reranker
from duelrank.tests.mock_server import MockServer
from duelrank.tests.samples import synthetic_sample

SMALL = {"algorithms": "heap", "oracles": "randomized", "n": 20, "budgets": [10, 40], "trials": 300}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "IR_DATASETS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


def test_a_sweep_on_dask_with_its_tables_and_figures():
    with distributed.Client(n_workers=1, dashboard_address="127.0.0.1:0", host="127.0.0.1") as client:
        duelrank.sweep(SMALL, "out", scheduler=client, per_trial=True, trace=0)
    assert pd.read_parquet("out/results.parquet")["ndcg"].equals(duelrank.simulate(**SMALL)["ndcg"])
    assert run(["figures", "out", "--out", "redrawn"]) == 0 and Path("redrawn/curves.png").exists()


def test_the_shipped_recording_opens():
    assert duelrank.load_judge("flan-t5-large-dl19").frozen


def test_a_usage_error_is_one_line(capsys):
    assert run(["simulate", "--k", "many"]) == 2 and len(capsys.readouterr().err.splitlines()) == 1


def test_calibrate():
    judgements, *_ = synthetic_sample({"signal": 1.0, "bias": 0.5, "order_noise": 0.3}, queries=10)
    judgements.to_csv("judgements.tsv", sep="\t", index=False)
    assert run(["calibrate", "judgements.tsv", "--out", "out"]) == 0 and Path("out/calibration.png").exists()


def test_a_local_model():
    judge = duelrank.llm_judge("google/flan-t5-small", device="cpu", precision="fp32")
    good, bad = "The sky is blue because air scatters blue light.", "Cats sleep a lot."
    forward, backward = judge.margins("why is the sky blue", [(good, bad), (bad, good)])
    assert forward > backward


def test_an_ir_datasets_id_reranked_by_a_server():
    def file(name, text):
        Path(name).write_text(text)
        return ir_datasets.util.LocalDownload(Path(name).resolve())

    dataset = ir_datasets.Dataset(
        ir_datasets.formats.TsvDocs(file("docs.tsv", "a\tworth 1\nb\tworth 90\n")),
        ir_datasets.formats.TsvQueries(file("queries.tsv", "q\twhy\n")),
        ir_datasets.formats.TrecQrels(file("qrels", "q 0 b 1\n"), {}),
        ir_datasets.formats.TrecScoredDocs(file("run", "q Q0 a 1 2 x\nq Q0 b 2 1 x\n")),
    )
    ir_datasets.registry.register("smoke/small", dataset)
    with MockServer() as server:
        words = "rerank smoke/small --qrels smoke/small --algorithm heap --store store.sqlite --out out --base-url"
        assert run([*words.split(), server.url]) == 0
    assert Path("out/reranked.run").read_text().split()[2] == "b"


def test_a_pyterrier_pipeline():
    topics = pd.DataFrame({"qid": ["1"], "query": ["long words"]})
    results = pd.DataFrame({"qid": "1", "docno": ["a", "b"], "score": [2.0, 1.0], "text": ["x", "xx"]})
    reranker = Reranker(lambda query, first, second: len(first) - len(second), algorithm="heap")
    first_stage = pt.Transformer.from_df(results)
    qrels = pd.DataFrame({"qid": ["1"], "docno": "b", "label": 1})
    scores = pt.Experiment([first_stage, first_stage >> reranker], topics, qrels, ["recip_rank"])
    assert scores["recip_rank"].tolist() == [0.5, 1.0]
