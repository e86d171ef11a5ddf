"""Numba's cache on disk, made optional: where it cannot be read or written, the kernel is compiled."""

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_CHECKSUM_BYTES = 32


class _CheckedFiles(IndexDataCacheFile):
    """A file for each signature, led by a checksum, since damaged machine code might run.

    There is no index, which processes that compile at the same time could leave pointing at each other's files.
    """

    def save(self, key: Any, data: Any) -> None:
        body = self._dump((key, data))
        with self._open_for_write(self._path(key)) as file:
            file.write(self._checksum(key, body) + body)

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        checksum, body = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._checksum(key, body):
            return None
        saved_key, data = pickle.loads(body)
        return data if saved_key == key else None

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr((self._version, key)).encode()).hexdigest()[:16]
        return Path(self._index_path).with_suffix(f".{digest}.nbc")

    def _checksum(self, key: Any, body: bytes) -> bytes:
        return hashlib.sha256(repr((self._path(key).name, self._source_stamp)).encode() + body).digest()


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def _guard_against_spurious_io_errors(self) -> Any:
        return contextlib.suppress(OSError)


def cache_for(function: Callable[..., Any]) -> Any:
    """In NUMBA_CACHE_DIR, beside the source or in the user's cache folder: the first that can be written, if any."""
    try:
        return _Cache(function)
    except RuntimeError:
        return NullCache()
