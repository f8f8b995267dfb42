"""Splits that someone else drew, read from a file."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pydantic
from numpy.typing import ArrayLike

from survlab.arrays import Ints
from survlab.data.cohort import Cohort
from survlab.data.splits import Share, Split, with_inner_validation
from survlab.errors import SurvlabError
from survlab.tables.numbers import parse_numbers
from survlab.tables.read import Reader
from survlab.tables.table import Table

_SETS = ["train", "val", "test"]
_COLUMNS = ["set", "iteration", "row_id"]


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class SplitFile:
    """A table with the columns `set`, `iteration` and `row_id`, the last two from 1.

    `set` is train or test, or val if every iteration has its validation rows listed.
    """

    path: Path
    val: Share = 0.2  # of the training rows, for a model that stops early

    @cached_property
    def table(self) -> pd.DataFrame:
        cells = self._read()
        sets = cells.labels(cells.find("set"))
        table = pd.DataFrame({"set": np.array([*sets.levels, ""])[sets.codes]})
        require(self.path, cells, cells.find("set"), table["set"].isin(_SETS), "train, val or test")
        for name in _COLUMNS[1:]:
            number = pd.Series(parse_numbers(cells, cells.find(name)).values)
            is_whole = number.between(1, 1e9) & (number % 1 == 0)
            require(self.path, cells, cells.find(name), is_whole, "a whole number from 1")
            table[name] = number.astype(int)
        repeated = table.duplicated(["iteration", "row_id"])
        require(self.path, cells, cells.find("row_id"), ~repeated, "listed once in an iteration")
        needed = _SETS if (table["set"] == "val").any() else ["train", "test"]
        is_short = table.groupby("iteration")["set"].nunique() < len(needed)
        if is_short.any():
            listed = f"{', '.join(needed[:-1])} and test"
            raise SurvlabError(f"{self.path}: iteration {is_short.idxmax()} needs {listed} rows.")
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
        count = len(cohort if cohort.is_kept is None else cohort.is_kept)
        if (last := self.table["row_id"].max()) > count:
            raise SurvlabError(f"{self.path} has row_id {last}, but the data has {count} rows.")
        splits = []
        for iteration, listed in self.table.groupby("iteration"):
            train, val, test = (
                rows[np.isin(cohort.row_ids[rows], listed.loc[listed["set"] == name, "row_id"])]
                for name in _SETS
            )
            patients = np.concatenate([np.unique(cohort.patient[s]) for s in (train, val, test)])
            if len(np.unique(patients)) < len(patients):
                raise SurvlabError(
                    f"{self.path}: iteration {iteration} has a patient on both sides."
                )
            replica = int(iteration) - 1
            if len(val):
                split = Split(replica, train, val, test)
            else:
                split = with_inner_validation(cohort, replica, train, test, self.val)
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


def require(path: Path, cells: Table, column: int, is_valid: ArrayLike, what: str) -> None:
    """Refuse the file's first row that is not valid, saying `what` the column must be."""
    if (is_bad := ~np.asarray(is_valid)).any():
        row, name, value = cells.rows[is_bad][0], cells.names[column], cells.quote(column, is_bad)
        value = "empty" if cells.columns[column][int(is_bad.argmax())].as_py() is None else value
        raise SurvlabError(f"{path}, row {row}: {name} is {value}, but must be {what}.")


def split_table(cohort: Cohort, split: Split) -> pd.DataFrame:
    """One split in the form that `SplitFile` reads."""
    split = split.without_early_stopping
    sizes = [len(split.train), len(split.val), len(split.test)]
    columns = [np.repeat(_SETS, sizes), split.replica + 1, cohort.row_ids[split.rows]]
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))
