"""From another cohort's table to the rows and outcomes that saved models are scored on."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from survlab.arrays import SAME_TIME, Bools, Ints
from survlab.curves import Outcomes
from survlab.data.cohort import Cohort, Origin
from survlab.data.outcome import OutcomeColumns
from survlab.data.user.follow_up import FollowUp
from survlab.data.user.patients import numbered
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError, reporting_bad_settings, unknown_name
from survlab.predictor.external import (
    causes_here,
    coded_as_in_training,
    shared_outcome,
    with_columns_here,
)
from survlab.predictor.predictor import Predictor
from survlab.predictor.reading import NewRows, refuse_unread
from survlab.predictor.units import refuse_another_unit
from survlab.tables.read import Rows
from survlab.tables.table import Table


class ValidationCohort(NamedTuple):
    new_rows: list[NewRows]  # as each model read them
    cohort: Cohort  # their outcomes, censored just after the models' follow-up ends
    table: Table  # the same rows, for any other column


def read_cohort(
    predictors: Sequence[Predictor], rows: Rows, reading: dict[str, Any]
) -> ValidationCohort:
    """With no model, `reading` alone names the outcome."""
    if not predictors:
        return _without_model(rows, reading)
    first, origin = predictors[0], predictors[0].origin
    settings = first.reader.settings_for(OutcomeSettings, reading)
    outcome = shared_outcome(predictors, settings)
    if settings.landmark not in (None, origin.landmark):
        raise SurvlabError("A model is scored at its own landmark. Give landmark to `fit` instead.")
    refuse_unread([predictor.schema for predictor in predictors], settings)
    whole = settings.filled_rows(rows, outcome.names)
    edited = [predictor.reader.edited(whole, settings) for predictor in predictors]
    table, settings = edited[0]
    table, outcome = with_columns_here(table, outcome, settings)
    if outcome.causes:
        table, outcome = causes_here(table, outcome, origin, settings)
    else:
        outcome = coded_as_in_training(table, outcome, first, settings)
    known = origin.identifier if origin.identifier and table.has(origin.identifier) else None
    if known and table.find(known) in table.find_all(settings.allow):
        known = None
    follow_up = FollowUp.read(table, outcome, replace(settings, landmark=origin.landmark), known)

    tables = [read.only(np.isin(read.rows, follow_up.table.rows)) for read, _ in edited]
    if any(len(read) < len(follow_up.time) for read in tables):
        raise SurvlabError("The models' own recodes make data.where keep different rows.")
    for predictor, read in zip(predictors, tables, strict=True):
        stratum = predictor.schema.stratum(read, settings.strata)
        refuse_another_unit(_as_outcomes(follow_up, stratum), outcome, predictor, settings)

    limit = min(predictor.follow_up for predictor in predictors)
    entry = np.zeros(len(follow_up.time)) if follow_up.entry is None else follow_up.entry
    is_kept = entry < limit * (1 - SAME_TIME)
    described = follow_up.described(Origin(outcome, follow_up.patients.column, origin.cause))
    described = replace(described, causes=origin.causes)
    cohort = _censored(follow_up, described, limit, is_kept)
    new_rows = [
        predictor.reader.new_rows(read.only(is_kept), own_settings, whole)
        for predictor, read, (_, own_settings) in zip(predictors, tables, edited, strict=True)
    ]
    return ValidationCohort(new_rows, cohort, follow_up.table.only(is_kept))


def _without_model(rows: Rows, reading: dict[str, Any]) -> ValidationCohort:
    if unknown := reading.keys() - (valid := {field.name for field in fields(OutcomeSettings)}):
        raise unknown_name("setting", min(unknown), valid)
    with reporting_bad_settings("data."):
        settings = OutcomeSettings(**reading)
    refuse_unread([], settings)
    if not settings.event:
        raise SurvlabError("With no saved model, name the outcome: data.time and data.event.")
    outcome = OutcomeColumns(
        *(settings.event, settings.time, settings.start, settings.end),
        *(settings.event_value, settings.censor_value, settings.causes),
        *(settings.entry, settings.weights),
    )
    table = settings.edited(settings.filled_rows(rows, outcome.names), must_match=True)
    follow_up = FollowUp.read(table, outcome, settings)
    origin = follow_up.described(Origin(outcome, follow_up.patients.column))
    cohort = _censored(follow_up, origin, np.inf, np.ones(len(follow_up.time), bool))
    cohort.check_causes_occur()
    return ValidationCohort([], cohort, follow_up.table)


def _as_outcomes(follow_up: FollowUp, stratum: Ints | None) -> Outcomes:
    """A stack of one, with events of any cause."""
    weight = np.ones(len(follow_up.time)) if follow_up.weight is None else follow_up.weight
    parts = follow_up.time, follow_up.events.happened, follow_up.entry, weight, stratum
    stacked: list[Any] = [None if part is None else part[None] for part in parts]
    return Outcomes(*stacked)


def _censored(follow_up: FollowUp, origin: Origin, limit: float, is_kept: Bools) -> Cohort:
    """At `limit`, without the rows that enter only then."""
    cause = follow_up.events.codes * (follow_up.time <= limit)
    if np.isfinite(limit) and not cause[is_kept].any():
        raise SurvlabError(
            f"No event falls within the model's follow-up, 0 to {limit:g}. Check the unit."
        )
    if late := np.count_nonzero(~is_kept):
        note = (
            f"Left out for entering after the model's follow-up: {late:,} of {len(cause):,} rows."
        )
        origin = replace(origin, notes=(*origin.notes, note))
    time = np.minimum(follow_up.time, limit * (1 + 1e-7))  # just past it: they are at risk there
    return Cohort.of(
        [],
        time[is_kept],
        cause[is_kept],
        numbered(follow_up.patients.codes[is_kept]),
        origin,
        entry=None if follow_up.entry is None else follow_up.entry[is_kept],
        weight=None if follow_up.weight is None else follow_up.weight[is_kept],
    )
