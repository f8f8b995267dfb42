"""Rows with no outcome, which may leave only if the gap is not itself the outcome."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Bools, Floats
from survlab.data.outcome import OutcomeColumns
from survlab.data.user.events import event_labels
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError, in_rows
from survlab.tables.spelling import plain
from survlab.tables.table import Table

_MOST_COLUMNS_TRIED = 200


def check_gaps_hide_no_outcome(
    table: Table, outcome: OutcomeColumns, settings: OutcomeSettings, time: Floats
) -> None:
    """Leaving rows out is wrong where a gap is itself the outcome, as with no date of death."""
    labels, has_no_time = event_labels(table, outcome.event), np.isnan(time)
    has_no_event = labels.codes < 0
    if len(labels.levels) == 1 and (has_no_event & ~has_no_time).any():
        event = table.find(outcome.event)
        cause = table.fault(event, has_no_event, "no value") + " All other rows have one value."
        (level,) = labels.levels
        changes = settings.changes | {outcome.event: {level: 1, "NA": 0}}
        way_on = f"{override('data.recode', changes)} data.event_value=1"
        raise refusal(cause, {way_on: "if that value is the event, and an empty cell is none"})

    lacking = np.bincount(labels.codes + 1, has_no_time, len(labels.levels) + 1)[1:]
    shares = lacking / labels.counts
    # Times that are often missing, and far more often for one outcome than for another.
    is_uneven = (lacking > 1) & (shares > 0.5) | (lacking >= 8) & (shares > 0.15)
    is_uneven &= shares > 4 * shares.min(initial=1)
    if is_uneven.any() and plain(outcome.ends[0]) not in map(plain, settings.allow):
        level = labels.spelled(labels.levels[is_uneven.argmax()])
        cause = table.fault(table.find(outcome.ends[0]), has_no_time, "no value")
        cause += (
            f" Those are {shares[is_uneven.argmax()]:.0%} of the rows where '{outcome.event}' is "
            f"{level!r}, so leaving them out would bias every result."
        )
        setting = "data.time" if outcome.time else "data.end"
        ways_on = {
            override(setting, [*outcome.ends, name]): "takes the first that is filled"
            for name in _columns_that_fill(table, outcome, settings, has_no_time)
        }
        if shares.max() < 1 and has_no_time.mean() <= 0.5:
            ways_on[override("data.allow", [*settings.allow, outcome.ends[0]])] = "leaves them out"
        if not ways_on:
            raise SurvlabError(f"{cause} A patient without the event needs the last contact.")
        raise refusal(cause, ways_on)

    if (unknown := has_no_time | has_no_event).mean() > 0.5:
        raise SurvlabError(
            f"Over half of the rows have no outcome in {outcome.unit} or '{outcome.event}' "
            f"({in_rows(table.rows[unknown])}). Check the columns, or delete those rows."
        )


def _columns_that_fill(
    table: Table, outcome: OutcomeColumns, settings: OutcomeSettings, has_no_time: Bools
) -> list[str]:
    """Up to three columns with a time in those rows; first, those that have it nowhere else."""
    elsewhere = {}
    for name in filter(None, table.names[:_MOST_COLUMNS_TRIED]):
        with suppress(SurvlabError):
            other = replace(outcome, time=name) if outcome.time else replace(outcome, end=name)
            is_filled = ~np.isnan(other.read_time(table, settings.dates)[0])
            is_apart = is_filled[~has_no_time].mean() < 0.9
            if is_filled[has_no_time].mean() > 0.9 and (is_apart or not outcome.time):
                elsewhere[name] = is_filled[~has_no_time].mean()
    return sorted(elsewhere, key=elsewhere.__getitem__)[:3]
