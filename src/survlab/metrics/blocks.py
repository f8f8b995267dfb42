"""Scoring any number of rows in time and memory that grow no faster than they do."""

from collections.abc import Callable, Mapping

import numpy as np

from survlab.arrays import Floats, Ints, chunks
from survlab.curves import Curves, Interpolator
from survlab.metrics.interpolated import InterpolatedCurves, interpolate
from survlab.metrics.observed import Observed
from survlab.metrics.scoring import Metrics, Scores, metrics_by_name, score

MOST_ROWS_AT_ONCE = 10_000
BLOCK_ROWS = 1000


def score_rows(
    predict: Callable[[Ints], Curves],
    observed: Observed,
    interpolators: Mapping[str, Interpolator],
    metrics: Metrics,
) -> Scores:
    """`score` for the curves that `predict` gives for each replica's rows (R, m) of `observed`.

    Many rows are dealt into blocks, each a cross-section of the outcomes. A metric of one number
    per subject still sees them all at once; any other is its mean over the blocks.
    """
    replicas, subjects = observed.time.shape
    if subjects <= MOST_ROWS_AT_ONCE:
        return score(predict(np.indices(observed.time.shape)[1]), observed, interpolators, metrics)

    metrics = metrics_by_name(metrics)
    chosen = [*metrics.values()]
    names = {name for metric in chosen for name in metric.per_subject}
    shape = observed.recorded.causes, len(interpolators)
    gathered = {at: {n: np.empty(observed.time.shape) for n in names} for at in np.ndindex(shape)}
    sums, weights = np.zeros((2, replicas, *shape, len(metrics)))
    diverged, count = np.zeros(replicas, bool), -(-subjects // BLOCK_ROWS)
    dealt = np.lexsort((observed.time, observed.recorded.cause))
    for rows in (dealt[:, first::count] for first in range(count)):
        curves, block = predict(rows), observed.only(rows)
        diverged |= curves.has_diverged()
        for some in chunks(replicas, rows.shape[1] * observed.grid.shape[1]):
            for k, i, interpolated in interpolate(curves[some], block[some], interpolators):
                for name, whole in gathered[k, i].items():
                    np.put_along_axis(whole[some], rows[some], getattr(interpolated, name), axis=1)
                for m, metric in enumerate(chosen):
                    if not metric.per_subject:
                        value, weight = metric.compute(interpolated), block.total_weight[some]
                        sums[some, k, i, m] += np.nan_to_num(value) * weight
                        weights[some, k, i, m] += ~np.isnan(value) * weight

    with np.errstate(invalid="ignore"):
        values: Floats = sums / weights
    by_cause = observed.by_cause
    for (k, i), per_subject in gathered.items():
        everyone = InterpolatedCurves.of_values(by_cause[k], per_subject)
        for m, metric in enumerate(chosen):
            if metric.per_subject:
                values[:, k, i, m] = metric.compute(everyone)
    sampled = ", ".join(name for name in metrics if metrics[name].is_sampled_in_blocks)
    note = f"{sampled}: the mean over blocks of {BLOCK_ROWS:,} rows" if sampled else None
    return Scores.of(values, diverged, metrics, note)
