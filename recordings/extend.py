"""Deepen a dense recording. README.md in this folder shows how.

`record` asks the model what the recording lacks, one depth at a time, and packs after each. Its store keeps every
answer as it comes, so it can be stopped and run again. `pack` adds the answers of judgements files or stores.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from duelrank.api.judging import request_for
from duelrank.api.models import DEFAULT_MODEL, llm_judge
from duelrank.corpora import shipped
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.judgements import read_judgements
from duelrank.corpora.trec import read_run
from duelrank.oracles.llm.clock import Clock
from duelrank.oracles.llm.replay import load_judgements
from duelrank.oracles.llm.serving import Service
from duelrank.outputs.files import atomic_path
from duelrank.support.errors import DuelrankError, InputError
from duelrank.support.progress import progress

NAME, REVISION = "flan-t5-large-dl19", "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a"
PROMPT = ["query_id", "first", "second"]


def pack(tables: Sequence[pd.DataFrame]) -> None:
    """An answer that the recording has already is never replaced, and never kept twice."""
    sparse = read_judgements(shipped.FOLDER / f"{NAME}.tsv")
    pairs: Any = pd.concat([sparse, shipped.shipped_pairs(NAME), *tables], join="inner", ignore_index=True)
    pairs = pairs.drop_duplicates(PROMPT).loc[len(sparse) :].dropna()
    listed = pd.MultiIndex.from_frame(shipped.shipped_candidates(NAME).filter(["query_id", "doc_id"]))
    for side in ("first", "second"):
        pairs = pairs[pd.MultiIndex.from_frame(pairs[["query_id", side]]).isin(listed)]
    pairs = pairs.sort_values(PROMPT).astype({"margin": "float32"})  # the precision that the model gives
    with atomic_path(shipped.FOLDER / f"{NAME}.pairs.parquet") as scratch:
        pairs.to_parquet(scratch, index=False, compression="zstd", compression_level=19, use_dictionary=PROMPT)
    print(f"The recording holds {len(sparse) + len(pairs):,} pairs.")


def record(lists: Sequence[Any], judge: Any, depth: int, store: Path) -> None:
    own = read_run(shipped.shipped_candidates(NAME)).groupby("query_id")["doc_id"].agg(list).to_dict()
    lists = [each for each in lists if each.query_id in own]
    if {each.query_id: each.doc_ids[:depth] for each in lists} != {key: ids[:depth] for key, ids in own.items()}:
        raise InputError(f"these are not the lists of {NAME}, in its order")
    held = set(shipped.shipped_pairs(NAME).filter(PROMPT).itertuples(index=False, name=None))
    for last in range(1, depth):
        pairs = [pair for other in range(last) for pair in ((other, last), (last, other))]
        requests = [request_for(each, pair) for each in lists if last < len(each.doc_ids) for pair in pairs]
        if requests := [request for request in requests if request.names not in held]:
            with progress(total=len(requests), description=f"Depth {last + 1}", unit="calls") as bar:
                service = Service(lists, judge, store, bar, Clock())
                (answers,) = service.run([lambda ask, asked=requests: list(ask(asked))])
            rows = [(*request.names, answer.margin) for request, answer in zip(requests, answers, strict=True)]
            pack([pd.DataFrame(rows, columns=[*PROMPT, "margin"])])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("pack").add_argument("files", nargs="+", type=Path)
    recording = commands.add_parser("record")
    recording.add_argument("run", type=Path)
    recording.add_argument("--corpus")
    recording.add_argument("--queries-file")
    recording.add_argument("--depth", type=int, required=True)
    recording.add_argument("--model", default=DEFAULT_MODEL, help="A folder that holds the same model.")
    recording.add_argument("--store", type=Path, default=Path("judgements.sqlite"))
    given = parser.parse_args(arguments)
    try:
        if given.command == "pack":
            return pack([load_judgements(file) for file in given.files])
        lists = read_candidates(given.run, given.corpus, given.queries_file, depth=given.depth)
        judge = llm_judge(given.model, revision=REVISION, query_tokens=32, passage_tokens=128, precision="bf16")
        record(lists, judge, given.depth, given.store)
    except DuelrankError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
