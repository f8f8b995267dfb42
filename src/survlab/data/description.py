"""A cohort in aggregate, for its owner and for the report."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from survlab.arrays import Floats
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.follow_up.curve import median_follow_up
from survlab.data.follow_up.rows import Followed
from survlab.data.rare_levels import FEWEST_PATIENTS
from survlab.tables.cells import Labels

# Curves are stored at this many even times, never at the times of the subjects themselves.
CURVE_POINTS = 201
_MOST_COLUMNS_SHOWN = 40
_MOST_NAMED = 8
_FEWEST_EVENTS, _EVENTS_PER_TERM = 25, 5


@lru_cache(maxsize=1)
def describe(cohort: Cohort) -> dict[str, Any]:
    """Counts, and the Kaplan-Meier curves of survival and censoring from 0 to `follow_up`.

    Competing causes add their Aalen-Johansen `incidences`. Censoring is by time since entry.
    """
    outcomes = cohort.outcomes([np.arange(len(cohort))])
    times = np.linspace(0, cohort.time.max(), CURVE_POINTS)[None]
    numeric = len(cohort.design.numbers)
    incidences = {
        name: (1 - curve.at(times)[0]).round(4).tolist()
        for name, curve in zip(cohort.origin.causes, outcomes.aalen_johansen, strict=False)
    }
    return {
        "rows": len(cohort),
        "events": int(cohort.event.sum()),
        "numeric_features": numeric,
        "categorical_features": len(cohort.design.columns) - numeric,
        "follow_up": times[0, -1],
        "survival": outcomes.kaplan_meier.at(times)[0].round(4).tolist(),
        "censoring": outcomes.censoring.at(times)[0].round(4).tolist(),
        "cautions": cautions(cohort),
        "cause": cohort.origin.cause,
    } | ({"incidences": incidences} if incidences else {})


@lru_cache(maxsize=1)
def cautions(cohort: Cohort) -> list[str]:
    """What a reader of any result on this cohort should know. It names no level and no row."""
    design, found = cohort.design, [*cohort.origin.notes]
    preprocessor = Preprocessor.fit(design, np.arange(len(cohort)))
    assert preprocessor.limits is not None
    ends = np.fmin.reduce(design.numbers, axis=1), np.fmax.reduce(design.numbers, axis=1)
    least, most = (end[preprocessor.numbers] for end in ends)
    is_capped = (least < preprocessor.limits[:, 0]) | (most > preprocessor.limits[:, 1])
    if capped := design.columns[preprocessor.numbers[is_capped]].tolist():
        found.append(
            f"Values far from all others in {listed(capped)} are capped at the nearest ordinary "
            "one. Correct them, or list the column in data.allow to use them as they are."
        )
    if cohort.rare_levels:
        found.append(
            f"Levels of under {FEWEST_PATIENTS} patients in {listed([*cohort.rare_levels])} are "
            "pooled, or are gaps where the pool is as small."
        )
    terms = preprocessor.width - np.count_nonzero(
        np.bincount(design.category[preprocessor.indicators]) > 1
    )
    if not (terms or cohort.arrays):
        found.append("No column is a feature, so every patient gets the same curve.")
    if cohort.has_start_stop_rows:
        found.append(
            "These are start-stop rows, so each is scored from its own entry, with the values that "
            "it has then, which can flatter a model. To score predictions for patients from one "
            "moment, give landmark=."
        )
    return found + few_events(cohort, int(terms))


def few_events(cohort: Cohort, terms: int = 0) -> list[str]:
    """One sentence if the events are too few, for so many `terms` or at all; otherwise none."""
    counts = cohort.events_by_cause
    events, causes = int(counts.min()), cohort.origin.causes
    too_few = f"Too few events of '{causes[counts.argmin()]}'" if causes else "Too few events"
    if events < _EVENTS_PER_TERM * terms:
        return [
            f"{too_few}: {events:,} for {terms:,} terms. Scores are unsure, and a model "
            "without a penalty will overfit."
        ]
    return [f"{too_few}: {events:,}. Scores are unsure."] if events < _FEWEST_EVENTS else []


def summary(cohort: Cohort) -> str:
    """What was understood of a table. It may be stored, and so names no rare level."""
    origin = cohort.origin
    features = [(name, _feature(values)) for name, values in _first(cohort.design.by_name())]
    left_out = [(name, f"left out: {why}") for name, why in _first(origin.left_out)]
    lines = outcome_summary(cohort).splitlines()
    for shown, count in [(features, len(cohort.design.columns)), (left_out, len(origin.left_out))]:
        lines += [f"  {' '.join(name.split()):<24} {text}" for name, text in shown]
        if count > len(shown):
            lines.append(f"  and {count - len(shown):,} more")
    return "\n".join([*lines, *cautions(cohort), *cause_warnings(origin.cause)])


def terminal_summary(cohort: Cohort) -> str:
    """`summary`, and the rare levels by name, for the table's owner to check."""
    rare = [f"  Rare in '{name}': {listed(levels)}" for name, levels in _first(cohort.rare_levels)]
    return "\n".join([summary(cohort), *rare])


def outcome_summary(cohort: Cohort) -> str:
    return "\n".join(
        [*event_summaries(cohort), _follow_up_summary(cohort), *trait_summaries(cohort)]
    )


def event_summaries(cohort: Cohort) -> list[str]:
    origin, events = cohort.origin, cohort.event.sum()
    rows, patients = f"{len(cohort):,} rows", cohort.patient.max() + 1
    if origin.identifier:
        rows += f" of {patients:,} patients ('{origin.identifier}')"
    elif patients < len(cohort):
        rows += f" of {patients:,} patients"
    outcome = origin.outcome
    lines = [
        f"{rows}, {events:,} events ('{outcome.event}'), {1 - events / len(cohort):.0%} censored"
    ]
    if origin.causes:
        counts = zip(origin.causes, cohort.events_by_cause, strict=True)
        causes = (f"{name} ({count:,})" for name, count in counts)
        lines.append(f"The causes that compete are {', '.join(causes)}; any other row is censored")
    else:
        lines.append(
            f"The event happened where '{outcome.event}' is {' or '.join(origin.event_is)}; "
            "any other row is censored"
        )
    return lines


def _follow_up_summary(cohort: Cohort) -> str:
    origin, rows = cohort.origin, Followed.of(cohort)
    median, longest = median_follow_up(rows)[0], rows.reversed.time.max()
    since = "" if cohort.entry is None else " since entry"
    return (
        f"Follow-up in {origin.outcome.unit}{since}{origin.window}: median "
        f"{'not reached' if np.isnan(median) else f'{median:g}'} (reverse Kaplan-Meier), "
        f"longest {longest:g}"
    )


def trait_summaries(cohort: Cohort) -> Iterator[str]:
    outcome, strata = cohort.origin.outcome, cohort.origin.strata
    if (entry := cohort.entry) is not None:
        kind = "Start-stop rows" if cohort.has_start_stop_rows else "Delayed entry"
        yield (
            f"{kind}: at risk from '{outcome.entry}', which is above zero in "
            f"{np.count_nonzero(entry):,} rows"
        )
    if (weight := cohort.weight) is not None:
        yield f"Weighted by '{outcome.weights}', from {weight.min():.4g} to {weight.max():.4g}"
    if strata:
        yield f"Strata by '{outcome.strata}', {len(strata):,} in all: {listed([*strata])}"


def cause_warnings(cause: str | None) -> list[str]:
    """One sentence if there is a `cause`, and otherwise none."""
    warning = (
        f"Cause-specific for {cause}: other kinds of event count as censored, so one minus "
        "survival is not the probability of this event, and overstates it. For that probability, "
        "list every kind in data.causes, in place of data.event_value. If there is no other "
        "kind, list the other values in data.censor_value."
    )
    return [warning] if cause else []


def listed(names: list[str]) -> str:
    shown = ", ".join(f"'{name[:60]}'" for name in names[:_MOST_NAMED])
    return f"{shown} and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else shown


def _first(by_column: Any) -> list[tuple[str, Any]]:
    return [*by_column.items()][:_MOST_COLUMNS_SHOWN]


def _feature(values: Floats | Labels) -> str:
    if isinstance(values, Labels):
        text = f"category of {len(values.levels)} levels: {listed(values.levels)}"
        gaps = np.count_nonzero(values.codes < 0)
    else:
        text = f"number from {np.fmin.reduce(values):.4g} to {np.fmax.reduce(values):.4g}"
        gaps = np.count_nonzero(np.isnan(values))
    return f"{text}, {gaps:,} missing" if gaps else text
