"""It starts with nowhere to write, and with damaged caches. A file where a folder should be stops root too."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import duelrank

KERNEL = """
from duelrank.native.kernels import kernel, run
from duelrank.native.structs import Struct, struct

@struct
class Box(Struct):
    x: int

@kernel
def fill(box: Box) -> None:
    box.x = 0x1122334455667788

run(fill, box := Box())
"""
VALUE = 0x1122334455667788


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load the kernel afresh, run it, and tell whether it came from the cache."""
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "one_kernel.py").write_text(KERNEL)

    def start():
        sys.modules.pop("one_kernel", None)
        module = __import__("one_kernel")
        assert module.box.x == VALUE
        return bool(module.fill.stats.cache_hits)

    return start


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content.replace(VALUE.to_bytes(8, "little"), bytes(8)) + b"\0",
    ],
    ids=["empty", "cut", "zeroed", "machine code"],
)
def test_a_damaged_kernel_is_compiled_again_and_cached(start, tmp_path, damage):
    assert not start()
    for path in tmp_path.glob("__pycache__/*.nb?"):
        path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [False, True]


def test_a_kernel_that_can_be_neither_loaded_nor_saved_runs(start, tmp_path):
    start()
    for path in list(tmp_path.glob("__pycache__/*.nb?")):
        path.unlink()
        path.mkdir()
    assert not start()


def test_an_install_that_cannot_be_written_and_no_home(tmp_path):
    skipped = shutil.ignore_patterns(".*", "__pycache__", "build", "docs", "recordings", "results", "tests")
    package = shutil.copytree(Path(duelrank.__file__).parent, tmp_path / "duelrank", ignore=skipped)
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "NUMBA_", "MPL"))}
    environment |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    words = "-m duelrank simulate --algorithms first-stage --oracles one-way --trials 5 --out out"
    command = [sys.executable, *words.split()]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "set NUMBA_CACHE_DIR" in done.stderr and (tmp_path / "out" / "curves.png").exists()
