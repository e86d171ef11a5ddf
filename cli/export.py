"""`duelrank export`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.errors import InputError
from . import options as o


def export(
    store: Annotated[Path, Argument(metavar="STORE", help="The SQLite file that rerank or record kept.")],
    file: Annotated[
        Path, Argument(metavar="FILE", help="The file to write: .tsv or .csv, compressed or not, or .parquet.")
    ],
    judge: Annotated[int | None, Option(metavar="NUMBER", help="Which judge, if the store holds several.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a store's judgements as a table of ids and numbers."""
    from ..corpora.judgements import count_unanswered, write_judgements
    from ..corpora.opening import holds_files, suffix
    from ..corpora.text import JSON_SUFFIXES
    from ..oracles.llm.replay import load_prompts
    from ..oracles.llm.store import is_store

    if not is_store(store):
        raise InputError(f"{store} is not a store of judgements")
    if is_store(file):
        raise InputError(f"{file} is a store: name another file to write")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists: name another file, or pass --overwrite")
    if holds_files(file) or suffix(file) in (*JSON_SUFFIXES, ".xlsx"):
        raise InputError(f"cannot write judgements as {file}: name a .tsv, .csv or .parquet file")
    table = load_prompts(store, judge)
    write_judgements(table, file)
    unanswered = count_unanswered(table)
    print(f"{len(table) - unanswered:,} judgements of {table['query_id'].nunique():,} queries are in {file}")
    if unanswered:
        print(f"So are {unanswered:,} prompts that went unanswered, each with its reason and no reply")
