"""Seeds keep their results. The paper's six rankers have given these since 0.2.0, which matches the paper's code."""

import golden
import pandas as pd
import pytest

from duelrank.algorithms.registry import ALGORITHMS


@pytest.mark.parametrize("run", [golden.simulated, golden.ranked])
@pytest.mark.parametrize(("algorithm", "as_published"), golden.CASES)
def test_a_seed_gives_what_it_gave(run, algorithm, as_published):
    kept = pd.read_csv(golden.FOLDER / f"{run.__name__}.csv")
    kept = kept[(kept["algorithm"] == algorithm) & (kept["as_published"] == as_published)].reset_index(drop=True)
    pd.testing.assert_frame_equal(run(algorithm, as_published), kept, check_dtype=False, rtol=1e-9)


def test_every_algorithm_has_golden_results():
    assert set(ALGORITHMS) <= {algorithm for algorithm, _ in golden.CASES}
