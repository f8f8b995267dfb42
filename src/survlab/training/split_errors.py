"""Each split's own standard errors, for jobs whose splits are no random repeats."""

from collections.abc import Mapping, Sequence

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.curves import Curves, Interpolator
from survlab.data.stack import Stack
from survlab.metrics.bootstrap import FEW_RESAMPLES
from survlab.metrics.uncertainty import standard_errors
from survlab.models.base import Fitted

_TOO_SLOW = ("royston_d",)  # a regression for each resample


def errors_of_test_scores(
    fitted: Fitted,
    stack: Stack,
    values: Floats,
    interpolators: Mapping[str, Interpolator],
    metrics: Sequence[str],
) -> Floats:
    """For the test scores `values` (R, K, interpolators, metrics); NaN where there is none.

    They allow for the choice of test patients, with the fitted model taken as it is.
    Interpolators whose scores are all within half an error of each other share one bootstrap.
    """
    errors = np.full(values.shape, np.nan)
    columns = [m for m, name in enumerate(metrics) if name not in _TOO_SLOW]
    names = [metrics[m] for m in columns]
    for r, split in enumerate(stack.splits):

        def predict(rows: Ints, r: int = r) -> Curves:
            return fitted.predict(stack.test.only(rows.repeat(len(values), axis=0)))[r : r + 1]

        observed, patient = stack.observed["test"][r : r + 1], stack.cohort.patient[split.test]
        found: list[tuple[Floats, Floats]] = []
        for i, interpolator in enumerate(interpolators.values()):
            if np.isnan(scores := values[r, :, i][:, columns]).all():
                continue
            own = next((error for other, error in found if _are_near(scores, other, error)), None)
            if own is None:
                own = standard_errors(
                    predict, observed, interpolator, patient, names, FEW_RESAMPLES
                )
                found.append((scores, own))
            errors[r, :, i][:, columns] = own
    if "observed_expected" in metrics:  # at least the usual error, which is the ratio / √events
        m, by_cause = metrics.index("observed_expected"), stack.observed["test"].by_cause
        events = np.stack([(each.event & (each.compared > 0)).sum(axis=1) for each in by_cause], 1)
        usual = values[..., m] / np.sqrt(events.clip(1))[..., None]
        errors[..., m] = np.maximum(errors[..., m], usual)
    return np.where(np.isnan(values), np.nan, errors)


def _are_near(scores: Floats, others: Floats, errors: Floats) -> bool:
    is_farther = np.abs(scores - others) > errors / 2
    return not is_farther.any() and np.array_equal(np.isnan(scores), np.isnan(others))
