"""Where anchors go. Each function gives (R, A): zero first, the largest training time last."""

from dataclasses import replace
from typing import Literal

import numpy as np

from survlab.arrays import Floats, pad
from survlab.curves.outcomes import Outcomes
from survlab.errors import TooFewEventsError

Placement = Literal["quantile", "equal"]
MOST_QUANTILE_ANCHORS = 200  # for models whose curves are smooth or averaged


def place_anchors(train: Outcomes, count: int, placement: Placement) -> Floats:
    """`count` anchors above zero: evenly spaced, or at equal drops of the Kaplan-Meier curve."""
    if placement == "equal":  # from the first entry, before which nobody was observed
        start = train.entry.min(axis=1, keepdims=True, where=train.time > 0, initial=np.inf)
        span = train.time.max(axis=1, keepdims=True) - start
        return np.insert(start + span * (np.arange(1, count + 1) / count), 0, 0, axis=1)
    candidates = [
        _candidates(time, event_times, count)
        for time, event_times in zip(train.time, train.event_times, strict=True)
    ]
    allowed = min(map(len, candidates))
    if allowed < count:
        raise TooFewEventsError(
            f"anchors={count} needs more distinct times than the training rows have: they allow "
            f"at most anchors={allowed}. placement=equal takes any number."
        )
    # Under delayed entry the first few at risk can take most of the curve's drop, and would get
    # most of the anchors. So entry is ignored here.
    from_zero = replace(train, entry=0 * train.entry) if train.entry.any() else train
    survival = from_zero.kaplan_meier.at(pad(candidates, repeat_last=True))
    return np.array(
        [_equal_drops(t, s[: len(t)], count) for t, s in zip(candidates, survival, strict=True)]
    )


def event_time_anchors(train: Outcomes, most: int | None = None) -> Floats:
    """The distinct event times, or `most` quantiles of them where there are more."""
    anchors = []
    for times, largest in zip(train.event_times, train.time.max(axis=1), strict=True):
        if most is not None and len(times) > most:
            times = times[np.linspace(0, len(times) - 1, most).round().astype(int)]
        anchors.append(np.concatenate([[0], times[times < largest], [largest]]))
    return pad(anchors, repeat_last=True)


def _candidates(time: Floats, event_times: Floats, count: int) -> Floats:
    """Event times and the largest time; censoring times too if those are not enough."""
    preferred = np.union1d(event_times, time.max())
    return preferred if len(preferred) >= count else np.unique(time[time > 0])


def _equal_drops(times: Floats, survival: Floats, count: int) -> Floats:
    """The first times at which `survival` has made 1/count, 2/count, ... of its whole drop."""
    rank = np.arange(count)
    levels = 1 - (1 - survival[-1]) * (rank + 1) / count
    first_reached = np.searchsorted(-survival, -levels - 1e-12)
    # One large drop can cross several levels. Their anchors move on to the following times,
    # or back where none would be left.
    spare = len(times) - count
    skipped = np.minimum(np.maximum.accumulate(first_reached - rank), spare)
    skipped[-1] = spare
    return np.concatenate([[0], times[rank + skipped]])
