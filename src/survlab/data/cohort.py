"""A checked table of subjects: features, time and event."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survlab.arrays import Bools, Floats, Ints, pad
from survlab.curves import Outcomes
from survlab.data.encoding import Design
from survlab.data.leaks import refuse_leaks
from survlab.data.outcome import OutcomeColumns
from survlab.errors import SurvlabError, in_rows, unknown_name
from survlab.savable import Savable
from survlab.tables.cells import Labels


@dataclass(frozen=True)
class Origin(Savable):
    """What was understood of the table that a cohort came from. A saved model keeps it."""

    outcome: OutcomeColumns
    identifier: str | None = None
    cause: str | None = None  # like "status=2", if other kinds of event were counted as censored
    left_out: dict[str, str] = field(default_factory=dict)  # by column, why
    reading: dict[str, Any] = field(
        default_factory=dict
    )  # settings that new tables are read by too


@dataclass(frozen=True, eq=False)
class Cohort:
    """N subjects with one right-censored event each. Build it with `from_frame` or `of`."""

    design: Design
    time: Floats  # (N,), above zero
    event: Bools  # (N,)
    patient: Ints  # (N,), numbered from 0; rows that share one stay on one side of a split
    origin: Origin

    @classmethod
    def of(
        cls,
        design: Design,
        time: Floats,
        event: Bools,
        codes: NDArray | None,
        origin: Origin,
    ) -> Self:
        """Times of zero become half the smallest positive time.

        Rows with the same one of `codes` are one patient's; a negative code is nobody else's.
        """
        if not time.any():
            raise SurvlabError(f"Column '{origin.outcome.names[-2]}' has no time above zero.")
        if not event.any():
            raise SurvlabError(f"Column '{origin.outcome.event}' has no event.")
        alone = np.arange(len(time))
        patient = alone if codes is None else pd.factorize(np.where(codes < 0, ~alone, codes))[0]
        time = np.where(time > 0, time, time[time > 0].min() / 2)
        return cls(design, time, event, patient, origin)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        time: str = "time",
        event: str = "event",
        patient: str | None = None,
        drop: Sequence[str] = (),
    ) -> Self:
        """From a clean table, with events as 0 and 1. Its other columns are features, as typed."""
        not_features = [time, event, *drop, *([patient] if patient else [])]
        for column in not_features:
            if column not in frame:
                raise unknown_name("column", column, map(str, frame.columns))
        features = frame.drop(columns=not_features).reset_index(drop=True)
        _check_finite(features.select_dtypes("number"))
        times = pd.to_numeric(frame[time], errors="coerce").to_numpy(float, na_value=np.nan)
        _refuse(time, ~(np.isfinite(times) & (times >= 0)), "a negative, empty or infinite time")
        is_flag = frame[event].isin([0, 1, False, True]).to_numpy()
        _refuse(event, ~is_flag, "a value other than 0 (censored) and 1 (event)")
        return cls.of(
            Design.of_frame(features),
            times,
            frame[event].to_numpy(bool, copy=True),
            pd.factorize(frame[patient])[0] if patient else None,
            Origin(OutcomeColumns(event, time), left_out=dict.fromkeys(drop, "dropped")),
        )

    def without_leaks(self, allow: Sequence[str] = ()) -> Self:
        """The same cohort, unless a column that is not in `allow` restates the outcome."""
        columns = self.design.by_name()
        for name in set(allow) - {*columns, *self.origin.left_out}:
            raise unknown_name("column", name, columns)
        refuse_leaks(columns, self.time, self.event, {}, allow)
        return self

    def __len__(self) -> int:
        return len(self.time)

    @property
    def features(self) -> pd.DataFrame:
        """The numbers, and then the categories."""
        columns = {
            name: pd.Categorical.from_codes(own.codes, own.levels)
            if isinstance(own, Labels)
            else own
            for name, own in self.design.by_name().items()
        }
        return pd.DataFrame(columns, index=range(len(self)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, so that results from a changed table are told apart."""
        digest = hashlib.sha256()
        numbers = np.where(np.isnan(self.design.numbers), np.inf, self.design.numbers)
        for part in (self.time, self.event, self.patient, numbers, self.design.indicators):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()[:12]

    @property
    def outcome_sums(self) -> list[float]:
        """Enough to know these outcomes again in any row order, and nothing of one patient."""
        return [len(self), int(self.event.sum()), float(f"{self.time.sum():.6g}")]

    def outcomes(self, rows: Sequence[Ints]) -> Outcomes:
        """The outcomes of each replica's `rows`, padded to one length."""
        return Outcomes(pad([self.time[r] for r in rows]), pad([self.event[r] for r in rows]))


class Source(Hashable, Protocol):
    """What a file in `conf/data/` builds."""

    @property
    def name(self) -> str:
        """The `dataset` column of the results."""

    def load(self) -> Cohort: ...


def _check_finite(numbers: pd.DataFrame) -> None:
    infinite = np.isinf(numbers.to_numpy(float, na_value=np.nan))
    for column in np.flatnonzero(infinite.any(axis=0)):
        _refuse(numbers.columns[column], infinite[:, column], "an infinite value")


def _refuse(column: Hashable, is_bad: Bools, what: str) -> None:
    if is_bad.any():
        raise SurvlabError(
            f"Column '{column}' has {what} in {in_rows(np.flatnonzero(is_bad) + 1)}."
        )
