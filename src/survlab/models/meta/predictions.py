"""`model=predictions`: curves that were made elsewhere, scored like any model's."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, validate_call

from survlab.arrays import SAME_TIME, Ints
from survlab.curves import Curves, Steps, TabulatedCurves
from survlab.curves.incidences import LEAST_EVENT_FREE, event_free, tabulated
from survlab.data.cohort import Cohort
from survlab.data.prediction_file import read_predictions
from survlab.data.splits import DrawSplits, Split
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.errors import SurvlabError, first_few
from survlab.models.base import Fitted, SurvivalModel, Training
from survlab.tables.spelling import plain

_ROUNDING = 1e-6  # by which a curve may rise, or incidences add up to more than one


class Predictions(SurvivalModel):
    """A table with a row for each `replica`, `row_id` and `time`, and the `survival` there.

    A split's times are its anchors, and the job's interpolators fill in between them. With
    competing risks it has a `cause` too, and its `incidence` in place of `survival`.
    """

    predicts_any_row = False
    honours = ("causes", "entry", "weights", "strata")  # the last two, by the other program

    @validate_call(config=ConfigDict(coerce_numbers_to_str=True))
    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name = path.expanduser(), name

    @cached_property
    def by_replica(self) -> dict[int, dict[str, pd.DataFrame]]:
        """Each one's 1 - F_k by cause, as `row_id` by `time`, from time zero.

        With no causes that is the survival, and its name is empty.
        """
        table = read_predictions(self.path)
        return {int(r): self._as_curves(rows, r) for r, rows in table.groupby("replica")}

    def describe(self) -> tuple[str, dict[str, Any]]:
        digest = hashlib.sha256()
        for replica, by_cause in self.by_replica.items():
            for cause, curves in by_cause.items():
                digest.update(cause.encode())
                for part in (replica, curves.index, curves.columns, curves):
                    digest.update(np.ascontiguousarray(part, float).data)
        return self.name or "predictions", {"file": self.path.name, "hash": digest.hexdigest()[:12]}

    def check_reach(self, cohort: Cohort, draw: DrawSplits, horizon: float | None) -> None:
        for split in draw():
            curves = self._for_split(cohort, split)[0]
            observed = Stack(cohort, [split], horizon=horizon).observed["test"]
            last_scored = observed.recorded.entry.max() + observed.grid[0, -1]
            needed = min(last_scored, cohort.time[split.train].max())
            if curves.columns[-1] < needed * (1 - 1e6 * SAME_TIME):
                raise SurvlabError(
                    f"{self.path}: the curves of replica {split.replica} end at "
                    f"{curves.columns[-1]:g}, but scores need them up to {needed:g}."
                )

    def check_savable(self) -> None:
        raise SurvlabError("model=predictions knows only its file's rows, and cannot be saved.")

    def learn(self, stack: Stack, training: Training) -> Fitted:
        curves = [self._for_split(stack.cohort, split) for split in stack.splits]
        notes = {
            replica: note
            for replica, by_cause in zip(stack.replicas, curves, strict=True)
            if (note := "; ".join(_doubts(by_cause, stack.cohort)))
        }
        train = stack.train.outcomes
        populations = train.kaplan_meier, train.aalen_johansen
        return _Listed(curves, stack.cohort.row_ids, *populations, interp=self.interp, notes=notes)

    def _for_split(self, cohort: Cohort, split: Split) -> list[pd.DataFrame]:
        """In the order of the cohort's causes."""
        if (by_cause := self.by_replica.get(split.replica)) is None:
            raise SurvlabError(
                f"{self.path} has no replica {split.replica}, only {first_few(self.by_replica)}. "
                "They count from 0. Give the same seeds and split as those that it was made for."
            )
        causes = [*map(plain, cohort.origin.causes)] or [""]
        if set(causes) != set(by_cause):
            raise SurvlabError(
                f"{self.path}: replica {split.replica} has {_quantities(by_cause)}, but this "
                f"cohort needs {_quantities(causes)}. data.causes names a cohort's competing risks."
            )
        curves = [by_cause[cause] for cause in causes]
        tested = cohort.row_ids[split.test]
        if len(differing := np.setxor1d(tested, curves[0].index)):
            raise SurvlabError(
                f"{self.path}: replica {split.replica} must have the split's test rows and no "
                f"others, but differs in row_id {first_few(differing)}. They count from 1. "
                "keep=splits writes survlab's splits, and split=file reads yours."
            )
        return curves

    def _as_curves(self, rows: pd.DataFrame, replica: int) -> dict[str, pd.DataFrame]:
        def refuse(is_bad: pd.Series, what: str) -> None:
            if is_bad.any():
                raise SurvlabError(
                    f"{self.path}: replica {replica}, row_id {is_bad.idxmax()} {what}."
                )

        has_causes, by_cause = "cause" in rows, {}
        times, row_ids = rows["time"].nunique(), np.unique(rows["row_id"])
        for cause, of_cause in rows.groupby("cause", observed=True) if has_causes else [("", rows)]:
            by_row = of_cause.groupby("row_id")["time"]
            refuse(by_row.nunique() < by_row.size(), "has a time twice")
            sizes = by_row.size().reindex(row_ids, fill_value=0)
            lacks = f"lacks a time for the cause '{cause}'" if has_causes else "lacks a time"
            refuse(sizes < times, f"{lacks} that other rows have")
            curves = of_cause.pivot(index="row_id", columns="time", values="survival")
            curves = curves.drop(columns=0, errors="ignore")
            curves.insert(0, 0.0, 1.0)
            fault = "has an incidence that falls" if has_causes else "has a curve that rises"
            refuse((curves.diff(axis=1) > _ROUNDING).any(axis=1), fault)
            by_cause[cause] = curves.cummin(axis=1)
        return by_cause


def _doubts(by_cause: list[pd.DataFrame], cohort: Cohort) -> Iterator[str]:
    """What the user should know of one replica's curves."""
    if np.sum([1 - cause.iloc[:, -1] for cause in by_cause], axis=0).max() > 1 + _ROUNDING:
        yield "the incidences of some rows add up to more than one"
    if cohort.entry is not None:
        entry = cohort.entry[cohort.row_ids.searchsorted(by_cause[0].index)]
        at_entry = np.arange(len(entry)), by_cause[0].columns.searchsorted(entry, "right") - 1
        left = event_free([cause.to_numpy()[at_entry] for cause in by_cause])
        if (left <= LEAST_EVENT_FREE * (len(by_cause) > 1)).any():
            yield "some curves are at zero by their row's entry, and predict an event at once"


def _quantities(causes: Collection[str]) -> str:
    return "survival" if "" in causes else f"the incidence of {first_few(causes)}"


@dataclass(frozen=True, eq=False)
class _Listed(Fitted):
    curves: list[list[pd.DataFrame]]  # by replica and cause
    row_ids: Ints
    population: Steps
    populations: tuple[Steps, ...]

    def predict(self, subjects: Subjects) -> Curves:
        by_cause = [self._of_cause(k, subjects) for k in range(len(self.populations))]
        tables = [curves.survival for curves in by_cause]
        return tabulated(by_cause[0].anchors, self.population, self.populations, tables)

    def _of_cause(self, k: int, subjects: Subjects) -> TabulatedCurves:
        assert subjects.rows is not None
        listed = [by_cause[k] for by_cause in self.curves]
        # Padding is not listed. It gets the last row's curve, and counts for nothing.
        tables = (
            curves.to_numpy()[curves.index.get_indexer(self.row_ids[rows])].T
            for curves, rows in zip(listed, subjects.rows, strict=True)
        )
        anchors = [curves.columns.to_numpy(float) for curves in listed]
        return TabulatedCurves.of_replicas(anchors, tables, self.populations[k])
