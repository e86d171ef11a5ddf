"""Writing users' files for tests."""

import bz2
import gzip
import json
import lzma
from functools import partial
from pathlib import Path

import pyarrow as pa

COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": partial(pa.compress, codec="zstd", asbytes=True),
    ".lz4": partial(pa.compress, codec="lz4", asbytes=True),
}


def save_in(folder, content, name="file.txt"):
    """Bytes, text, a dict as JSON or a list as JSON Lines, compressed as the name says."""
    if isinstance(content, dict | list):
        content = json.dumps(content, indent=1) if isinstance(content, dict) else "\n".join(map(json.dumps, content))
    raw = content if isinstance(content, bytes) else content.encode()
    (folder / name).parent.mkdir(exist_ok=True, parents=True)
    (folder / name).write_bytes(COMPRESSORS.get(Path(name).suffix, bytes)(raw))
    return folder / name
