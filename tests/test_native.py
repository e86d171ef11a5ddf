"""What the kernels stand on, and the mode in which they check their bounds."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import duelrank
from duelrank.algorithms.duel import Duel
from duelrank.algorithms.registry import ALGORITHMS, Algorithm
from duelrank.native.buffers import CHECKED, Floats, Ints
from duelrank.native.kernels import kernel, run
from duelrank.native.lists import sort_top
from duelrank.native.structs import Struct, struct

TESTS = Path(__file__).parent


@struct
class Case(Struct):
    items: Ints
    values: Floats
    start: int
    stop: int
    index: int


@kernel
def fill_slice(case: Case) -> None:
    case.items[case.start : case.stop] = 1


@kernel
def write_in_slice(case: Case) -> None:
    case.items[case.start : case.stop][case.index] = 1


@kernel
def sort(case: Case) -> None:
    sort_top(case.items, case.values, case.stop)


@kernel
def broken(duel: Duel) -> None:
    raise ValueError


@pytest.mark.parametrize(("start", "stop"), [(0, 6), (2, 4), (3, 3), (4, 99)])
def test_a_slice_honours_its_stop(start, stop):
    case, expected = Case(items=np.zeros(6), start=start, stop=stop), np.zeros(6)
    expected[start:stop] = 1
    assert run(fill_slice, case)
    assert case.held["items"].tolist() == expected.tolist()


@pytest.mark.parametrize("top", [0, 1, 7, 40, 50])
def test_the_top_comes_in_order_with_equals_as_they_came(top):
    values = np.random.default_rng(top).integers(9, size=40)
    case = Case(items=np.arange(40), values=values, stop=top)
    assert run(sort, case)
    assert case.held["items"][:top].tolist() == np.argsort(-values, kind="stable")[:top].tolist()
    assert sorted(case.held["items"]) == list(range(40))


def test_a_kernel_that_fails_for_no_known_reason_is_reported_as_a_bug(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "broken", Algorithm(broken))
    with pytest.raises(RuntimeError, match="a kernel failed while running broken"):
        duelrank.rank(np.zeros((3, 3)), algorithm="broken")
    with pytest.raises(RuntimeError, match="a kernel failed while running broken"):
        duelrank.simulate("broken", trials=10)


@pytest.mark.skipif(not CHECKED, reason="the next test runs this one with DUELRANK_CHECKED=1")
@pytest.mark.parametrize(("start", "stop", "index"), [(1, 3, 2), (1, 3, -1), (-1, 3, 0), (7, 9, 0), (4, 99, 2)])
def test_checked_mode_stops_at_a_bound(start, stop, index):
    case = Case(items=np.zeros(6), start=start, stop=stop, index=index)
    assert not run(write_in_slice, case)
    assert not case.held["items"].any()


@pytest.mark.skipif(CHECKED, reason="this is that run")
def test_the_property_tests_stay_within_bounds():
    files = [TESTS / f"test_{name}.py" for name in ("native", "algorithms", "prompts", "stopping", "golden")]
    command = [sys.executable, "-P", "-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", "not jitted", *files]
    done = subprocess.run(command, env={**os.environ, "DUELRANK_CHECKED": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
