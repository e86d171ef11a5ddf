"""Matrices and scores as callers hold them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import duelrank
from duelrank import InputError, JudgeError
from duelrank.oracles.judges.matrices import checked_scores
from duelrank.oracles.judges.recorded import Recorded

STRENGTH = np.array([0.3, 2.0, -1.0, 1.1, 0.0, 3.0])
MARGINS = np.subtract.outer(STRENGTH, STRENGTH)
BEST_FIRST = [5, 1, 3, 0, 4, 2]
NAMES = list("uvwxyz")
SHUFFLE = [3, 0, 5, 1, 2, 4]


def order(judge, **more):
    return duelrank.rank(judge, algorithm="tournament", oracle="randomized", **more).order


def test_a_masked_answer_is_named():
    masked = np.ma.array(MARGINS, mask=np.eye(6, dtype=bool))
    assert order(masked) == BEST_FIRST
    masked[1, 4] = np.ma.masked
    for judge, place in ((masked, "1, 4"), (masked > 0, "1, 4"), ([np.ma.array(MARGINS), masked], "1, 1, 4")):
        with pytest.raises(JudgeError, match=rf"\[{place}\] is masked"):
            Recorded(judge)


@pytest.mark.parametrize("values", [MARGINS, MARGINS > 0, expit(MARGINS)], ids=["margins", "bools", "chances"])
def test_a_frame_is_read_by_its_labels(values):
    named, numbered = pd.DataFrame(values, NAMES, NAMES), pd.DataFrame(values)
    assert order(named.iloc[:, SHUFFLE]) == order(numbered.iloc[SHUFFLE, ::-1]) == BEST_FIRST
    assert order(named.reset_index(drop=True)) == order(numbered.rename(columns=str).iloc[SHUFFLE]) == BEST_FIRST
    pivoted = named.stack().drop([(name, name) for name in NAMES]).unstack()
    assert order(pivoted) == BEST_FIRST
    assert Recorded(pivoted).has_margins == (values.dtype != bool)
    with pytest.raises(JudgeError, match="v first, y second"):
        order(named.stack().drop([("v", "y")]).unstack())
    with pytest.raises(InputError, match="no column for u"):
        order(named.rename(columns={"u": "t"}))
    with pytest.raises(InputError, match="label v appears twice"):
        order(named.rename(index={"u": "v"}, columns={"u": "v"}))


def test_simulate_matches_labels_with_the_worlds_documents():
    world = duelrank.load_world({"q": NAMES}, {"q": {"z": 3, "v": 2, "x": 1}})
    frame = pd.DataFrame(MARGINS, NAMES, NAMES).iloc[SHUFFLE, ::-1]
    for judge in (frame, [frame > 0]):
        assert duelrank.simulate("tournament", "one-way", judge, world, n=6, budgets=None, trials=1).ndcg[0] == 1
    with pytest.raises(InputError, match="no row for candidate z"):
        duelrank.simulate("tournament", "one-way", frame.drop(index="z", columns="z"), world, n=6, trials=1)


def test_zeros_and_ones_are_verdicts_and_chances_are_log_odds():
    for verdicts in ((MARGINS > 0).astype(int), (np.sign(MARGINS) + 1) / 2):
        assert order(verdicts) == BEST_FIRST and not Recorded(verdicts).has_margins
    assert Recorded([[0, 0.5], [1, 0]]).margins.tolist() == [[0, 0], [1, 0]]
    chances = expit(MARGINS)
    np.fill_diagonal(chances, -1)
    assert Recorded(chances).margins == pytest.approx(MARGINS)
    rounded = Recorded(expit(9 * MARGINS).round(2))
    assert np.isfinite(rounded.margins).all() and (np.sign(rounded.margins) == np.sign(MARGINS)).all()
    assert (Recorded(chances, as_margins=True).margins == chances).all()


@pytest.mark.parametrize("constant", [0, 0.5, 0.84, 1, -2])
def test_a_constant_matrix_stays_as_it_is(constant):
    matrix = np.full((6, 6), constant)
    assert (Recorded(matrix).margins == constant).all()
    assert duelrank.rank(matrix, algorithm="tournament", oracle="bidirectional").order == list(range(6))


def test_scores_keep_their_labels_and_their_mask():
    named, numbered = pd.Series(STRENGTH, NAMES), pd.Series(STRENGTH)
    for scores, labels in [
        *((named.iloc[SHUFFLE], NAMES), (named.iloc[SHUFFLE].to_dict(), NAMES), (numbered, NAMES)),
        *((numbered.iloc[SHUFFLE], None), (named, None), (np.ma.array(STRENGTH), None)),
    ]:
        assert checked_scores(scores, 6, labels).tolist() == STRENGTH.tolist()
    with pytest.raises(InputError, match="candidate 2 is masked"):
        order(MARGINS, scores=np.ma.masked_less(STRENGTH, 0))
    with pytest.raises(InputError, match="scores has no candidate u"):
        order(pd.DataFrame(MARGINS, NAMES, NAMES), scores=named.rename({"u": "t"}))
