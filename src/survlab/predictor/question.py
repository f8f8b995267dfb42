"""The times and cause that a prediction is about, and how a model's own horizon fills them in."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survlab.arrays import SAME_TIME, Floats
from survlab.errors import SurvlabError, unknown_name
from survlab.predictor.reach import Reach
from survlab.predictor.spans import Spans
from survlab.tables.spelling import plain

log = logging.getLogger(__name__)

Given = float | str | None  # a time, or the name of a column of times


@dataclass(frozen=True)
class Moment:
    """A time on the model's own scale; or one that counts from where each curve starts."""

    time: float
    is_after_given: bool = False

    @property
    def label(self) -> str:
        """As in a column's name."""
        return f"{self.time:.12g}{'_after_given' if self.is_after_given else ''}"

    def of(self, spans: Spans | None) -> Floats:
        """On the model's own scale: (1,), or (p,) for the patients of `spans`."""
        if spans is not None and self.is_after_given:
            return spans.known_alive + self.time
        return np.array([self.time])


@dataclass(frozen=True)
class Question:
    moments: tuple[Moment, ...]  # of survival and incidences
    horizon: Moment  # of the restricted mean and the contributions

    def times(self, spans: Spans | None) -> Floats:
        """(T, 1), or (T, p) if they differ between the patients of `spans`."""
        return np.array([m.of(spans) for m in self.moments]) if self.moments else np.empty((0, 1))


def fitted_horizon(
    horizon: float, reach: Reach, follow_up: float, given: Given, history: bool
) -> Moment | None:
    """What the `horizon` of a fit means for these predictions; None, with the reason, if nothing.

    With entry times it was a time since entry, so here it counts from where each curve starts.
    """
    name = f"The model's horizon, {horizon:g},"
    if not reach.has_entry:
        if isinstance(given, float) and given >= horizon:
            log.warning("%s is not after given=%g, so it is not used.", name, given)
            return None
        moment = Moment(horizon)
    elif history or isinstance(given, str):
        log.warning("%s is a time since entry, so it counts from each row's 'given'.", name)
        return Moment(horizon, is_after_given=True)
    elif given is not None:
        moment = Moment(given + horizon)
        log.warning("%s is a time since entry: from given=%g that is %g.", name, given, moment.time)
    elif reach.has_late_entry:
        log.warning("%s is a time since entry, so it is not used without given=.", name)
        return None
    else:
        moment = Moment(horizon)
    if moment.time > follow_up * (1 + SAME_TIME):
        raise SurvlabError(
            f"{name} leads to the time {moment.time:g}, but its training follow-up ends at "
            f"{follow_up:.12g}. Give an earlier time as horizon=."
        )
    return moment


def number_of_cause(cause: str | int, causes: Sequence[str]) -> int:
    """From 0, however it is spelled."""
    if not causes:
        raise SurvlabError("cause would have no effect: there are no competing events.")
    if (name := plain(str(cause))) not in (names := [*map(plain, causes)]):
        raise unknown_name("cause", cause, causes)
    return names.index(name)
