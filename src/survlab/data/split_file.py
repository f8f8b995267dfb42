"""Splits that someone else drew, read from a file."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pydantic

from survlab.arrays import Ints
from survlab.data.cohort import Cohort
from survlab.data.splits import Share, Split, with_inner_validation
from survlab.errors import SurvlabError
from survlab.tables.numbers import parse_numbers
from survlab.tables.read import Reader
from survlab.tables.table import Table

_COLUMNS = ["set", "iteration", "row_id"]


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class SplitFile:
    """A table with the columns `set` (train or test), `iteration` and `row_id`, both from 1."""

    path: Path
    val: Share = 0.2  # of the training rows, for a model that stops early

    @cached_property
    def table(self) -> pd.DataFrame:
        cells = self._read()
        sets = cells.labels(cells.find("set"))
        table = pd.DataFrame({"set": np.array([*sets.levels, ""])[sets.codes]})
        self._require(cells, "set", table["set"].isin(["train", "test"]), "train or test")
        for name in _COLUMNS[1:]:
            number = pd.Series(parse_numbers(cells, cells.find(name)).values)
            is_whole = number.between(1, 1e9) & (number % 1 == 0)
            self._require(cells, name, is_whole, "a whole number from 1")
            table[name] = number.astype(int)
        repeated = table.duplicated(["iteration", "row_id"])
        self._require(cells, "row_id", ~repeated, "listed once in an iteration")
        for iteration in table.groupby("iteration")["set"].nunique().loc[lambda n: n < 2].index:
            raise SurvlabError(f"{self.path}: iteration {iteration} needs train and test rows.")
        return table.sort_values(["iteration", "row_id"])

    @cached_property
    def settings(self) -> dict[str, str | float]:
        """The file's content stands in for its path."""
        content = self.table.to_csv(index=False, lineterminator="\n").encode()
        return {"hash": hashlib.sha256(content).hexdigest()[:12], "val": self.val}

    def replicas(self, seeds: int) -> list[int]:
        return (self.table["iteration"].unique() - 1).tolist()

    def __call__(self, cohort: Cohort, rows: Ints, seed: int) -> list[Split]:
        """The file's iterations, all under the first seed."""
        if seed:
            return []
        is_kept = np.ones(len(cohort), bool) if cohort.is_kept is None else cohort.is_kept
        if (last := self.table["row_id"].max()) > len(is_kept):
            raise SurvlabError(
                f"{self.path} has row_id {last}, but the data has {len(is_kept)} rows."
            )
        row_id = np.flatnonzero(is_kept)[rows] + 1  # rows that were left out keep their numbers
        splits = []
        for iteration, own in self.table.groupby("iteration"):
            train, test = (
                rows[np.isin(row_id, own.loc[own["set"] == name, "row_id"])]
                for name in ("train", "test")
            )
            if np.isin(cohort.patient[test], cohort.patient[train]).any():
                raise SurvlabError(
                    f"{self.path}: iteration {iteration} has a patient on both sides."
                )
            split = with_inner_validation(cohort, int(iteration) - 1, train, test, self.val)
            splits.append(replace(split, is_random=False))
        return splits

    def _read(self) -> Table:
        try:
            cells = Reader().read(self.path, _COLUMNS)
        except SurvlabError as error:
            raise SurvlabError(
                str(error).replace("Cannot read ", "Cannot read split.path=")
            ) from error
        if not all(map(cells.has, _COLUMNS)):
            raise SurvlabError(f"{self.path} must have the header {','.join(_COLUMNS)}.")
        return cells

    def _require(self, cells: Table, name: str, is_valid: pd.Series, what: str) -> None:
        if (is_bad := ~is_valid.to_numpy()).any():
            row, value = cells.rows[is_bad][0], cells.quote(cells.find(name), is_bad)
            raise SurvlabError(f"{self.path}, row {row}: {name} is {value}, but must be {what}.")
