"""A model fitted to all rows, with all that it needs to predict for a new table."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from survlab.arrays import Floats, Ints
from survlab.curves import Curves, Interpolator, Steps
from survlab.curves.incidences import event_free
from survlab.curves.interpolators import BUILT_IN
from survlab.data.cohort import Origin
from survlab.disk import PathLike
from survlab.errors import SurvlabError
from survlab.models.base import Fitted
from survlab.models.linear.parametric_curves import FARTHEST, ParametricFits
from survlab.predictor.archive import check_save_path, write_archive
from survlab.predictor.columns import Features
from survlab.predictor.confidence import Errors
from survlab.predictor.contributions import Contributions
from survlab.predictor.forecast import ConditionalForecast, Forecast, exceed_one
from survlab.predictor.inference import Inference
from survlab.predictor.intervals import Interval, interval_of
from survlab.predictor.parametric import doubts_of
from survlab.predictor.question import Given, Question, number_of_cause
from survlab.predictor.reach import Reach
from survlab.predictor.reading import NewRows, RowReader
from survlab.predictor.schema import Schema
from survlab.predictor.spans import Spans
from survlab.predictor.table import PredictionTable, warn_of_curves, warned_of
from survlab.predictor.timescale import Timescale
from survlab.savable import Savable
from survlab.tables.read import Rows

log = logging.getLogger(__name__)

_CELLS_AT_ONCE = 2**21
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Predictor(Inference, Timescale, Savable):
    """Made by `survlab.fit` or `survlab.load`.

    `rows` is a DataFrame or a file's path, with the model's columns in any order. `reading` takes
    the settings of `data.` that say how to read it, such as `decimal=","`.

    `given` is the time already survived, or the name of a column of such times. With `history`,
    `rows` are start-stop rows, and each patient's give one prediction. Times stay on the model's
    own scale, and a value before `given` or past the end of a history is NaN.

    `extrapolate` lets `aft` and `flexible` go past `follow_up`.
    """

    name: str  # of the model, as in model=auto
    model: Fitted
    schema: Schema
    interp: str
    grid: Floats  # (T,), of the training rows: `risk` sums over it
    follow_up: float  # the largest training time
    origin: Origin
    about: dict[str, Any]  # for people: the cohort in aggregate, the settings, the versions
    _check_savable: Callable[[], None] | None = None
    reach: Reach = Reach()  # noqa: RUF009 (it is frozen)
    horizon: float | None = None  # that it was fitted with; with entry times, a time since entry
    errors: Errors | None = None  # for confidence intervals

    @property
    def causes(self) -> tuple[str, ...]:
        """The names of the competing events, in the order of `predict_incidence`; or none."""
        return self.origin.causes

    @property
    def reader(self) -> RowReader:
        return RowReader(self.schema, self.origin)

    @property
    def cause(self) -> str | None:
        """If set, curves are cause-specific: one minus them is not the event's probability."""
        return self.origin.cause

    @property
    def interpolator(self) -> Interpolator:
        return BUILT_IN[self.interp]

    @cached_property
    def population(self) -> Steps:
        """The training rows' Kaplan-Meier curve."""
        return self.curves(self.schema.made_up_row(), slice(None)).population

    def predict_risk(self, rows: Rows, *, cause: str | int | None = None, **reading: Any) -> Floats:
        """(n,), higher for an earlier event: Σ -log S(t) over the training rows' grid.

        That is an event of any cause. For one `cause`, 1 - its incidence takes the place of S.
        """
        which = 0 if cause is None else 1 + number_of_cause(cause, self.causes)
        features = self.reader.read(rows, reading, None, False).features
        return np.concatenate([part.risks(self.grid)[which] for part in self.forecasts(features)])

    def predict_survival(
        self,
        rows: Rows,
        times: ArrayLike,
        *,
        given: Given = None,
        history: bool = False,
        extrapolate: bool = False,
        **reading: Any,
    ) -> Floats:
        """(n, T), at `times` from 0 to `follow_up`: the chance of no event of any cause."""
        model = self.reaching(extrapolate, history)
        return event_free(model._by_cause(rows, times, given, history, reading))

    def predict_incidence(
        self,
        rows: Rows,
        times: ArrayLike,
        *,
        given: Given = None,
        history: bool = False,
        extrapolate: bool = False,
        **reading: Any,
    ) -> Floats:
        """(n, K, T): the chance of an event of each of `causes` by each of `times`."""
        if self.cause:
            raise SurvlabError(
                f"This model is cause-specific for {self.cause}, so one minus its survival is no "
                "incidence. Fit it with data.causes; or, if there is no other kind of event, with "
                "data.censor_value."
            )
        model = self.reaching(extrapolate, history)
        return 1 - model._by_cause(rows, times, given, history, reading).swapaxes(0, 1)

    def predict(
        self,
        rows: Rows,
        times: ArrayLike = (),
        horizon: float | None = None,
        *,
        given: Given = None,
        history: bool = False,
        interval: bool = False,
        contributions: bool = False,
        extrapolate: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """A row for each of `rows`: its id, `risk`, `survival_<time>`, `median`, `restricted_mean`.

        The median is NaN where it is not reached. The mean runs to `horizon`: by default the
        model's own, which is the default of `times` too, or else the end of `grid`.

        If `cause` is set, these three are named `cause_specific_...`. With `causes`
        there are also `risk_<cause>` and `incidence_<cause>_<time>`. `note` says what of the row
        was filled in, unknown or out of range.

        `interval` adds `_low` and `_high` to each survival and incidence, and a column that says
        what they are. `contributions` adds the columns of `predict_contributions`. `extrapolate`
        implies `interval`, and adds `lifetime_mean` and the limits of both means.
        """
        if not {interval, contributions} <= {True, False}:
            raise SurvlabError("interval and contributions must be true or false.")
        model, interval = self.reaching(extrapolate, history), interval or extrapolate
        question = model.question(times, horizon, given, history, needs_time=interval)
        kind = model.interval(history) if interval else None
        new = model.read(rows, reading, given, history)
        shares = Contributions.of(model, new, question.horizon) if contributions else None
        result = model.tabulate(new, question, kind, shares)
        if not isinstance(rows, pd.DataFrame):
            return result
        result = result.set_axis(rows.index[new.numbers - 1])
        in_index = new.ids is not None and new.ids.name in rows.index.names
        return result.iloc[:, 1:] if in_index else result

    def predict_contributions(
        self, rows: Rows, horizon: float | None = None, *, given: Given = None, **reading: Any
    ) -> pd.DataFrame:
        """`horizon`, `reference_risk`, each `contribution_<column>`, and their sum, `horizon_risk`.

        These are Shapley values against a patient with training's medians and commonest levels.
        With `causes`, each has these columns for its incidence.
        """
        table = self.predict(rows, (), horizon, given=given, contributions=True, **reading)
        return table.loc[:, "horizon":].drop(columns="note")

    def reaching(self, extrapolate: bool, history: bool = False) -> Predictor:
        """Itself; or, to `extrapolate`, a copy whose `follow_up` lies far past the data."""
        if extrapolate not in (True, False):
            raise SurvlabError("extrapolate must be true or false.")
        if not extrapolate:
            return self
        if not isinstance(self.model, ParametricFits):
            raise SurvlabError(
                f"This model={self.name} cannot extrapolate. Only model=aft and model=flexible "
                "can, if they are not tuned, bagged or recalibrated."
            )
        if history:
            raise SurvlabError("extrapolate cannot go with history=true. Use given= on last rows.")
        self.interval()  # a fit that has none is not to be followed past its data
        model = replace(self.model, extrapolates=True)
        return replace(self, model=model, follow_up=FARTHEST * self.observed_until)

    def interval(self, history: bool = False) -> Interval:
        """The kind that this model has, or a refusal."""
        return interval_of(self.name, self.model, self.errors, history=history)

    def tabulate(
        self,
        new: NewRows,
        question: Question,
        interval: Interval | None = None,
        contributions: Contributions | None = None,
    ) -> pd.DataFrame:
        """`predict`, from what `read` gave."""
        table = PredictionTable(
            self.model,
            self.origin,
            self.reach,
            self.grid,
            self.follow_up,
            question,
            interval,
            self.extrapolation,
        )
        more = contributions.columns(self) if contributions else {}
        return table.of(new, self.forecasts(new.features, new.spans), more)

    def recalibrate(
        self, rows: Rows, method: str = "baseline", horizon: float | None = None, **reading: Any
    ) -> Predictor:
        """A new model, with the baseline of these rows; by `method="slope"`, with a slope too."""
        from survlab.predictor.recalibration import recalibrate  # which imports this module

        return recalibrate(self, rows, method, horizon, reading)

    def save(self, path: PathLike) -> None:
        """Write one file for `survlab.load`. It has no training row, but it is not anonymous."""
        if self._check_savable:
            self._check_savable()
        target = Path(path).expanduser()
        check_save_path(target)
        write_archive(self, target)

    def read(
        self, rows: Rows, reading: dict[str, Any], given: Given = None, history: bool = False
    ) -> NewRows:
        """The model's columns of `rows`. It logs where their curves start, if that needs saying."""
        if history not in (True, False):
            raise SurvlabError("history must be true or false.")
        new = self.reader.read(rows, reading, self._checked_given(given), history)
        for sentence in self.reach.remarks(new, self.origin):
            log.warning("%s", sentence)
        return new

    def curves(self, features: Features, rows: slice | Ints) -> Curves:
        return self.model.predict(self.schema.encode(features.only(rows)))

    def forecasts(self, features: Features, spans: Spans | None = None) -> Iterator[Forecast]:
        """A block of rows at a time."""
        size = max(1, min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // max(1, self.schema.preprocessor.width)))
        starts = np.arange(0, len(features), size)
        if spans is not None:  # a history stays in one block
            starts = np.unique(spans.firsts[spans.patient[starts]])
        blocks = [*map(slice, starts, [*starts[1:], len(features)], strict=True)]
        for rows in tqdm(blocks, "predicting", delay=2, leave=False, disable=None, unit="block"):
            subjects, count = self.schema.encode(features.only(rows)), rows.stop - rows.start
            block = self.model.predict(subjects), self.interpolator, count, self.follow_up, subjects
            yield ConditionalForecast(*block, spans.only(rows)) if spans else Forecast(*block, None)

    def _by_cause(
        self, rows: Rows, times: ArrayLike, given: Given, history: bool, reading: dict[str, Any]
    ) -> Floats:
        """Each cause's 1 - F_k, (K, n, T)."""
        asked = self.checked_times(times, given=given)
        new = self.read(rows, reading, given, history)
        parts, doubts = [], []
        for part in self.forecasts(new.features, new.spans):
            parts.append((part.by_cause(asked), part.is_ruled_out()))
            doubts.append(doubts_of(self.model, part))
        warned_of(doubts)
        by_cause, is_ruled_out = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
        warn_of_curves(exceed_one(by_cause), is_ruled_out)
        if flat := np.count_nonzero(self.reach.outlast_stratum(new, asked.max(initial=0))):
            log.warning("%d curves are flat at the end, past their stratum's follow-up.", flat)
        return by_cause.mT

    def __repr__(self) -> str:
        cause = f", cause-specific for {self.cause}" if self.cause else ""
        causes = f", causes {', '.join(self.causes)}" if self.causes else ""
        columns, end = len(self.schema.names), self.follow_up
        return f"<survlab {self.name}: {columns} columns, times to {end:g}{cause}{causes}>"
