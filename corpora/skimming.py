"""Passing over the lines of a large tab-separated file that cannot hold a wanted id, a block at a time."""

from collections.abc import Iterator, Set
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa

from .formats import pc

BLOCK_CHARACTERS = 1 << 19
_CHARACTERS_FOR_AN_ID = 100  # Arrow hashes the wanted ids for each block, so many ids need larger blocks
_PADDING = '"\ufeff' + "".join(filter(str.isspace, map(chr, range(0x3001))))
_MOST_PADDING = 100  # bytes around an id
_TAB, _NEWLINE = b"\t\n"


def skim(file: TextIO, wanted: Set[str], head: int) -> Iterator[tuple[int, str]]:
    """Numbered lines. Past the `head`, one is left out if it has a tab, as has the next, and no wanted id as a cell."""
    yield from enumerate(islice(file, head), 1)
    spellings = {spelled.strip(_PADDING) for name in wanted for spelled in (name, name.replace('"', '""'))}
    ids = pa.array([spelled.encode(errors="replace") for spelled in spellings], pa.large_string())
    number, longest = head + 1, (pc.max(pc.binary_length(ids)).as_py() or 0) + _MOST_PADDING
    while block := (file.read(max(BLOCK_CHARACTERS, _CHARACTERS_FOR_AN_ID * len(ids))) + file.readline()).encode():
        raw = np.frombuffer(block, np.uint8)
        marks = np.flatnonzero(raw[:-1] <= _NEWLINE)
        marks = marks[raw[marks] >= _TAB]
        bounds = np.concatenate([[0], marks + 1, [len(block)]])
        cells = pa.LargeStringArray.from_buffers(len(marks) + 1, pa.py_buffer(bounds), pa.py_buffer(block))
        found = np.diff(bounds) <= longest  # which spares hashing the texts
        found[found] = pc.is_in(pc.utf8_trim(cells.filter(found), _PADDING), ids).to_numpy(zero_copy_only=False)
        firsts = np.concatenate([[0], np.flatnonzero(raw[marks] == _NEWLINE) + 1, [len(cells)]])  # of each line's cells
        no_tab = np.diff(firsts) == 1
        kept = np.logical_or.reduceat(found, firsts[:-1]) | no_tab | np.append(no_tab[1:], True)
        starts = bounds[firsts]
        for line in np.flatnonzero(kept).tolist():
            yield number + line, block[starts[line] : starts[line + 1]].decode()
        number += len(kept)
