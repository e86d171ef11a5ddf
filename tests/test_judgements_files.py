"""Judgements and tables of battles, as files and as DataFrames."""

import numpy as np
import pandas as pd
import pytest

from duelrank import InputError
from duelrank.corpora.judgements import read_judgements, read_prompts, write_judgements
from duelrank.oracles.llm.replay import load_judgements

BATTLES = [["Wren", "Kite 2", -1], ["Lark", "Wren", 1], ["Kite 2", "Lark", 0]]


@pytest.mark.parametrize(
    "header, winners, more",
    [
        ("model_a model_b winner", ["model_b", "model_a", "tie (bothbad)"], {"question_id": [1, 2, 3]}),
        ("left right winner", ["right", "left", "draw"], {"weight": 1.0}),
        ("Left Right Winner", ["Kite 2", "Lark", "Tie"], {}),
        ("model_a model_b winner", ["B", "A", "tie"], {"qid": "all"}),
        ("first second winner", ["second", "first", "tie"], {"query_id": "all"}),
        ("left right margin", [-1, 1, 0], {}),
    ],
)
def test_battles(tmp_path, header, winners, more):
    rows = [[*battle[:2], winner] for battle, winner in zip(BATTLES, winners, strict=True)]
    frame = pd.DataFrame(rows, columns=header.split()).assign(**more)
    frame.to_csv(tmp_path / "b.csv.bz2", index=False)
    frame.to_parquet(tmp_path / "b.parquet")
    frame.to_json(tmp_path / "b.json", orient="records")
    for source in (frame, frame.astype("category"), *tmp_path.iterdir()):
        table = load_judgements(source)
        assert table.values.tolist() == [["all", *battle] for battle in BATTLES]
        assert table.attrs["has_margins"] == header.endswith("margin")


def test_a_column_of_bools_is_verdicts_and_ids_that_look_like_sides_are_ids():
    frame = pd.DataFrame({"left": ["b", "c"], "right": ["a", "b"]})
    assert read_judgements(frame.assign(margin=[True, False]))["margin"].tolist() == [1, -1]
    assert read_judgements(frame.assign(winner=["b", "c"]))["margin"].tolist() == [1, 1]


@pytest.mark.parametrize(
    "text, message",
    [
        ("left,right,winner\nb,a,b\n", "line 2: winners are named both by side and by id"),
        ("left,right,winner\nx,y,left\nx,y,y\n", "line 3: winners are named both"),
        ("left,right,winner\nx,y,z\n", "line 2: winner 'z' is not one of"),
        ("left,right,winner\nx,y,\n", "line 2: winner is missing"),
        ("left,right,winner\nx,,left\n", "line 2: second is missing"),
        ("left,right,winner,weight\nx,y,left,1\nx,y,left,3\n", "line 3: the weights differ"),
        ("task,first,second,winner\n1,x,y,first\n", "expected a header naming query_id"),
        ("query_id,first,second,margin\n,x,y,1\n", "line 2: query_id is missing"),
        ('query_id;shown;scores\nq;["a", "b", "c"];[1, 2]\n', "line 2: expected scores as a JSON list of 3"),
        ("query_id;shown;scores\nq;a b c;[1, 2, 3]\n", "line 2: shown 'a b c' is not a JSON list"),
        ("query_id;shown;winner\nq;[1, 2, 3];4\n", "line 2: expected a winner that is a place from 1 to 3"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    (tmp_path / "j.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_prompts(tmp_path / "j.csv")


@pytest.mark.parametrize("name", ["j.tsv", "j.csv.bz2", "j.tsv.xz", "j.CSV.GZ", "j.tsv.zst", "j.tsv.lz4", "j.parquet"])
def test_every_container_gives_back_the_same_margins_infinite_or_not(tmp_path, name):
    frame = pd.DataFrame({"query_id": "'=q", "first": "007", "second": "-", "margin": [np.inf, -np.inf, 0.1 + 0.2]})
    write_judgements(frame, tmp_path / name)
    assert read_judgements(tmp_path / name).equals(frame) and read_judgements(frame).equals(frame)
    with pytest.raises(InputError, match="not a number"):
        write_judgements(frame.assign(margin=np.nan), tmp_path / name)
