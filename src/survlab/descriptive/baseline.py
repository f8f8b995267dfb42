"""The baseline table: each column in each group, and how far the groups are apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.data.follow_up.rows import Followed
from survlab.data.rare_levels import FEWEST_PATIENTS
from survlab.descriptive.groups import as_labels, natural_order
from survlab.tables.cells import Labels


@dataclass(frozen=True)
class Line:
    """One row of the table."""

    column: str
    kind: str  # "level", "median", "mean" or "missing"
    # By group: a count and a share, a median and quartiles, or a mean and standard deviation.
    # None where too few patients have a value.
    cells: Sequence[tuple[float, ...] | None]
    level: str = ""
    difference: float = np.nan  # the largest standardised one between two groups


def baseline_lines(
    columns: Mapping[str, Floats | Labels], whole: Followed, groups: list[Followed]
) -> Iterator[Line]:
    """Cells are for `whole` and then for each group. Counts are unweighted, and all else weighted.

    Shares are of the rows that have a value. Of start-stop rows, a patient's first counts.
    """
    parts = [rows.firsts for rows in (whole, *groups)]
    for name, values in columns.items():
        is_known = values.codes >= 0 if isinstance(values, Labels) else ~np.isnan(values)
        known = [rows.only(is_known[rows.position]) for rows in parts]
        if isinstance(values, Labels) or len(np.unique(values[is_known])) <= 2:
            yield from _level_lines(name, as_labels(values), known)
        else:
            yield from _number_lines(name, values, known)
        if any(len(some) < len(rows) for some, rows in zip(known, parts, strict=True)):
            yield Line(name, "missing", [_count(~is_known, rows) for rows in parts])


def _level_lines(name: str, labels: Labels, parts: list[Followed]) -> Iterator[Line]:
    for level in sorted(labels.levels, key=natural_order):
        has_it = labels.is_one_of({level})
        cells = [_count(has_it, rows) for rows in parts]
        moments = [(cell[1], np.sqrt(cell[1] * (1 - cell[1]))) for cell in cells[1:] if cell]
        yield Line(name, "level", cells, level, _largest_difference(moments))


def _number_lines(name: str, values: Floats, parts: list[Followed]) -> Iterator[Line]:
    samples = [
        (values[rows.position], rows.weight) if rows.patients >= FEWEST_PATIENTS else None
        for rows in parts
    ]
    yield Line(name, "median", [_quartiles(*sample) if sample else None for sample in samples])
    moments = [_mean_and_deviation(*sample) if sample else None for sample in samples]
    difference = _largest_difference([pair for pair in moments[1:] if pair])
    yield Line(name, "mean", moments, difference=difference)


def _count(marked: Bools, rows: Followed) -> tuple[float, float] | None:
    if not len(rows):
        return None
    has_it = marked[rows.position]
    return int(has_it.sum()), min(float(np.average(has_it, weights=rows.weight)), 1)


def _quartiles(values: Floats, weight: Floats) -> tuple[float, ...]:
    """The median first. Unweighted, they are interpolated as by R's `quantile`."""
    levels = [0.5, 0.25, 0.75]
    if np.ptp(weight):
        return tuple(np.quantile(values, levels, weights=weight, method="inverted_cdf"))
    return tuple(np.quantile(values, levels))


def _mean_and_deviation(values: Floats, weight: Floats) -> tuple[float, float]:
    mean, variance = np.average(values, weights=weight), np.cov(values, aweights=weight)
    return float(mean), float(np.sqrt(variance))


def _largest_difference(moments: list[tuple[float, float]]) -> float:
    """Of |mean₁ - mean₂| / sqrt((sd₁² + sd₂²) / 2) over the pairs of groups that vary."""
    differences = [
        abs(mean - other_mean) / np.sqrt((deviation**2 + other_deviation**2) / 2)
        for (mean, deviation), (other_mean, other_deviation) in combinations(moments, 2)
        if deviation or other_deviation
    ]
    return max(differences, default=np.nan)
