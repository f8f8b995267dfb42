"""Reading a cohort to describe it, and parting its rows by a column."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survlab.advice import override
from survlab.arrays import Floats
from survlab.data.cohort import Cohort, Source
from survlab.data.description import listed
from survlab.data.follow_up.rows import Followed
from survlab.data.rare_levels import FEWEST_PATIENTS, POOL, pooled
from survlab.data.user.leaks import entry
from survlab.data.user.leaks.sample import Sample
from survlab.data.user.source import FileSource, FrameSource, Selection
from survlab.errors import SurvlabError, unknown_name
from survlab.tables.cells import Labels
from survlab.tables.read import Rows
from survlab.tables.spelling import UNRECORDED, plain
from survlab.tables.table import Table

MOST_GROUPS = 12


@dataclass(frozen=True, eq=False)
class Grouping:
    column: str
    labels: Labels  # for each of the cohort's rows

    def part(self, rows: Followed) -> tuple[dict[str, Followed], list[str]]:
        """Each group's rows by its name, the reference first; and sentences on rows in none."""
        labels = replace(self.labels, codes=self.labels.codes[rows.position])
        labels = labels.merged(
            {level for level, count in zip(labels.levels, labels.counts, strict=True) if not count}
        )
        if len(labels.levels) > MOST_GROUPS:
            raise SurvlabError(
                f"by={self.column} has {len(labels.levels):,} values, and at most {MOST_GROUPS} "
                "groups can be shown. Add a column of bands, merge values with data.recode, or "
                "choose some with data.where."
            )
        notes = []
        if gaps := np.count_nonzero(labels.codes < 0):
            notes.append(
                f"'{self.column}' is empty in {gaps:,} of {len(rows):,} rows. They count in the "
                "whole cohort, but in no group and no test."
            )
        labels, rare = pooled(labels, np.unique(rows.patient, return_inverse=True)[1])
        if rare:
            fate = f"are pooled as {POOL}" if POOL in labels.levels else "are in no group"
            notes.append(f"Values of '{self.column}' with under {FEWEST_PATIENTS} patients {fate}.")
        if len(labels.levels) < 2:
            raise SurvlabError(
                f"by={self.column} needs two groups of at least {FEWEST_PATIENTS} patients."
            )
        levels = sorted(labels.levels, key=lambda v: (v != labels.reference, *natural_order(v)))
        return {labels.spelled(v): rows.only(labels.is_one_of({v})) for v in levels}, notes


def natural_order(level: str) -> tuple[bool, float, str]:
    """A key that puts 2 before 10, and the pool last."""
    number = float(level) if re.fullmatch(r"-?\d+(\.\d+)?", level) else np.inf
    return level == POOL, number, re.sub(r"\d+", lambda digits: digits[0].zfill(12), level)


def read_groups(source: Source, by: str | None) -> tuple[Cohort, Grouping | None]:
    """A user's columns may restate the outcome, and `by` need be no feature."""
    if isinstance(source, FileSource):
        return _read_own(source, source.path, by)
    if isinstance(source, FrameSource):
        return _read_own(source.selection, source.frame, by)
    cohort = source.load()
    if by is None:
        return cohort, None
    columns = cohort.design.by_name()
    if by not in columns:
        raise unknown_name("column", by, columns)
    return cohort, Grouping(by, as_labels(columns[by]))


def as_labels(values: Floats | Labels) -> Labels:
    if isinstance(values, Labels):
        return values
    codes, distinct = pd.factorize(values, sort=True)
    return Labels(codes, [f"{value:.12g}" for value in distinct])


def _read_own(selection: Selection, rows: Rows, by: str | None) -> tuple[Cohort, Grouping | None]:
    if selection.arrays is not None:
        raise SurvlabError("This command has no use for data.arrays. Leave it out.")
    cohort, table = selection.cohort_and_table(rows, may_leak=True)
    notes = (*cohort.origin.notes, *_entry_warnings(cohort, table, selection))
    cohort = replace(cohort, origin=replace(cohort.origin, notes=notes))
    if by is None:
        return cohort, None
    column = table.find(by)
    if selection.strata and table.find(selection.strata) == column:
        raise SurvlabError("by and data.strata name one column, so no stratum has two groups.")
    labels = table.labels(column).merged(UNRECORDED)
    for name, level in selection.reference:
        if table.find(name) == column:
            labels = replace(labels, reference=plain(level))
    return cohort, Grouping(table.names[column], labels)


def _entry_warnings(cohort: Cohort, table: Table, selection: Selection) -> list[str]:
    """A leak harms no curve, but an entry time that is overlooked does."""
    columns = cohort.design.by_name()
    if cohort.entry is not None or not columns:
        return []
    allowed = [table.names[column] for column in table.find_all(selection.allow)]
    spells = replace(cohort.spells, cause=cohort.event)
    names = [*entry.find(Sample.of(columns, spells, np.arange(len(cohort)), {}, allowed))]
    if not names:
        return []
    return [
        f"{listed(names)} may say when rows came under observation. If so, these curves overstate "
        f"survival: add {override('data.entry', names[0])}. If not, list it in data.allow."
    ]
