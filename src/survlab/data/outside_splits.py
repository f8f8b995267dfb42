"""Splits whose test rows are from another place, or a later time, than their training rows."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
import pydantic

from survlab.arrays import Bools, Ints
from survlab.data.cohort import Cohort, Source
from survlab.data.rare_levels import FEWEST_PATIENTS
from survlab.data.split_column import SplitBy, SplitColumn
from survlab.data.splits import Share, Split, with_inner_validation
from survlab.data.user.source import FileSource, FrameSource
from survlab.errors import SurvlabError, TooFewEventsError, unknown_name

_SETTINGS = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
_LATER_SHARE = 0.25
_FIRST_DAY = datetime.date(1970, 1, 1)


@dataclass(frozen=True)
class ColumnSplitter:
    """Splits by the column `by`. No seed changes them, so they all belong to the first."""

    by: str
    val: Share = 0.2  # of the training rows, for a model that stops early
    is_ordered: ClassVar[bool]

    @property
    def split_by(self) -> SplitBy:
        return SplitBy(self.by, self.is_ordered)

    def suited_to(self, cohort: Cohort) -> ColumnSplitter:
        return self

    def replicas(self, seeds: int) -> Sequence[int]:
        return [0]

    def __call__(self, cohort: Cohort, rows: Ints, seed: int) -> list[Split]:
        if seed:
            return []
        return [
            self._split(cohort, replica, name, rows[~is_tested[rows]], rows[is_tested[rows]])
            for replica, (name, is_tested) in enumerate(self.tested(cohort).items())
        ]

    def tested(self, cohort: Cohort) -> dict[str, Bools]:
        """Each split's test rows (N,), by their name."""
        raise NotImplementedError

    def _split(self, cohort: Cohort, replica: int, name: str, train: Ints, test: Ints) -> Split:
        stratum = cohort.stratum
        if stratum is not None and len(unseen := np.setdiff1d(stratum[test], stratum[train])):
            raise SurvlabError(
                f"The stratum '{cohort.origin.strata[unseen[0]]}' is only among the test rows "
                f"'{name}', so no model of the others has a curve for it. Merge the strata."
            )
        try:
            split = with_inner_validation(cohort, replica, train, test, self.val)
        except TooFewEventsError as error:
            raise SurvlabError(f"Without the test rows '{name}': {error}") from error
        return replace(split, is_random=False, group=name)


@pydantic.dataclasses.dataclass(frozen=True, config=_SETTINGS)
class LeaveGroupOut(ColumnSplitter):
    """A split for each group, which tests it and trains on all the others."""

    is_ordered: ClassVar[bool] = False

    def suited_to(self, cohort: Cohort) -> ColumnSplitter:
        return _CountedGroups(self.by, self.val, len(_column(cohort).groups))

    def tested(self, cohort: Cohort) -> dict[str, Bools]:
        column = _column(cohort)
        return {name: column.values == k for k, name in enumerate(column.groups)}


@pydantic.dataclasses.dataclass(frozen=True, config=_SETTINGS)
class _CountedGroups(LeaveGroupOut):
    count: int = 1

    def replicas(self, seeds: int) -> Sequence[int]:
        return range(self.count)


@pydantic.dataclasses.dataclass(frozen=True, config=_SETTINGS)
class Temporal(ColumnSplitter):
    """One split, which tests the rows from `at` on, or the latest share `test` of the patients.

    Equal values stay on one side, so the share is the nearest that they allow.
    """

    test: Share | None = None
    at: Annotated[float, pydantic.Field(strict=True)] | str | datetime.date | None = None
    is_ordered: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.test is not None and self.at is not None:
            raise SurvlabError("Give split.test or split.at, not both.")

    def tested(self, cohort: Cohort) -> dict[str, Bools]:
        column = _column(cohort)
        one_each = np.unique(cohort.patient, return_index=True)[1]
        values, patients = np.unique(column.values[one_each], return_counts=True)
        if len(values) < 2:
            raise SurvlabError(f"split=temporal needs several values of '{self.by}'. It has one.")
        if self.at is None:
            later = 1 - patients.cumsum()[:-1] / patients.sum()
            position = 1 + np.abs(later - (self.test or _LATER_SHARE)).argmin()
            first, can_be_shown = values[position], patients[position] >= FEWEST_PATIENTS
        else:
            first, can_be_shown = self._first_tested(column), True
        if not values[0] < first <= values[-1]:
            side = "before it to train on" if first <= values[0] else "from then on to test"
            raise SurvlabError(f"split.at leaves no row of '{self.by}' {side}.")
        # A value that few patients have, such as a date, could identify them.
        name = f"{self.by} from {_text(first, column)}" if can_be_shown else f"later {self.by}"
        return {name: column.values >= first}

    def _first_tested(self, column: SplitColumn) -> float:
        try:
            if not column.is_date:
                return float(str(self.at))
            return (datetime.date.fromisoformat(str(self.at)) - _FIRST_DAY).days
        except ValueError:
            needed = "a date like 2015-07-01" if column.is_date else "a number"
            raise SurvlabError(f"split.at must be {needed}, as '{self.by}' is.") from None


def load_with_column(source: Source, by: SplitBy | None) -> Cohort:
    """The source's cohort, with the column `by` set aside for a splitter."""
    if by is None:
        return source.load()
    if isinstance(source, FileSource | FrameSource):
        return source.load(by)
    cohort = source.load()
    features = cohort.design.by_name()
    if by.name not in features:
        raise unknown_name("column for split.by", by.name, features)
    column = by.take(features[by.name], cohort.patient, cohort.row_ids)
    return replace(cohort, design=cohort.design.without(by.name)).with_split_column(column)


def _column(cohort: Cohort) -> SplitColumn:
    assert cohort.split_column, "the cohort must come from load_with_column"
    return cohort.split_column


def _text(value: float, column: SplitColumn) -> str:
    return str(_FIRST_DAY + datetime.timedelta(value)) if column.is_date else f"{value:.10g}"
