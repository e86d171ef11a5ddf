"""What checkpoints and Dask cost beside plain threads, and a very long sweep's time and memory.

`python -m benchmarks.sweeps` prints the full-size figures, with 100 million trials.
"""

import logging
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duelrank
from duelrank.experiments.sweep.plan import plan_sweep
from duelrank.sim.engine.threads import thread_count

from .timing import timed

GRID = {"algorithms": ["heap", "quick", "mohajer"], "oracles": ["randomized", "bidirectional"]}
# Through a small process: a child's peak memory starts at its parent's.
_PEAK_OF_SWEEP = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "duelrank", "sweep", "long.toml"], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def overheads(seconds: float) -> list[dict[str, Any]]:
    """On a sweep sized to take that long. Each timed sweep includes its checkpoints, tables and figure."""
    threads = thread_count(None)
    trials = int(1e6 * seconds / plan_sweep(GRID | {"trials": 10**6}).seconds)
    grid, warm_up = GRID | {"trials": trials}, GRID | {"trials": 100}
    planned = plan_sweep(grid).seconds
    plain, expected = timed(lambda: duelrank.simulate(**grid, progress=False))
    size = f"{6 * trials:,} trials on {threads} threads"

    def row(case: str, scheduler: Any) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as out:
            duelrank.sweep(warm_up, Path(out, "warm"), scheduler, progress=False)
            spent, table = timed(lambda: duelrank.sweep(grid, out, scheduler, progress=False))
        if not table[expected.columns].equals(expected):
            raise AssertionError(f"{case} differs from simulate")
        note = f"overhead {spent / plain - 1:+.1%}; same table; --dry-run said {planned:.1f} s"
        return {"case": f"{case}, {size}", "seconds": spent, "peer": "simulate", "peer_seconds": plain, "note": note}

    rows = [row("sweep", None)]
    if find_spec("distributed"):
        from distributed import Client, LocalCluster

        options: Any = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
        with LocalCluster(n_workers=threads, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
            rows.append(row("sweep on Dask worker processes", client))
    return rows


def _command(trials: int) -> tuple[float, float]:
    """Seconds and peak megabytes of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "long.toml").write_text(f'algorithm = "mohajer"\noracle = "randomized"\ntrials = {trials}\n')
        seconds, peak = timed(lambda: subprocess.check_output([sys.executable, "-c", _PEAK_OF_SWEEP], cwd=folder))
    return seconds, int(peak.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)


def long_sweep(trials: int) -> dict[str, Any]:
    few = trials // 100
    duelrank.simulate("mohajer", "randomized", trials=1)
    (_, few_peak), (seconds, peak) = _command(few), _command(trials)
    plain, _ = timed(lambda: duelrank.simulate("mohajer", "randomized", trials=few, progress=False))
    return {
        "case": f"duelrank sweep, {trials:,} mohajer trials",
        "seconds": seconds,
        "peer": f"100 x simulate of {few:,}",
        "peer_seconds": 100 * plain,
        "note": f"peak {peak:.0f} MB, and {few_peak:.0f} MB for {few:,} trials",
    }


def run(quick: bool) -> list[dict[str, Any]]:
    return [long_sweep(10**6 if quick else 10**8), *overheads(4 if quick else 60)]


if __name__ == "__main__":
    print(*run("--quick" in sys.argv), sep="\n")
