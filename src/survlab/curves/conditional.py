"""Curves of those who are known to be event-free at some time: their entry, or a `given` time."""

from collections.abc import Mapping, Sequence

import numpy as np

from survlab.arrays import Floats, chunks
from survlab.curves.anchored import Curves
from survlab.curves.brackets import Interpolator
from survlab.curves.incidences import event_free, read_causes
from survlab.curves.outcomes import Steps


def read_from(
    curves: Curves, start: Floats | None, times: Floats, interpolator: Interpolator
) -> Floats:
    """Each cause's 1 - F_k (K, R, T, n), at `times` (R, T) after each subject's `start` (R, n).

    With one cause that is S(start + u) / S(start). No `start` is time zero.
    """
    if start is None:
        return read_causes(curves, times, interpolator)
    parts = [
        read_each_from(curves[some], start[some], times[some], {"": interpolator})[""]
        for some in chunks(len(start), start.shape[1] * curves.anchors.shape[1])
    ]
    return np.concatenate(parts, axis=1)


def read_each_from(
    curves: Curves, start: Floats, times: Floats, interpolators: Mapping[str, Interpolator]
) -> dict[str, Floats]:
    """`read_from` by each of the interpolators, which share most of the work."""
    return read_given_first(curves.restarted(start), _own_times(start, times), interpolators)


def read_given_first(
    curves: Curves, own: Floats, interpolators: Mapping[str, Interpolator]
) -> dict[str, Floats]:
    """(K, R, T, n) at each subject's `own` times (R, 1 + T, n), if event-free at the first.

    The curves should have been `restarted` there.
    """
    causes = curves.by_cause
    values = {name: np.empty((len(causes), *own.shape)) for name in interpolators}
    for k, cause in enumerate(causes):
        for some in chunks(own.shape[1], 8 * own[:, 0].size):
            brackets = cause.own_bracket(own[:, some])
            for name, interpolator in interpolators.items():
                values[name][k, :, some] = interpolator(brackets).reshape(own[:, some].shape)
    return {name: _given_first(table) for name, table in values.items()}


def populations_from(populations: Sequence[Steps], start: Floats, times: Floats) -> Floats:
    """`read_from`, if everyone had these curves, one for each cause."""
    own = _own_times(start, times)
    flat = own.reshape(len(own), -1)
    return _given_first(np.array([steps.at(flat).reshape(own.shape) for steps in populations]))


def _own_times(start: Floats, times: Floats) -> Floats:
    """(R, 1 + T, n), from the start itself on."""
    return start[:, None] + np.insert(times, 0, 0, axis=1)[:, :, None]


def _given_first(by_cause: Floats) -> Floats:
    """1 - (F_k(t) - F_k(start)) / S(start): (K, R, 1 + T, n) gives (K, R, T, n).

    A curve that is at zero by the start says that an event comes at once, of any cause alike.
    """
    at_start, later = by_cause[:, :, :1], by_cause[:, :, 1:]
    left = event_free(at_start)
    result = np.full(later.shape, 1 - 1 / len(by_cause))
    np.divide(left - at_start + later, left, out=result, where=left != 0)
    return result.clip(0, 1, out=result)
