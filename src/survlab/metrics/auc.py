"""The cumulative/dynamic area under the ROC curve (Uno et al., 2007)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Floats, kernel
from survlab.curves import SMALLEST_SURVIVAL
from survlab.metrics.observed import Observed

Order = NDArray[np.uint32]  # unsigned, which spares numba the check for a negative index

# Moves per subject past which mending the previous time's order costs more than sorting anew.
_MOVES_WORTH_MENDING = 30


def mean_auc(survival: Floats, observed: Observed) -> Floats:
    """AUC(t) of the risk -log S(t), averaged over the grid by Kaplan-Meier drops, (R,).

    `survival` is (R, T, n). AUC(t) is the share of case-control pairs in which the case has the
    higher risk, ties counting one half. Cases have an event by t and weigh 1/G(t_i-); controls
    have a time after t and weigh 1/G(t), or had another cause by t and weigh 1/G(t_i-). Times
    with no control are left out; with none left the result is NaN.
    """
    first_competing = observed.time.min(1, keepdims=True, where=observed.competing, initial=np.inf)
    has_survivors = observed.grid < observed.time.max(axis=1, keepdims=True)
    weight = observed.km_drop * (has_survivors | (observed.grid >= first_competing))
    with np.errstate(invalid="ignore"):
        return (_areas_where(weight, survival, observed) * weight).sum(axis=1) / weight.sum(axis=1)


def auc_by_time(survival: Floats, observed: Observed) -> Floats:
    """The AUC(t) that `mean_auc` averages, (R, T). NaN where there is no case or no control."""
    return _areas_where(np.ones(observed.grid.shape), survival, observed)


def _areas_where(wanted: Floats, survival: Floats, observed: Observed) -> Floats:
    areas = np.zeros(wanted.shape)
    # Side by side, since they are read in the order of the risks.
    parts = observed.time, observed.event_weight, observed.competing_weight, observed.weight
    subjects, survivor_weight = np.stack(parts, axis=2), observed.survivor_weight
    _areas(survival, SMALLEST_SURVIVAL, subjects, observed.grid, survivor_weight, wanted, areas)
    return areas


@kernel
def _areas(
    survival: Floats,
    floor: float,
    subjects: Floats,
    grid: Floats,
    survivor_weight: Floats,
    wanted: Floats,
    out: Floats,
) -> None:
    n = survival.shape[2]
    order, values = np.empty(n, np.uint32), np.empty(n)
    for r in range(len(survival)):
        for position in range(n):
            order[position] = position
        disorder = 0
        for t in range(survival.shape[1]):
            if wanted[r, t] == 0:
                continue
            now = survival[r, t]
            for position in range(n):
                value = now[order[position]]
                values[position] = floor if value < floor else value
            # `order` is the previous time's. If many curves crossed then, many will now.
            swaps = _bubble_pass(values, order) if disorder > n // 8 else 0
            disorder = swaps + _sort_nearly_sorted(values, order)
            out[r, t] = _area(values, order, subjects[r], grid[r, t], survivor_weight[r, t])


@kernel
def _area(values: Floats, order: Order, subjects: Floats, now: float, survivors: float) -> float:
    """The trapezoid rule over the ROC curve, which has a corner after each run of tied values."""
    cases = controls = corner_cases = corner_controls = twice_area = 0.0
    previous = values[0]
    for position in range(len(order)):
        if values[position] != previous:
            twice_area += (controls - corner_controls) * (cases + corner_cases)
            corner_cases, corner_controls, previous = cases, controls, values[position]
        j = order[position]
        is_at_risk = np.float64(subjects[j, 0] > now)
        cases += subjects[j, 1] * (1 - is_at_risk)
        controls += subjects[j, 2] * (1 - is_at_risk) + subjects[j, 3] * survivors * is_at_risk
    twice_area += (controls - corner_controls) * (cases + corner_cases)
    return twice_area / (2 * cases * controls)


@kernel
def _bubble_pass(values: Floats, order: Order) -> int:
    """Undo most crossings without a branch, which insertion would mispredict; count the swaps."""
    carried, subject, swaps = values[0], order[0], 0
    for position in range(1, len(values)):
        value, other = values[position], order[position]
        swap = carried > value
        values[position - 1], order[position - 1] = (value, other) if swap else (carried, subject)
        carried, subject = (carried, subject) if swap else (value, other)
        swaps += swap
    values[-1], order[-1] = carried, subject
    return swaps


@kernel
def _sort_nearly_sorted(values: Floats, order: Order) -> int:
    """Sort both by `values`, and count the moves.

    Few curves cross between two grid times, so insertion usually does; else it is a Shell sort.
    """
    limit = _MOVES_WORTH_MENDING * len(values)
    moves = _insertion_pass(values, order, np.uint64(1), limit)
    gap = len(values) if moves > limit else 1
    while gap > 1:
        gap = max(1, gap * 4 // 9)
        _insertion_pass(values, order, np.uint64(gap), len(values) ** 2)
    return moves


@kernel
def _insertion_pass(values: Floats, order: Order, gap: Any, limit: int) -> int:
    moves = 0  # `gap` is unsigned like `order`, and with it every index here
    for position in range(gap, np.uint64(len(values))):
        value = values[position]
        if values[position - gap] > value:
            subject, hole = order[position], position
            while hole >= gap and values[hole - gap] > value:
                values[hole], order[hole] = values[hole - gap], order[hole - gap]
                hole -= gap
                moves += 1
            values[hole], order[hole] = value, subject
            if moves > limit:
                break
    return moves
