"""Who is asking which prompt, so that threads and processes that share a store never pay for the same one.

A claim is a lock on one byte of a side file, so the system frees it when its holder is killed. Such locks belong to a
whole process, and all go when it closes any handle on the file: so its threads share one handle, and a set of claims.
"""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")


class _Claims:
    def __init__(self, path: Path) -> None:
        self.file = os.open(f"{path}-claims", os.O_RDWR | os.O_CREAT, 0o666)
        self.held: set[int] = set()
        self.users = 0


def _set_lock(file: int, byte: int, locked: bool) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)
        except (BlockingIOError, PermissionError):
            return False
    return True


_open: dict[tuple[int, Path], _Claims] = {}  # by process too: a forked child holds none of its parent's locks
_lock = threading.Lock()


@contextmanager
def claim(store: Path, items: Iterable[tuple[int, Item]], limit: int) -> Iterator[list[Item]]:
    """Up to `limit` of the items, each given with its byte, that nobody else holds."""
    taken: dict[int, Item] = {}
    key = os.getpid(), store
    with _lock:
        claims = _open[key] = _open.get(key) or _Claims(store)
        claims.users += 1
    try:
        with _lock:
            for byte, item in items:
                if len(taken) == limit:
                    break
                if byte not in claims.held and _set_lock(claims.file, byte, True):
                    claims.held.add(byte)
                    taken[byte] = item
        yield list(taken.values())
    finally:
        with _lock:
            for byte in taken:
                claims.held.remove(byte)
                _set_lock(claims.file, byte, False)
            claims.users -= 1
            if not claims.users:
                os.close(_open.pop(key).file)
