"""The time at which each curve reaches one half."""

import numpy as np

from survlab.arrays import Floats, count_up_to, pick
from survlab.curves.anchored import Curves
from survlab.curves.brackets import Interpolator

_HALF = 0.5 + 1e-12  # a Kaplan-Meier curve that is one half but for rounding has reached it
_HALVINGS = 22


def median_survival(
    curves: Curves, interpolator: Interpolator, subjects: int, survival: Floats | float = 1.0
) -> Floats:
    """The first time t with S(t) <= `survival` / 2, (R, n); NaN where the last anchor is above it.

    For those known to be event-free at some time, `survival` (R, n) is their curve's value then.
    Bisection finds the interval, and then the time within it to a millionth of its width. A jump
    at an anchor or a training event time is found exactly.
    """
    half = _HALF * survival

    def is_above(anchor: np.ndarray) -> np.ndarray:
        return curves.at_own_anchors(anchor[:, None])[:, 0] > half

    above = np.zeros((len(curves.anchors), subjects), np.intp)
    below = above + curves.anchors.argmax(axis=1)[:, None]
    is_reached = ~is_above(below)
    for _ in range(int(below.max()).bit_length()):
        middle = (above + below) // 2
        later = is_above(middle)
        above, below = np.where(later, middle, above), np.where(later, below, middle)

    early, late = pick(curves.anchors, above), pick(curves.anchors, below)
    read = curves.own_reader(early, interpolator)
    is_a_step = read(late - (late - early) / 2**_HALVINGS) > half
    if not is_a_step.all():
        for _ in range(_HALVINGS):
            time = (early + late) / 2
            later = read(time) > half
            early, late = np.where(later, time, early), np.where(later, late, time)
    jumps = curves.population.times
    jump = pick(jumps, np.minimum(count_up_to(jumps, early), jumps.shape[1] - 1))
    is_a_jump = (early < jump) & (jump < late) & ~is_a_step
    return np.where(is_reached, np.where(is_a_jump, jump, late), np.nan)
