"""`model=predictions`: curves that were made elsewhere, scored like any model's."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, validate_call

from survlab.arrays import SAME_TIME, Ints
from survlab.curves import Curves, Steps, TabulatedCurves
from survlab.curves.traits import Trait
from survlab.data.cohort import Cohort
from survlab.data.prediction_file import read_predictions
from survlab.data.screening import Screen
from survlab.data.splits import DrawSplits, Split
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.errors import SurvlabError, first_few
from survlab.models.base import Fitted, SurvivalModel, Training

_ROUNDING = 1e-6  # by which a curve may rise


class Predictions(SurvivalModel):
    """A table with a row for each `replica`, `row_id` and `time`, and the `survival` there.

    A split's times are its anchors, and the job's interpolators fill in between them.
    """

    predicts_any_row = False

    @validate_call(config=ConfigDict(coerce_numbers_to_str=True))
    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name = path.expanduser(), name

    @cached_property
    def by_replica(self) -> dict[int, pd.DataFrame]:
        """Each one's survival, as `row_id` by `time`, from time zero."""
        table = read_predictions(self.path)
        return {int(r): self._as_curves(rows, r) for r, rows in table.groupby("replica")}

    def describe(self) -> tuple[str, dict[str, Any]]:
        digest = hashlib.sha256()
        for replica, curves in self.by_replica.items():
            for part in (replica, curves.index, curves.columns, curves):
                digest.update(np.ascontiguousarray(part, float).data)
        return self.name or "predictions", {"file": self.path.name, "hash": digest.hexdigest()[:12]}

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        for split in draw():
            curves = self._for_split(cohort, split)
            grid_end = Stack(cohort, [split]).observed["test"].grid[0, -1]
            needed = min(grid_end, cohort.time[split.train].max())
            if curves.columns[-1] < needed * (1 - 1e6 * SAME_TIME):
                raise SurvlabError(
                    f"{self.path}: the curves of replica {split.replica} end at "
                    f"{curves.columns[-1]:g}, but scores need them up to {needed:g}."
                )

    def unhonoured(self, traits: Collection[Trait]) -> list[Trait]:
        """Weights and strata were the other program's to honour. The file has no causes."""
        return [trait for trait in traits if trait == "causes"]

    def check_savable(self) -> None:
        raise SurvlabError("model=predictions knows only its file's rows, and cannot be saved.")

    def learn(self, stack: Stack, training: Training) -> Fitted:
        curves = [self._for_split(stack.cohort, split) for split in stack.splits]
        population = stack.train.outcomes.kaplan_meier
        return _Listed(curves, stack.cohort.row_ids, population, interp=self.interp)

    def _for_split(self, cohort: Cohort, split: Split) -> pd.DataFrame:
        if (curves := self.by_replica.get(split.replica)) is None:
            raise SurvlabError(
                f"{self.path} has no replica {split.replica}, only {first_few(self.by_replica)}. "
                "They count from 0. Give the same seeds and split as those that it was made for."
            )
        tested = cohort.row_ids[split.test]
        if len(differing := np.setxor1d(tested, curves.index)):
            raise SurvlabError(
                f"{self.path}: replica {split.replica} must have the split's test rows and no "
                f"others, but differs in row_id {first_few(differing)}. They count from 1. "
                "keep=splits writes survlab's splits, and split=file reads yours."
            )
        return curves

    def _as_curves(self, rows: pd.DataFrame, replica: int) -> pd.DataFrame:
        def refuse(is_bad: pd.Series, what: str) -> None:
            if is_bad.any():
                raise SurvlabError(
                    f"{self.path}: replica {replica}, row_id {is_bad.idxmax()} {what}."
                )

        by_row = rows.groupby("row_id")["time"]
        refuse(by_row.nunique() < by_row.size(), "has a time twice")
        refuse(by_row.size() < rows["time"].nunique(), "lacks a time that other rows have")
        curves = rows.pivot(index="row_id", columns="time", values="survival")
        curves = curves.drop(columns=0, errors="ignore")
        curves.insert(0, 0.0, 1.0)
        refuse((curves.diff(axis=1) > _ROUNDING).any(axis=1), "has a curve that rises")
        return curves.cummin(axis=1)


@dataclass(frozen=True, eq=False)
class _Listed(Fitted):
    curves: list[pd.DataFrame]
    row_ids: Ints
    population: Steps

    def predict(self, subjects: Subjects) -> Curves:
        assert subjects.rows is not None
        # Padding is not listed. It gets the last row's curve, and counts for nothing.
        tables = (
            curves.to_numpy()[curves.index.get_indexer(self.row_ids[rows])].T
            for curves, rows in zip(self.curves, subjects.rows, strict=True)
        )
        anchors = [curves.columns.to_numpy(float) for curves in self.curves]
        return TabulatedCurves.of_replicas(anchors, tables, self.population)
