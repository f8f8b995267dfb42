"""The test rows' curves as numbers, for `trainer.predict` and `keep=predictions`."""

import numpy as np

from survlab.arrays import Floats, chunks
from survlab.curves import Interpolator
from survlab.data.stack import Stack
from survlab.metrics.observed import GRID_POINTS
from survlab.models.base import Fitted

TIMES_BESIDE_GRID = 25  # before it, and after it
KEPT_TIMES = GRID_POINTS + 2 * TIMES_BESIDE_GRID


def kept_times(stack: Stack) -> Floats:
    """(R, T): the scoring grid, with even times from zero up to it and from it to follow-up's end.

    Where the grid reaches that end, the last times repeat.
    """
    grid = stack.observed["test"].grid
    end = np.maximum(stack.train.outcomes.time.max(axis=1), grid[:, -1])
    before = np.linspace(0, grid[:, 0], TIMES_BESIDE_GRID, endpoint=False, axis=1)
    after = np.linspace(grid[:, -1], end, TIMES_BESIDE_GRID + 1, axis=1)[:, 1:]
    return np.hstack([before, grid, after])


def survival_of_test_rows(
    fitted: Fitted, stack: Stack, times: Floats, interpolator: Interpolator
) -> Floats:
    """(R, n, T), at `times` (R, T)."""
    everyone = np.indices(stack.test.rows.shape)[1]
    survival = np.empty((*everyone.shape, times.shape[1]))
    for rows in chunks(everyone.shape[1], times.size // 64):
        curves = fitted.predict(stack.test.only(everyone[:, rows]))
        survival[:, rows] = curves.at(times, interpolator).transpose(0, 2, 1)
    return survival
