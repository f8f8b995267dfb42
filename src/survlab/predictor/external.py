"""Reading another cohort's outcomes as training's were read, or saying how they differ."""

from collections.abc import Sequence
from dataclasses import replace

from survlab.advice import override, refusal
from survlab.data.cohort import Origin
from survlab.data.description import listed
from survlab.data.outcome import OutcomeColumns
from survlab.data.user.events import NO_EVENT, as_levels, event_labels, which_is_the_event
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError
from survlab.predictor.predictor import Predictor
from survlab.tables.spelling import YES, plain
from survlab.tables.table import Table

_NO_COLUMN = "none"


def shared_outcome(predictors: Sequence[Predictor], settings: OutcomeSettings) -> OutcomeColumns:
    """The new cohort's outcome columns. Strata are left to each model, and no score uses them."""
    origins = [predictor.origin for predictor in predictors]
    if len({origin.landmark for origin in origins}) > 1:
        raise SurvlabError("These models have different landmarks, so their times do not compare.")
    if len({tuple(map(plain, origin.causes)) for origin in origins}) > 1:
        raise SurvlabError("To compare two models, fit both with the same data.causes, in order.")
    first, *others = (_outcome(origin, settings) for origin in origins)
    causes = {origin.cause for origin in origins}
    if len(causes) > 1 or any(plain(other) != plain(first) for other in others):
        raise SurvlabError(
            "These models were fitted to different outcomes. If only the columns' names differ, "
            "give data.time and data.event."
        )
    entry, weights = (_shared_column(name, origins, settings) for name in ("entry", "weights"))
    return replace(first, entry=entry, weights=weights)


def with_columns_here(
    table: Table, outcome: OutcomeColumns, settings: OutcomeSettings
) -> tuple[Table, OutcomeColumns]:
    """A new cohort may well have no weights, but to overlook its entry would bias every score."""
    if outcome.entry and not settings.entry and not table.has(outcome.entry):
        raise refusal(
            f"Training's rows came under observation at '{outcome.entry}', which this table lacks. "
            "If that column has another name here, give it as data.entry.",
            {override("data.entry", _NO_COLUMN): "if everyone was observed from time zero"},
        )
    if outcome.weights and not settings.weights and not table.has(outcome.weights):
        note = (
            f"The table lacks training's weights, '{outcome.weights}', so every row counts alike. "
            "data.weights names another column."
        )
        return table.noting(note), replace(outcome, weights=None)
    if outcome.weights:
        table = table.noting(f"The scores are weighted by '{outcome.weights}'.")
    return table, outcome


def causes_here(
    table: Table, outcome: OutcomeColumns, origin: Origin, settings: OutcomeSettings
) -> tuple[Table, OutcomeColumns]:
    """`outcome` with this table's values for the model's causes, not all of which need occur.

    Any other value must be known to mean censoring, since other codes would shift every cause.
    """
    labels = event_labels(table, outcome.event)
    levels = [as_levels(table, outcome.event, [value]).pop() for value in outcome.causes]
    present = set(labels.levels)
    if not settings.causes:  # training may have been given the codes of labelled values
        named = map(plain, origin.event_is)
        levels = [old if old in present else new for old, new in zip(levels, named, strict=True)]
    others = present - set(levels)
    censoring = as_levels(table, outcome.event, outcome.censor_value)
    if not settings.causes:
        censoring |= set(origin.censoring_is or ())
    if settings.causes or present >= set(levels):
        censoring |= NO_EVENT
    if unknown := others - censoring:
        column, is_bad = table.find(outcome.event), labels.is_one_of(unknown)
        what = f"a value that is no cause of the model, such as {table.quote(column, is_bad)},"
        raise refusal(
            f"{table.fault(column, is_bad, what)} If the causes have other codes here, give those "
            f"of {listed([*origin.event_is])} as data.causes, in that order.",
            {override("data.censor_value", sorted(others)[:50]): "if these all mean censoring"},
        )
    if settings.causes:
        pairs = zip(outcome.causes, origin.event_is, strict=True)
        read_as = ", ".join(f"'{new}' is the model's '{old}'" for new, old in pairs)
        table = table.noting(f"In '{outcome.event}', {read_as}.")
    return table, replace(outcome, causes=tuple(levels), censor_value=tuple(sorted(others)))


def coded_as_in_training(
    table: Table, outcome: OutcomeColumns, predictor: Predictor, settings: OutcomeSettings
) -> OutcomeColumns:
    """`outcome` for this table, in which not every value of training need occur.

    Training's `event_value` holds only if the column has no value that training did not.
    """
    present = set(event_labels(table, outcome.event).levels)
    if not settings.censor_value and outcome.censor_value:
        kept = tuple(value for value in outcome.censor_value if plain(value) in present)
        outcome = replace(outcome, censor_value=kept or ("none",))
    if settings.event_value or not outcome.event_value:
        return outcome
    chosen, origin = as_levels(table, outcome.event, outcome.event_value), predictor.origin
    if origin.censoring_is is None:  # format 1 knows only the event's values
        is_changed = chosen <= YES and not origin.cause and bool(present - chosen - NO_EVENT)
    else:
        is_changed = bool(present - chosen - NO_EVENT - set(origin.censoring_is))
        is_changed &= not (origin.cause and present & set(origin.censoring_is) & NO_EVENT)
    if is_changed:
        why = f"Training had other values, and its event was {' or '.join(sorted(chosen))}."
        raise which_is_the_event(table, outcome.event, why)
    return replace(outcome, event_value=tuple(sorted(chosen & present)) or outcome.event_value)


def _outcome(origin: Origin, given: OutcomeSettings) -> OutcomeColumns:
    """The training table's outcome columns, but for those that the user names anew."""
    trained = origin.outcome
    follow_up = given if given.time or given.start or given.end else trained
    event = given.event or trained.event
    clock = follow_up.time, follow_up.start, follow_up.end
    if trained.causes:
        causes = _causes(origin, given)
        censoring = given.censor_value or (() if given.causes else trained.censor_value)
        return OutcomeColumns(event, *clock, censor_value=censoring, causes=causes)
    if given.causes:
        raise SurvlabError(
            "data.causes is for a model that was fitted with competing risks. For this one, give "
            "data.event_value."
        )
    if trained.event_value and not given.event_value and plain(event) != plain(trained.event):
        raise SurvlabError(
            f"Say which value of '{event}' means the event, with data.event_value=..."
        )
    coding = given if given.event_value else trained
    censoring = given.censor_value or coding.censor_value
    return OutcomeColumns(event, *clock, coding.event_value, censoring)


def _causes(origin: Origin, given: OutcomeSettings) -> tuple[str, ...]:
    """The new table's values for the model's causes, in their order."""
    ask = f"Give data.causes this table's values for {listed([*origin.event_is])}, in that order"
    is_renamed = plain(given.event or origin.outcome.event) != plain(origin.outcome.event)
    if given.event_value or (is_renamed and not given.causes):
        raise SurvlabError(f"The model has competing risks. {ask}.")
    if not given.causes:
        return origin.outcome.causes
    new, old = [*map(plain, given.causes)], [*map(plain, origin.event_is)]
    # Numbers may well be swapped in another cohort, but a word keeps its meaning.
    moved = [name for k, name in enumerate(new) if name in old and old.index(name) != k]
    if not len(new) == len(set(new)) == len(old) or any(not name.isdecimal() for name in moved):
        raise SurvlabError(f"{ask}: one each, also for a cause that does not occur here.")
    return given.causes


def _shared_column(name: str, origins: Sequence[Origin], given: OutcomeSettings) -> str | None:
    """The column of `entry` or `weights`. Two models are scored on the same rows."""
    if column := getattr(given, name):
        return None if plain(column) == _NO_COLUMN else column
    trained = [*filter(None, (getattr(origin.outcome, name) for origin in origins))]
    if len({*map(plain, trained)}) > 1:
        raise SurvlabError(f"These models differ in data.{name}. Give it for this table.")
    return next(iter(trained), None)
