"""The test rows' curves as numbers, for `trainer.predict` and `keep=predictions`."""

import numpy as np

from survlab.arrays import Floats, chunks
from survlab.curves import Interpolator
from survlab.curves.incidences import read_causes
from survlab.data.cohort import Cohort
from survlab.data.stack import Stack
from survlab.metrics.observed import GRID_POINTS
from survlab.models.base import Fitted

_TIMES_BESIDE_GRID = 25  # before it, and after it
_KEPT_TIMES = GRID_POINTS + 2 * _TIMES_BESIDE_GRID
_MOST_ANCHORS_KEPT = 1000


def most_kept_times(cohort: Cohort) -> int:
    if "entry" not in cohort.traits:
        return _KEPT_TIMES
    return _KEPT_TIMES + min(len(cohort) + 1, _MOST_ANCHORS_KEPT)


def kept_times(fitted: Fitted, stack: Stack) -> Floats:
    """(R, T): the scoring grid, with even times from zero up to it and from it to follow-up's end.

    Where the grid reaches that end, the last times repeat.
    """
    observed = stack.observed["test"]
    if observed.entry is not None:
        return _times_for_any_entry(fitted, stack)
    last = stack.train.outcomes.time.max(axis=1)
    # A horizon may be past one split's training rows, where its curves end.
    grid = np.minimum(observed.grid, last[:, None]) if stack.horizon else observed.grid
    end = np.maximum(last, grid[:, -1])
    before = np.linspace(0, grid[:, 0], _TIMES_BESIDE_GRID, endpoint=False, axis=1)
    after = np.linspace(grid[:, -1], end, _TIMES_BESIDE_GRID + 1, axis=1)[:, 1:]
    return np.hstack([before, grid, after])


def _times_for_any_entry(fitted: Fitted, stack: Stack) -> Floats:
    """Even times from the first entry to the last time that is scored, and the curves' anchors.

    Each row is scored at its own times, and these cannot all be kept. With the anchors, an
    interpolator finds the same curve again.
    """
    observed = stack.observed["test"]
    entry, is_real = observed.recorded.entry, observed.time > 0
    first = entry.min(axis=1, where=is_real, initial=np.inf)
    end = np.maximum(stack.train.outcomes.time.max(axis=1), observed.recorded.time.max(axis=1))
    end = np.maximum(end, entry.max(axis=1) + observed.grid[:, -1])
    anchors = fitted.predict(stack.test.only(np.zeros((len(entry), 1), np.intp))).anchors
    kept = np.linspace(0, anchors.shape[1] - 1, min(anchors.shape[1], _MOST_ANCHORS_KEPT))
    even = np.linspace(first, end, _KEPT_TIMES, axis=1)
    return np.sort(np.hstack([anchors[:, kept.round().astype(int)], even]), axis=1)


def curves_of_test_rows(
    fitted: Fitted, stack: Stack, times: Floats, interpolator: Interpolator
) -> tuple[str, Floats]:
    """At `times` (R, T): "survival" (R, n, T), or if causes compete "incidence" (R, n, K, T)."""
    everyone, causes = np.indices(stack.test.rows.shape)[1], stack.cohort.causes
    values = np.empty((*everyone.shape, causes, times.shape[1]))
    for rows in chunks(everyone.shape[1], causes * times.size // 64):
        curves = fitted.predict(stack.test.only(everyone[:, rows]))
        values[:, rows] = read_causes(curves, times, interpolator).transpose(1, 3, 0, 2)
    return ("survival", values[:, :, 0]) if causes == 1 else ("incidence", 1 - values)
