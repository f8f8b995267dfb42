"""A checked table of subjects: features, time and event."""

import hashlib
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from survlab.arrays import Bools, Floats, Ints, pad
from survlab.curves import Outcomes
from survlab.curves.traits import Trait
from survlab.data import frames
from survlab.data.encoding import Design
from survlab.data.outcome import OutcomeColumns
from survlab.data.rare_levels import pooled
from survlab.data.row_arrays import RowArrays
from survlab.data.spells import Spells, landmark_note
from survlab.data.split_column import SplitColumn
from survlab.data.user.leaks import refuse_leaks
from survlab.errors import SurvlabError, unknown_name
from survlab.regression.likelihood import RiskSets, Ties
from survlab.savable import Savable
from survlab.tables.cells import Labels
from survlab.tables.spelling import plain


@dataclass(frozen=True)
class Origin(Savable):
    """What was understood of the table that a cohort came from. A saved model keeps it."""

    outcome: OutcomeColumns
    identifier: str | None = None
    cause: str | None = None  # like "status=2", if other kinds of event were counted as censored
    left_out: dict[str, str] = field(default_factory=dict)  # by column, why
    reading: dict[str, Any] = field(default_factory=dict)  # settings that hold for new tables too
    notes: tuple[str, ...] = ()  # on the rows that were left out, and the like
    event_is: tuple[str, ...] = ("1",)  # the event column's values that were taken for the event
    censoring_is: tuple[str, ...] | None = None  # and its other common values, `plain`
    causes: tuple[str, ...] = ()  # the names of causes 1, 2, ..., if several compete
    strata: tuple[str, ...] = ()  # the names of strata 0, 1, ..., if there are any
    until: float | None = None  # where follow-up was cut, on the table's own scale
    landmark: float | None = None  # the time on that scale from which the cohort's clock runs

    @property
    def window(self) -> str:
        """For a message, the part of the table's follow-up that the cohort has, if not all."""
        after = "" if self.landmark is None else f" after landmark={self.landmark:g}"
        return after if self.until is None else f"{after} up to data.until={self.until:g}"


@dataclass(frozen=True, eq=False)
class Cohort:
    """N rows, each followed to an event or a censoring. Build it with `from_frame` or `of`."""

    design: Design
    time: Floats  # (N,), above zero
    cause: Ints | Bools  # (N,): 0 if censored, or else the event's cause, from 1
    patient: Ints  # (N,), numbered from 0; rows that share one stay on one side of a split
    origin: Origin
    rare_levels: Mapping[str, list[str]]  # by column; for the terminal alone
    is_kept: Bools | None = None  # for each row of the table, if only some are in the cohort
    arrays: RowArrays | None = None  # at positions (N,)
    entry: Floats | None = None  # (N,), from zero and below `time`
    weight: Floats | None = None  # (N,), above zero
    stratum: Ints | None = None  # (N,), positions in `origin.strata`
    split_column: SplitColumn | None = None
    has_events_at_zero: bool = False  # which `time` has at half its smallest other value

    @classmethod
    def of(
        cls,
        columns: frames.Columns,
        time: Floats,
        cause: Ints | Bools,
        patient: Ints,
        origin: Origin,
        trusted: Collection[str] = (),
        *,
        is_public: bool = False,
        entry: Floats | None = None,
        weight: Floats | None = None,
        stratum: Ints | None = None,
    ) -> Self:
        """Rare levels are pooled and outliers capped, unless the cohort `is_public`.

        `trusted` columns keep their outliers. Times that differ only by rounding become one, and
        times of zero become half the smallest positive time.
        """
        if not time.any():
            raise SurvlabError(f"Column '{origin.outcome.ends[0]}' has no time above zero.")
        if not cause.any():
            raise SurvlabError(f"Column '{origin.outcome.event}' has no event{origin.window}.")
        features, rare_levels = [], {}
        for name, values in columns:
            if isinstance(values, Labels) and not is_public:
                values, rare_levels[name] = pooled(values, patient)
            features.append((name, values))
        if is_public:
            trusted = {name for name, _ in columns}
        else:
            trusted = {
                name for name, values in columns if name in trusted and not _is_category(values)
            }
        spells = Spells(time, cause, patient, entry).tied()
        time, entry = spells.time, spells.entry
        return cls(
            Design.of(features, patient, trusted),
            np.where(time > 0, time, time[time > 0].min() / 2),
            cause,
            patient,
            origin,
            {name: levels for name, levels in rare_levels.items() if levels},
            entry=entry,
            weight=weight,
            stratum=stratum,
            has_events_at_zero=bool(cause[time == 0].any()),
        )

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        time: str = "time",
        event: str = "event",
        patient: str | None = None,
        drop: Sequence[str] = (),
        causes: Sequence[Hashable] = (),
        entry: str | None = None,
        weights: str | None = None,
        strata: str | None = None,
        landmark: float | None = None,
        is_public: bool = False,
    ) -> Self:
        """From a clean table. Its other columns are features, as typed.

        Its `event` is 0 for a censoring, and else 1 or one of `causes`.
        """
        names = tuple(map(str, causes))
        outcome = OutcomeColumns(
            event, time, causes=names, entry=entry, weights=weights, strata=strata
        )
        not_features = [*outcome.names, *drop, *([patient] if patient else [])]
        for column in not_features:
            if column not in frame:
                raise unknown_name("column", column, map(str, frame.columns))
        frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        spells, is_kept = frames.read_spells(frame, outcome, causes, patient), None
        origin = Origin(
            outcome,
            left_out=dict.fromkeys(drop, "dropped"),
            event_is=names or ("1",),
            causes=names if len(names) > 1 else (),
        )
        if landmark is not None:
            is_kept, spells = spells.at_landmark(landmark)
            frame = frame[is_kept]
            origin = replace(origin, landmark=landmark, notes=(landmark_note(landmark, is_kept),))
        features = frame.drop(columns=not_features)
        frames.check_finite(features)
        stratum, levels = frames.read_strata(frame[strata]) if strata else (None, ())
        cohort = cls.of(
            frames.typed_columns(features),
            spells.time,
            spells.cause,
            frames.read_patients(frame, patient),
            replace(origin, strata=levels),
            is_public=is_public,
            entry=spells.entry,
            weight=frames.read_weights(frame[weights]) if weights else None,
            stratum=stratum,
        )
        cohort.check_causes_occur()
        return replace(cohort, is_kept=is_kept)

    def check_causes_occur(self) -> None:
        """A model needs events of each cause to learn from, though none to be scored."""
        origin = self.origin
        for name, events in zip(origin.causes, self.events_by_cause, strict=False):
            if not events:
                raise SurvlabError(
                    f"data.causes lists {name!r}, but no row of '{origin.outcome.event}' has that "
                    f"event{origin.window}. Leave it out of the list."
                )

    def without_leaks(self, dropped: Mapping[str, Any], allow: Sequence[str]) -> Self:
        """The same cohort, unless a column that is not in `allow` restates the outcome."""
        columns = self.design.by_name()
        if unknown := set(allow) - {*columns, *self.origin.left_out}:
            raise unknown_name("column", min(unknown), columns)
        spells = self.spells
        outcomes = [spells, spells.overall()] if self.has_start_stop_rows else [spells]
        refuse_leaks(columns, outcomes, dropped, allow)
        return self

    def with_split_column(self, column: SplitColumn) -> Self:
        """`column` must not be among its features."""
        left_out = self.origin.left_out | {column.name: "in split.by"}
        origin = replace(self.origin, left_out=left_out, notes=self.origin.notes + column.notes)
        return replace(self, origin=origin, split_column=column)

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def event(self) -> Bools:
        """Of any cause, (N,)."""
        return self.cause > 0

    @property
    def spells(self) -> Spells:
        return Spells(self.time, self.cause, self.patient, self.entry)

    @property
    def causes(self) -> int:
        return max(1, len(self.origin.causes))

    @property
    def events_by_cause(self) -> Ints:
        """How many rows have each, (K,)."""
        return np.bincount(self.cause, minlength=self.causes + 1)[1:]

    @cached_property
    def traits(self) -> tuple[Trait, ...]:
        """What a model or a metric must honour, beyond one right-censored event."""
        has: dict[Trait, bool] = {
            "causes": self.causes > 1,
            "entry": self.entry is not None and bool(self.entry.any()),
            "weights": self.weight is not None,
            "strata": len(self.origin.strata) > 1,
        }
        return tuple(trait for trait in has if has[trait])

    @cached_property
    def has_start_stop_rows(self) -> bool:
        """Whether some row begins once another of its patient's has ended."""
        if self.entry is None:
            return False
        _, _, step = self.spells.steps()
        return bool((step >= 0).any())

    @cached_property
    def by_cause(self) -> list[Cohort]:
        """For each cause, the cohort in which the other causes are censorings."""
        origin = replace(self.origin, causes=())
        return [replace(self, cause=self.cause == k + 1, origin=origin) for k in range(self.causes)]

    @property
    def features(self) -> pd.DataFrame:
        """The numbers, and then the categories."""
        columns = {
            name: pd.Categorical.from_codes(values.codes, values.levels)
            if isinstance(values, Labels)
            else values
            for name, values in self.design.by_name().items()
        }
        return pd.DataFrame(columns, index=range(len(self)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, so that results from a changed table are told apart."""
        digest = hashlib.sha256()
        numbers = np.where(np.isnan(self.design.numbers), np.inf, self.design.numbers)
        design = self.design
        names = [*map(plain, design.names)]  # hazard ratios are stored under them
        digest.update(repr(names).encode())
        categories = design.codes, design.is_reference
        for part in (self.time, self.cause, self.patient, numbers, *categories):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part).data)
        for name in ("entry", "weight", "stratum"):
            if (part := getattr(self, name)) is not None:
                digest.update(name.encode() + np.ascontiguousarray(part, float).tobytes())
        if self.origin.causes:  # results are stored under their names
            digest.update(repr(self.origin.causes).encode())
        if self.split_column:
            digest.update(self.split_column.fingerprint)
        if self.arrays:
            digest.update(self.arrays.fingerprint.encode())
        return digest.hexdigest()[:12]

    @cached_property
    def row_ids(self) -> Ints:
        """Each row's number (N,) in its table, from 1. Rows that were left out keep theirs."""
        return 1 + (np.arange(len(self)) if self.is_kept is None else np.flatnonzero(self.is_kept))

    def outcome_sums(self, rows: Ints | slice = slice(None)) -> list[float]:
        """Enough to know these outcomes again in any row order, and nothing of one patient."""
        time = self.time[rows]
        return [len(time), int(self.event[rows].sum()), float(f"{time.sum():.6g}")]

    def outcomes(self, rows: Sequence[Ints]) -> Outcomes:
        """The outcomes of each replica's `rows`, padded to one length.

        A replica's weights have mean one, so that their unit changes no penalty.
        """

        def padded(values: Any) -> Any:
            return None if values is None else pad([values[r] for r in rows])

        time, cause, entry, weight, stratum = map(
            padded, (self.time, self.cause, self.entry, self.weight, self.stratum)
        )
        if weight is not None and weight.size:
            weight = weight / weight.mean(axis=1, keepdims=True, where=time > 0)
        strata = max(1, len(self.origin.strata))
        is_delayed = "entry" in self.traits
        return Outcomes(time, cause, entry, weight, stratum, self.causes, strata, is_delayed)

    def risk_sets(self, rows: Ints, ties: Ties = "breslow") -> RiskSets:
        """Of these rows, for an event of any cause."""
        return self.outcomes([rows]).risk_sets(ties)[0]


class Source(Hashable, Protocol):
    """What a file in `conf/data/` builds."""

    @property
    def name(self) -> str:
        """The `dataset` column of the results."""

    def load(self) -> Cohort: ...


def _is_category(values: Floats | Labels) -> bool:
    return isinstance(values, Labels)
