"""A model fitted to all rows, with all that it needs to predict for a new table."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from survlab import limits
from survlab.arrays import SAME_TIME, Floats, Ints
from survlab.curves import Curves, Interpolator, Steps
from survlab.curves.interpolators import BUILT_IN
from survlab.curves.median import median_survival
from survlab.data.cohort import Origin
from survlab.data.description import listed
from survlab.data.user.settings import TableSettings
from survlab.disk import PathLike, check_output
from survlab.errors import SurvlabError, reporting_bad_settings, unknown_name
from survlab.metrics.concordance import curve_risk
from survlab.metrics.mae import restricted_mean_times
from survlab.models.base import Fitted
from survlab.models.trees.survival_trees import Trees
from survlab.predictor.archive import is_archive, read_archive, write_archive
from survlab.predictor.mismatch import Oddities, refuse_mismatches
from survlab.predictor.schema import Features, Schema
from survlab.regression.ratios import hazard_ratios
from survlab.savable import Savable
from survlab.tables.read import Rows
from survlab.tables.spelling import plain
from survlab.tables.table import Table

log = logging.getLogger(__name__)

_CELLS_AT_ONCE = 2**21
_ROWS_AT_ONCE = 2048
_COEFFICIENT_COLUMNS = [
    *("cause", "term", "against", "coefficient", "error"),
    *("per", "hazard_ratio", "low", "high", "p"),
]


@dataclass(frozen=True, eq=False)
class NewRows:
    """A table as a model has read it."""

    features: Features
    oddities: Oddities
    ids: pd.Series | None
    numbers: Ints  # of the rows, as messages give them


@dataclass(frozen=True, eq=False)
class Predictor(Savable):
    """Made by `survlab.fit` or `survlab.load`.

    `rows` is a DataFrame or a file's path, with the model's columns in any order. `reading` takes
    the settings of `data.` that say how to read it, such as `decimal=","`.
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

    @property
    def coefficients(self) -> pd.DataFrame:
        """A row per term of `model=cox`, with Wald's 95% interval from `low` to `high`.

        `coefficient` and `error` are per raw unit, and `hazard_ratio` is per `per` units.
        """
        if not self.about["effects"]:
            raise SurvlabError(
                f"model={self.name} has no hazard ratios. model=cox has them, without screening "
                "and for under 200 terms."
            )
        table = hazard_ratios(self.about["effects"]).assign(cause=self.cause)
        table["against"] = table["against"].where(table["against"] != "")
        return table[_COEFFICIENT_COLUMNS]

    def predict_risk(self, rows: Rows, **reading: Any) -> Floats:
        """(n,), higher for an earlier event: Σ -log S(t) over the training rows' grid."""
        features = self.read(rows, reading).features
        return np.concatenate([self._risk(curves) for curves in self._in_parts(features)])

    def predict_survival(self, rows: Rows, times: ArrayLike, **reading: Any) -> Floats:
        """(n, T), at `times` from 0 to `follow_up`."""
        asked = self.checked_times(times)
        return self.survival_table(self.read(rows, reading).features, asked)

    def predict(
        self, rows: Rows, times: ArrayLike = (), horizon: float | None = None, **reading: Any
    ) -> pd.DataFrame:
        """A row for each of `rows`: its id, `risk`, `survival_<time>`, `median`, `restricted_mean`.

        The median is NaN where it is not reached. The mean runs to `horizon`, by default the end
        of `grid`. If `cause` is set, these three are named `cause_specific_...`. `note` says what
        of the row was filled in, unknown or out of range.
        """
        asked = self.checked_times(times)
        new = self.read(rows, reading)
        result = self.tabulate(new, asked, horizon)
        if not isinstance(rows, pd.DataFrame):
            return result
        result = result.set_axis(rows.index[new.numbers - 1])
        in_index = new.ids is not None and new.ids.name in rows.index.names
        return result.iloc[:, 1:] if in_index else result

    def tabulate(self, new: NewRows, times: Floats, horizon: float | None) -> pd.DataFrame:
        """`predict`, from what `read` gave."""
        asked, features, ids = pd.unique(times), new.features, new.ids
        horizon = self.checked_times(self.grid[-1] if horizon is None else horizon, "horizon")[0]
        limits.check("The result", len(features) * len(asked), limits.CELLS, "cells")
        prefix = "cause_specific_" if self.cause else ""
        names = [*(f"survival_{time:.12g}" for time in asked), "median", "restricted_mean"]
        values = self.summaries(features, asked, horizon)
        columns = dict(zip(["risk", *(prefix + n for n in names)], values, strict=True))
        columns["horizon"] = np.full(len(features), horizon)
        columns["note"] = pd.array(new.oddities.notes(), "str")
        first = {} if ids is None else {f"{ids.name}_id" if ids.name in columns else ids.name: ids}
        return pd.DataFrame(first | columns, copy=False)

    def summaries(self, features: Features, times: Floats, horizon: float) -> Floats:
        """(T + 3, n): the risk, survival at `times`, the median and the restricted mean."""
        steps, parts = restricted_mean_times(np.array([[horizon]]))[0], []
        for curves in self._in_parts(features):
            risk, survival = self._risk(curves), self.survival(curves, times)
            median = median_survival(curves, self.interpolator, len(risk))[0]
            mean = self.survival(curves, steps).mean(axis=0) * horizon
            parts.append(np.vstack([risk, survival, median, mean]))
        return np.hstack(parts)

    def save(self, path: PathLike) -> None:
        """Write one file, which holds no training row. `survlab.load` reads it."""
        if self._check_savable:
            self._check_savable()
        target = Path(path).expanduser()
        check_save_path(target)
        write_archive(self, target)

    def checked_times(self, times: ArrayLike, name: str = "times") -> Floats:
        try:
            if (given := pd.Series(np.ravel(times)).infer_objects()).dtype.kind in "mM":
                if not self.origin.outcome.start:  # only then is the unit known to be days
                    raise TypeError
                given = given / pd.Timedelta(days=1)
            asked = given.to_numpy(float)
        except TypeError, ValueError:
            unit = self.origin.outcome.unit
            raise SurvlabError(f"{name} must be numbers, in the unit of {unit}.") from None
        limits.check(name, len(asked), limits.PREDICTION_TIMES, "values")
        if len(outside := asked[~((asked >= 0) & (asked <= self.follow_up * (1 + SAME_TIME)))]):
            raise SurvlabError(
                f"{name} has {outside[0]:g}, but the model knows only times from 0 to "
                f"{self.follow_up:.12g}, where its training follow-up ends."
            )
        return asked

    def read(self, rows: Rows, reading: dict[str, Any]) -> NewRows:
        """The model's columns of `rows`. What is odd about them is logged, or refused."""
        settings = self.settings_for(TableSettings, reading)
        expected = [
            *self.schema.names[:200],
            *filter(None, [settings.id or self.origin.identifier]),
        ]
        whole = settings.read(rows, expected)
        table, settings = self.edited(whole, settings)
        if not len(table):
            raise SurvlabError("The table has no rows.")
        refuse_unread_arrays([self], settings)
        new = self.new_rows(table, settings, whole)
        numbers, ids = new.features.numbers, new.ids
        has_no_number = len(numbers) and np.isnan(numbers[:, 0]).all()
        if has_no_number and ids is not None and ids[:2].isna().tolist() == [True, False]:
            raise SurvlabError(
                f"Row {table.rows[0]} has no id and no number. If it holds units or "
                "explanations, delete it."
            )
        for sentence in [*table.notes, *new.oddities.summary()]:
            log.warning(sentence)
        return new

    def new_rows(self, table: Table, settings: TableSettings, whole: Table) -> NewRows:
        """`table` is some of the rows of `whole`, for each of which there may be an array."""
        features = self.schema.read(table, settings.arrays_of(table, whole))
        oddities = Oddities.of(self.schema, features)
        refuse_mismatches(self.schema, table, features, oddities, settings)
        return NewRows(features, oddities, self._ids(table, settings.id), table.rows)

    def settings_for[Settings: TableSettings](
        self, kind: type[Settings], reading: dict[str, Any]
    ) -> Settings:
        """A code for a gap, or a decimal mark, that training was told of holds until changed."""
        if unknown := reading.keys() - (valid := {field.name for field in fields(kind)}):
            raise unknown_name("setting", min(unknown), valid)
        trained = self.origin.reading
        with reporting_bad_settings("data."):
            settings = kind(**{**trained, "recode": (), **reading})
        return replace(settings, missing=(*settings.missing, *trained.get("missing", ())))

    def edited[Settings: TableSettings](
        self, table: Table, settings: Settings
    ) -> tuple[Table, Settings]:
        """Training's `recode` holds too, for the columns that are here and get no new one."""
        given = {plain(name) for name in settings.changes}
        kept = [
            (name, change)
            for name, change in self.origin.reading.get("recode", ())
            if plain(name) not in given
            and (table.has(name) or (settings.join is not None and name in self.schema.names))
        ]
        if kept:
            table = table.noting(f"Recoded as in training: {listed([name for name, _ in kept])}.")
        settings = replace(settings, recode=(*kept, *settings.recode))
        return settings.edited(table, self.origin.identifier), settings

    def curves(self, features: Features, rows: slice | Ints) -> Curves:
        return self.model.predict(self.schema.encode(features.only(rows)))

    def survival(self, curves: Curves, times: Floats) -> Floats:
        """(T, n)."""
        return curves.at(np.minimum(times, self.follow_up)[None], self.interpolator)[0]

    def survival_table(self, features: Features, times: Floats) -> Floats:
        """(n, T), a block of rows at a time."""
        return np.concatenate([self.survival(part, times).T for part in self._in_parts(features)])

    def _risk(self, curves: Curves) -> Floats:
        return curve_risk(self.survival(curves, self.grid)[None])[0]

    def _in_parts(self, features: Features) -> Iterator[Curves]:
        size = max(1, min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // max(1, self.schema.preprocessor.width)))
        starts = range(0, len(features), size)
        for start in tqdm(starts, "predicting", delay=2, leave=False, disable=None, unit="block"):
            yield self.curves(features, slice(start, start + size))

    def _ids(self, table: Table, asked: str | None) -> pd.Series | None:
        name = asked or self.origin.identifier
        if not name or not (asked or table.has(name)):
            return None
        return table.as_written(table.find(name)).rename(name)

    def __repr__(self) -> str:
        cause = f", cause-specific for {self.cause}" if self.cause else ""
        columns = len(self.schema.names)
        return f"<survlab {self.name}: {columns} columns, times to {self.follow_up:g}{cause}>"


def refuse_unread_arrays(predictors: Sequence[Predictor], settings: TableSettings) -> None:
    if settings.arrays is not None and not any(p.schema.arrays for p in predictors):
        raise SurvlabError("data.arrays would have no effect: the model was fitted without them.")


def load(path: PathLike) -> Predictor:
    """A saved model. Nothing in the file is run."""
    source = Path(path).expanduser()
    try:
        predictor = read_archive(source)
        _try_out(predictor)
        is_exposing = _has_exact_forest(predictor.model)
    except SurvlabError:
        raise
    except Exception as error:  # damage shows as any kind
        if isinstance(error, OSError) and error.filename:
            raise SurvlabError(f"Cannot read {source}: {error.strerror}.") from error
        raise SurvlabError(f"{source} is cut short, damaged, or not a survlab model.") from error
    if is_exposing:
        log.warning(
            "%s has a forest from an earlier survlab, from which most training patients who had "
            "the event can be recognised. Guard it like their records, or fit it again.",
            source,
        )
    return predictor


def _has_exact_forest(model: Fitted) -> bool:
    """Whether any leaves record exact event times, as they did in format 1."""
    if any(_has_exact_forest(part.model) for part in getattr(model, "parts", ())):
        return True
    fits = getattr(model, "fits", ())
    return any(isinstance(getattr(fit, "survival", None), Trees) for fit in fits)


def check_save_path(path: Path, inputs: Sequence[PathLike] = ()) -> None:
    """Only an earlier model may be replaced, so that a slip of the hand costs no table."""
    check_output("save", path, inputs)
    if path.exists() and path.stat().st_size and not is_archive(path):
        raise SurvlabError(f"save={path} exists and is not a model. Choose another name.")


def _try_out(predictor: Predictor) -> None:
    """Predict for one made-up row, so that damage is found here and not halfway through a table."""
    schema, origin = predictor.schema, predictor.origin
    levels = [level for category in schema.categories for level in category.levels]
    texts = [*schema.names, *levels, origin.identifier or "", *origin.outcome.names]
    if not all(
        0 <= c.commonest < len(c.levels) and c.rare_share + c.gap_share >= 0
        for c in schema.categories
    ):
        raise ValueError
    row = schema.made_up_row()
    with np.errstate(all="ignore"):
        predictor.curves(row, slice(None))  # a user's encoder that is missing or changed says so
        try:
            predictor.settings_for(TableSettings, {})
            times = predictor.checked_times([predictor.follow_up, predictor.grid[-1]])
            risk = predictor.summaries(row, times, times[1])[0]
            Oddities.of(schema, row).notes()
        except SurvlabError as error:
            raise ValueError from error
    is_sound = np.isfinite(risk).all() and all(isinstance(text, str) for text in texts)
    if not (is_sound and isinstance(predictor, Predictor) and repr(predictor)):
        raise ValueError
