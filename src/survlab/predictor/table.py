"""The table that `predict` gives."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survlab import limits
from survlab.arrays import SAME_TIME, Bools, Floats
from survlab.data.cohort import Origin
from survlab.models.base import Fitted
from survlab.predictor.forecast import Forecast, exceed_one
from survlab.predictor.intervals import Interval
from survlab.predictor.parametric import Extrapolation, doubts_of
from survlab.predictor.question import Question
from survlab.predictor.reach import Reach
from survlab.predictor.reading import NewRows

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PredictionTable:
    model: Fitted
    origin: Origin
    reach: Reach
    grid: Floats
    follow_up: float
    question: Question
    interval: Interval | None
    extrapolation: Extrapolation | None = None

    def of(
        self, new: NewRows, forecasts: Iterable[Forecast], more: Mapping[str, Floats]
    ) -> pd.DataFrame:
        """`more` columns follow the horizon."""
        cells = len(new) * len(self.question.moments) * (1 + len(self.origin.causes))
        limits.check("The result", cells * len(self._endings), limits.CELLS, "cells")
        parts, doubts = [], []
        for forecast in forecasts:
            parts.append(self._read(forecast, new.is_history))
            doubts.append(doubts_of(self.model, forecast))
        values, is_over_one, is_ruled_out, lacks_interval = map(np.hstack, zip(*parts, strict=True))
        warn_of_curves(is_over_one, is_ruled_out)

        columns = {} if new.spans is None else {"given": new.spans.known_alive}
        columns |= dict(zip(self._names(new.is_history), values, strict=True))
        columns["horizon"] = np.zeros(len(new)) + self.question.horizon.of(new.spans)
        columns |= more
        if self.interval:
            columns["interval"] = pd.array([self.interval.label] * len(new), "str")
        remarks = self._remarks(new) | {
            "incidences add up to more than one": is_over_one,
            "empty, as the model rules out surviving so long": is_ruled_out,
            "no interval, as training had too few such patients or events": lacks_interval,
        }
        remarks |= warned_of(doubts)
        if self.extrapolation:
            asked = self.question.times(new.spans), self.question.horizon.of(new.spans)
            remarks |= self.extrapolation.remarks(*asked, values[-7], values[-6:])
        columns["note"] = pd.array(_with_remarks(new.oddities.notes(), remarks), "str")
        ids = new.ids
        first = {} if ids is None else {f"{ids.name}_id" if ids.name in columns else ids.name: ids}
        return pd.DataFrame(first | columns, copy=False)

    @property
    def _endings(self) -> list[str]:
        return ["", "_low", "_high"] if self.interval else [""]

    def _names(self, is_history: bool) -> list[str]:
        causes, prefix = self.origin.causes, "cause_specific_" if self.origin.cause else ""
        times = [moment.label + end for moment in self.question.moments for end in self._endings]
        means = ["restricted_mean"]
        if self.extrapolation:
            means = [name + end for name in (*means, "lifetime_mean") for end in self._endings]
        return [
            *([] if is_history else ["risk", *(f"risk_{cause}" for cause in causes)]),
            *(f"{prefix}survival_{time}" for time in times),
            *(f"incidence_{cause}_{time}" for cause in causes for time in times),
            f"{prefix}median",
            *(prefix + mean for mean in means),
        ]

    def _read(self, forecast: Forecast, is_history: bool) -> tuple[Floats, Bools, Bools, Bools]:
        """A row of values for each of `_names`, and three masks for the notes."""
        times, horizon = (
            self.question.times(forecast.spans),
            self.question.horizon.of(forecast.spans),
        )
        estimates = forecast.probabilities(times)
        cells = estimates[:, :, None]
        if self.interval:
            cells = np.stack([estimates, *self.interval.limits(forecast, times)], axis=2)
        values = [
            *([] if is_history else forecast.risks(self.grid)),
            *cells.reshape(-1, cells.shape[-1]),
            forecast.median(),
            self.extrapolation.means(forecast, horizon)
            if self.extrapolation
            else forecast.restricted_mean(horizon),
        ]
        lacks_interval = (np.isnan(cells[:, :, -1]) & ~np.isnan(estimates)).any(axis=(0, 1))
        is_over_one = exceed_one(1 - estimates[1:])
        return np.vstack(values), is_over_one, forecast.is_ruled_out(), lacks_interval

    def _remarks(self, new: NewRows) -> dict[str, Bools]:
        """Why a row has a flat curve or empty cells."""
        times, horizon = self.question.times(new.spans), self.question.horizon.of(new.spans)
        first = np.minimum(times.min(axis=0, initial=np.inf), horizon)
        last, spans = np.maximum(times.max(axis=0, initial=0), horizon), new.spans
        remarks = {"flat past its stratum's follow-up": self.reach.outlast_stratum(new, last)}
        if spans is not None:
            slack = 1 + SAME_TIME
            remarks["empty before given"] = spans.given[spans.firsts] > first * slack
            remarks["empty past the history's end"] = spans.end[spans.lasts] * slack < last
            is_late = np.broadcast_to(last, len(new)) > self.follow_up * slack
            remarks["empty past the model's follow-up"] = is_late
        return remarks


def warn_of_curves(is_over_one: Bools, is_ruled_out: Bools) -> None:
    if is_ruled_out.any():
        log.warning(
            "%s curves are empty from where they start: the model rules out surviving so long.",
            f"{is_ruled_out.sum():,}",
        )
    if is_over_one.any():
        log.warning(
            "The incidences add up to more than one in %s of %s rows, whose survival is given as "
            "zero: this model fits each cause's incidence on its own.",
            f"{is_over_one.sum():,}",
            f"{len(is_over_one):,}",
        )


def warned_of(blocks: Sequence[dict[str, Bools]]) -> dict[str, Bools]:
    """The `doubts_of` all blocks of rows as one, after a warning of each that holds."""
    doubts = {text: np.hstack([block[text] for block in blocks]) for text in blocks[0]}
    for text, is_so in doubts.items():
        if is_so.any():
            log.warning("For %s of %s curves, %s.", f"{is_so.sum():,}", f"{len(is_so):,}", text)
    return doubts


def _with_remarks(notes: np.ndarray, remarks: dict[str, Bools]) -> np.ndarray:
    for remark, is_so in remarks.items():
        notes[is_so] = [f"{note}; {remark}" if note else remark for note in notes[is_so]]
    return notes
