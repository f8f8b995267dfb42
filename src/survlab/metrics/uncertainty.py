"""How far the scores of one set of rows would move in another sample of patients."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survlab.arrays import Floats, Ints
from survlab.curves import Curves, Interpolator
from survlab.curves.conditional import read_from
from survlab.metrics.blocks import BLOCK_ROWS
from survlab.metrics.bootstrap import RESAMPLED, RESAMPLES, resampled_scores
from survlab.metrics.concordance import curve_risk
from survlab.metrics.estimates import BY_FORMULA, Estimate, estimate_at_horizon
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.metrics.observed import Observed


@dataclass(frozen=True, eq=False)
class ScoredCurves:
    """One model's curves for the rows of a stack of one."""

    predict: Callable[[Ints], Curves]  # for rows (1, m), as in `score_rows`
    interpolator: Interpolator
    entry: Floats | None  # (1, n)

    def read(self, rows: Ints, times: Floats) -> Floats:
        """Each cause's 1 - F_k (K, 1, T, m) of `rows` (m,), at `times` (1, T) since their entry."""
        return np.concatenate([*self._blocks(rows, times)], axis=3)

    def per_subject(self, observed: Observed) -> list[InterpolatedCurves]:
        """For each cause, every row's `risk` and its survival `at_horizon`."""
        blocks = self._blocks(np.arange(observed.time.shape[1]), observed.grid)
        parts = [np.array([[curve_risk(each), each[:, -1]] for each in b]) for b in blocks]
        by_cause = zip(observed.by_cause, np.concatenate(parts, axis=3), strict=True)
        return [
            InterpolatedCurves.of_values(of_cause, {"risk": risk, "at_horizon": last})
            for of_cause, (risk, last) in by_cause
        ]

    def _blocks(self, rows: Ints, times: Floats) -> Iterator[Floats]:
        for some in np.array_split(rows, -(-len(rows) // BLOCK_ROWS)):
            start = None if self.entry is None else self.entry[:, some]
            yield read_from(self.predict(some[None]), start, times, self.interpolator)


def standard_errors(
    predict: Callable[[Ints], Curves],
    observed: Observed,
    interpolator: Interpolator,
    patient: Ints,
    names: Sequence[str],
    resamples: int = RESAMPLES,
) -> Floats:
    """(K, names), for a stack of one whose rows belong to `patient` (n,).

    `predict` is as in `score_rows`. A metric that is neither in `RESAMPLED` nor, at a horizon, in
    `BY_FORMULA` gets NaN.
    """
    rows = np.arange(observed.sizes[0])  # without the padding
    observed, patient = observed.only(rows[None]), pd.factorize(patient[rows])[0]
    model = ScoredCurves(predict, interpolator, observed.entry)
    errors = np.full((observed.recorded.causes, len(names)), np.nan)
    by_formula = [name for name in names if observed.has_horizon and name in BY_FORMULA]
    for k, curves in enumerate(model.per_subject(observed) if by_formula else ()):
        for name in by_formula:
            errors[k, names.index(name)] = estimate_at_horizon(name, curves, patient).error
    if resampled := [name for name in names if name in RESAMPLED and name not in by_formula]:
        (draws,) = resampled_scores([model.read], observed, patient, resampled, resamples)
        for k, n in np.ndindex(draws.shape[:2]):
            errors[k, names.index(resampled[n])] = Estimate.resampled(np.nan, draws[k, n]).error
    return errors
