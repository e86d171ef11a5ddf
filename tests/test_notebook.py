"""The example notebook, run from top to bottom in a real kernel."""

from pathlib import Path

import nbformat
import pytest
from conftest import SHARED_DATA
from nbclient import NotebookClient

from duelrank.corpora.shipped import shipped_candidates
from duelrank.outputs import read_table

NOTEBOOK = Path(__file__).parents[1] / "examples" / "new_ranker.ipynb"
REAL_QRELS = SHARED_DATA / "trec-dl" / "dl19.qrels"


def stand_in_qrels(path):
    """Not NIST's labels, which the repository may not hold: the model's own yes or no for each passage."""
    candidates = shipped_candidates("flan-t5-large-dl19")
    labels = candidates[["query_id", "doc_id"]].assign(relevance=(candidates["pointwise"] > 0).astype(int))
    labels.to_csv(path, sep="\t", index=False)
    return path


def test_it_is_kept_without_outputs():
    cells = nbformat.read(NOTEBOOK, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_it_goes_from_a_new_ranker_to_a_figure_and_a_table(tmp_path, monkeypatch):
    qrels = REAL_QRELS if REAL_QRELS.exists() else stand_in_qrels(tmp_path / "stand-in.qrels")
    monkeypatch.setenv("DL19_QRELS", str(qrels))
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):  # so that a user's own "python3" kernel is not found
        monkeypatch.setenv(name, str(tmp_path))
    notebook = NotebookClient(nbformat.read(NOTEBOOK, 4), timeout=500).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
    assert sum("<table" in output.get("data", {}).get("text/html", "") for output in outputs) == 2
    assert r"\toprule" in printed and "& elo" in printed and "Warning" not in printed

    results = read_table(tmp_path / "results" / "elo" / "results.csv")
    ndcg = results.groupby("system", sort=False)["ndcg"].last()
    assert ndcg.index.tolist() == ["first-stage", "elo", "mohajer", "pac", "bayes"]
    assert ndcg["elo"] > ndcg["first-stage"] + 0.02
    if qrels == REAL_QRELS:
        assert ndcg["first-stage"] == pytest.approx(0.5058, abs=5e-5)  # trec_eval's
