"""What a patient's several rows are: visits, two eyes, stacked endpoints or start-stop rows."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from survlab.advice import override, refusal
from survlab.arrays import Bools, Floats
from survlab.data.identifiers import FEW_LEVELS
from survlab.data.patients import Patients, columns_looked_at, numbers_in
from survlab.data.settings import OutcomeSettings
from survlab.tables.cells import distinct_cells
from survlab.tables.table import Table

_MOST_VALUES_OFFERED = 4


def first_rows(table: Table, patients: Patients, time: Floats, taken: Collection[int]) -> Bools:
    """Marks each patient's first row in the table; of start-stop rows, the earliest."""
    order = np.arange(len(table))
    if _start_column(table, patients, time, taken):
        order = np.argsort(time, kind="stable")
    is_first = np.zeros(len(table), bool)
    is_first[order[np.unique(patients.codes[order], return_index=True)[1]]] = True
    return is_first


def refuse_several_rows(
    table: Table,
    patients: Patients,
    time: Floats,
    taken: Collection[int],
    settings: OutcomeSettings,
    is_only_sign: Callable[[], bool],
) -> None:
    """Stop, unless the user has said that the rows are separate. `taken` are not looked at.

    `is_only_sign` tells whether nothing but the patients' column shows several rows.
    """
    found = f"These {len(table):,} rows seem to be of {patients.count:,} patients: {patients.sign}."
    if start := _start_column(table, patients, time, taken):
        cause = (
            f"{found} They are start-stop rows, since '{start}' is where the patient's previous "
            "row ended. Those need data.entry, which is not yet supported; taken as patients they "
            "would give wrong hazard ratios. Make one row of each patient, or go on with less."
        )
        meaning = "follows each patient only to the end of their first row"
        raise refusal(cause, {"data.repeated=first": meaning})
    if settings.repeated:
        return
    ways_on = _endpoints(table, patients, taken, settings) | {
        "data.repeated=first": "visits, samples or copies: keeps each patient's first row",
        "data.repeated=separate": "two eyes: keeps all, and a patient's on one side of a split",
    }
    if patients.column and not settings.id and is_only_sign():
        way_on = override("data.allow", [*settings.allow, patients.column])
        ways_on[way_on] = "if that column does not identify patients"
    cause = (
        f"{found} Stacked endpoints need data.where, and start-stop rows need data.entry, which is "
        "not yet supported."
    )
    raise refusal(cause, ways_on)


def _start_column(
    table: Table, patients: Patients, time: Floats, taken: Collection[int]
) -> str | None:
    """A column that is below each row's time, and mostly is the time of the row before."""
    order = np.lexsort((time, patients.codes))
    follows = np.diff(patients.codes[order]) == 0
    earlier, later = order[:-1][follows], order[1:][follows]
    if not (time[earlier] < time[later]).mean() > 0.9:
        return None
    for column in columns_looked_at(table):
        start = None if column in taken else numbers_in(table, column)
        if start is not None and not (start > time).any():
            step = start[later] - time[earlier]  # a day, where both ends count
            if np.isclose(step, 0).mean() > 0.6 or (step == 1).mean() > 0.9:
                return table.names[column]
    return None


def _endpoints(
    table: Table, patients: Patients, taken: Collection[int], settings: OutcomeSettings
) -> dict[str, str]:
    """Offers of `data.where`, by a column of few values in which no patient has one twice."""
    for column in columns_looked_at(table):
        if column in taken or len(distinct_cells(table.columns[column])[1]) > 3 * FEW_LEVELS:
            continue
        labels, name = table.labels(column), table.names[column]
        if name and pd.Index(patients.codes * (len(labels.levels) + 1) + labels.codes).is_unique:
            counts = labels.counts
            common = np.argsort(-counts, kind="stable")[:_MOST_VALUES_OFFERED]
            values = [labels.levels[k] for k in common if counts[k] >= 0.8 * patients.count]
            choices = (dict(settings.where) | {name: labels.spelled(value)} for value in values)
            return {override("data.where", own): "keeps only those rows" for own in choices}
    return {}
