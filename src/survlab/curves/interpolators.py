"""The five ways from survival at anchors to survival at any time.

Each maps `Brackets` to survival (R, T, n), passes through the anchors and never rises. Below,
τ_i <= t < τ_{i+1}, s_i is the survival at τ_i, and u = (t - τ_i) / (τ_{i+1} - τ_i).

Source: Archetti, Stranieri and Matteucci (2024), doi:10.1007/s13748-024-00343-y, with the
corrections listed in docs/methods.md.
"""

from dataclasses import replace

import numpy as np

from survlab.arrays import SAME_TIME, Floats, Ints, kernel, pick
from survlab.curves.brackets import SMALLEST_SURVIVAL, Brackets, Interpolator, reads
from survlab.curves.outcomes import Steps


@reads(0)
def step(brackets: Brackets) -> Floats:
    """S(t) = s_i."""
    return pick(brackets.table, brackets.row)


@reads(0, 1)
def linear(brackets: Brackets) -> Floats:
    """S(t) = s_i + u·(s_{i+1} - s_i)."""
    return brackets.blend(brackets.elapsed)


@reads(0, 1)
def pwe(brackets: Brackets) -> Floats:
    """Piecewise exponential, a constant hazard in each interval: S(t) = s_i^(1-u) · s_{i+1}^u.

    With several causes each has a constant hazard, so all move in step with event-free survival.
    """
    if brackets.event_free:
        of_any = replace(brackets, table=brackets.event_free(), event_free=None)
        start = step(of_any)
        drop = start - pick(of_any.table, of_any.row + 1)
        progress = np.divide(start - pwe(of_any), drop, out=np.zeros(drop.shape), where=drop > 0)
        upper = step(brackets)
        return brackets.confine(upper + progress * (pick(brackets.table, brackets.row + 1) - upper))
    floored = np.maximum(brackets.table, SMALLEST_SURVIVAL)
    log_survival = brackets.blend(brackets.elapsed, np.log(floored, out=floored))
    return brackets.confine(np.exp(log_survival, out=log_survival))


@reads(0, 1)
def km(brackets: Brackets) -> Floats:
    """S(t) = s_i + v·(s_{i+1} - s_i), with v from `km_progress`; linear past the last anchor."""
    progress = km_progress(
        brackets.population, brackets.start, brackets.population_at_ends, brackets.times
    )
    return brackets.blend(np.where(brackets.in_tail, brackets.elapsed, progress))


def km_progress(
    population: Steps, start: Floats, at_ends: tuple[Floats, Floats], times: Floats
) -> Floats:
    """v = (KM(τ_i) - KM(t)) / (KM(τ_i) - KM(τ_{i+1})), all (R, T).

    Where Kaplan-Meier is flat over the interval, v is 0 at τ_i and 1/2 after it.
    """
    at_start, drop = at_ends[0], at_ends[0] - at_ends[1]
    when_flat = np.where(times > start * (1 + SAME_TIME), 0.5, 0.0)
    return np.divide(at_start - population.at(times), drop, out=when_flat, where=drop > 0)


def spline(brackets: Brackets) -> Floats:
    """Monotone cubic Hermite (Fritsch-Carlson); linear past the last anchor.

    An anchor's tangent is the mean of its two secants (the one secant at either end), but at
    most 3 times either in size, and so zero beside a flat interval.
    """
    survival = brackets.empty()
    row, first, last = brackets.row, brackets.first_row, brackets.last_row
    # An interval with no neighbour stands in for it, which leaves its own secant.
    previous, following = row - ((first < row) & (row < last)), row + (row + 1 < last)
    _hermite(brackets.table, brackets.knots, row, previous, following, brackets.elapsed, survival)
    return survival


BUILT_IN: dict[str, Interpolator] = {f.__name__: f for f in (step, linear, pwe, spline, km)}


@kernel
def _hermite(
    table: Floats,
    knots: Floats,
    row: Ints,
    previous: Ints,
    following: Ints,
    elapsed: Floats,
    out: Floats,
) -> None:
    # Falls and tangents are in survival lost per width of the current interval.
    start_tangent, end_tangent = np.empty(out.shape[2]), np.empty(out.shape[2])
    for r in range(out.shape[0]):
        for t in range(out.shape[1]):
            i, u = row[r, t], elapsed[r, t]
            if t == 0 or i != row[r, t - 1]:
                _tangent(table[r], knots[r], i, previous[r, t], start_tangent)
                _tangent(table[r], knots[r], i, following[r, t], end_tangent)
            upper, lower = table[r, i], table[r, i + 1]
            of_fall, of_start, of_end = u * u * (3 - 2 * u), u * (1 - u) ** 2, u * u * (u - 1)
            for j in range(out.shape[2]):
                lost = of_fall * (upper[j] - lower[j])
                lost += of_start * start_tangent[j] + of_end * end_tangent[j]
                value = upper[j] - (lost if lost > 0 else 0.0)
                out[r, t, j] = lower[j] if value < lower[j] else value


@kernel
def _tangent(table: Floats, knots: Floats, current: int, other: int, out: Floats) -> None:
    rescale = (knots[current + 1] - knots[current]) / (knots[other + 1] - knots[other])
    for j in range(len(out)):
        current_fall = table[current, j] - table[current + 1, j]
        other_fall = (table[other, j] - table[other + 1, j]) * rescale
        limit = 3 * (current_fall if current_fall < other_fall else other_fall)
        mean = (current_fall + other_fall) / 2
        out[j] = mean if mean < limit else limit
