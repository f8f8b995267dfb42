"""Whether a fitted Cox model's ratios change over time: tests, and binned Schoenfeld residuals."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.models.linear.unpenalised import Regression
from survlab.regression.normal import Z_95
from survlab.regression.proportionality import drift, proportionality_test

_FEWEST_IN_SPAN = 10  # patients with an event, so that a span shows nobody's own residual
_MOST_SPANS = 8
_MOST_DRAWN = 6


def proportionality(
    regression: Regression, sound: Bools, groups: Sequence[Bools], cause: int
) -> tuple[Floats, list[float], float]:
    """The p-values of each term (q,) and of each group of terms, and the statistic for all.

    The clock is 1 - KM(t-), the default of R's `cox.zph`, which ignores weights.
    """
    outcomes = regression.named.train.outcomes.by_cause[cause]
    unweighted = replace(outcomes, weight=np.ones(outcomes.time.shape))
    clock = 1 - unweighted.kaplan_meier.before(outcomes.time)[0]
    statistics, p = proportionality_test(
        regression.x[:, sound], regression.at_maximum, clock, [group[sound] for group in groups]
    )
    each = np.full(len(sound), np.nan)
    each[sound] = p[: sound.sum()]
    return each, p[sound.sum() : -1].tolist(), float(statistics[-1])


def schoenfeld(regression: Regression, sound: Bools, ph_p: Floats) -> list[dict[str, Any]]:
    """For the terms with the least `ph_p` (q,), the coefficient in each span of time.

    A spline or interaction is taken whole, as the multiple of its fitted effect, which is 1 over
    all time. With too few events for two spans there is nothing.
    """
    named, coefficients = regression.named, regression.fit.coefficients
    edges, time = _edges(regression), named.train.time
    if len(edges) < 3:
        return []
    per_unit = named.in_raw_units[0].diagonal() * named.units[named.parts[:, 0]]
    rows, columns = [], []
    for j in np.flatnonzero(sound & named.is_plain):
        per = named.units[named.parts[j, 0]]
        rows.append((ph_p[j], named.names[j], per, coefficients[j] * per_unit[j], per_unit[j]))
        columns.append(regression.x[:, j])
    for name, group in named.whole_terms.items():
        if (group := group & sound & ~named.is_plain).any():
            rows.append((ph_p[group].min(), name, np.nan, 1.0, 1.0))
            columns.append(regression.x[:, group] @ coefficients[group])
    span = edges[1:-1].searchsorted(time)
    spans = [span == k for k in range(len(edges) - 1)]
    means, errors = drift(np.column_stack(columns), regression.at_maximum, spans)
    drawn = []
    for j in np.sort(np.argsort([row[0] for row in rows], kind="stable")[:_MOST_DRAWN]):
        _, name, per, overall, scale = rows[j]
        drawn.append(
            {
                "term": name,
                "per": float(per),
                "overall": float(overall),
                "edges": edges.tolist(),
                "values": (overall + means[:, j] * scale).tolist(),
                "margin": (Z_95 * errors[:, j] * abs(scale)).tolist(),
            }
        )
    return drawn


def _edges(regression: Regression) -> Floats:
    """Round times that cut the events into spans of about equal counts, each closed above."""
    train, rows = regression.named.train, regression.risk_sets.rows
    time, patient = train.time[rows], train.cohort.patient[train.rows][rows]
    count = min(len(np.unique(patient)) // (2 * _FEWEST_IN_SPAN), _MOST_SPANS)
    if count < 2:
        return np.empty(0)
    step = 10 ** np.floor(np.log10(np.ptp(time) / 20 or time[0]))
    inner = np.unique(np.round(np.quantile(time, np.arange(1, count) / count) / step)) * step
    edges = [np.floor(time.min() / step) * step]
    for edge in inner:
        sides = pairwise([edges[-1], edge, np.inf])
        patients = (np.unique(patient[(low < time) & (time <= high)]) for low, high in sides)
        if min(map(len, patients)) >= _FEWEST_IN_SPAN:
            edges.append(edge)
    return np.append(edges, np.ceil(time.max() / step) * step)
