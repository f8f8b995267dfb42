"""A cohort in aggregate, for its owner and for the report."""

from functools import lru_cache
from typing import Any

import numpy as np

from survlab.data.cohort import Cohort
from survlab.tables.cells import Labels

# Curves are stored at this many even times, never at the times of the subjects themselves.
CURVE_POINTS = 201
_MOST_COLUMNS_SHOWN = 40


@lru_cache(maxsize=1)
def describe(cohort: Cohort) -> dict[str, Any]:
    """Counts, and the Kaplan-Meier curves of survival and censoring from 0 to `follow_up`."""
    outcomes = cohort.outcomes([np.arange(len(cohort))])
    times = np.linspace(0, cohort.time.max(), CURVE_POINTS)[None]
    numeric = len(cohort.design.numbers)
    return {
        "rows": len(cohort),
        "events": int(cohort.event.sum()),
        "numeric_features": numeric,
        "categorical_features": len(cohort.design.columns) - numeric,
        "follow_up": times[0, -1],
        "survival": outcomes.kaplan_meier.at(times)[0].round(4).tolist(),
        "censoring": outcomes.censoring.at(times)[0].round(4).tolist(),
    }


def summary(cohort: Cohort) -> str:
    """What was understood of a table, for its owner to check."""
    origin, design, events = cohort.origin, cohort.design, cohort.event.sum()
    outcome, patients = origin.outcome, cohort.patient.max() + 1
    unit = (
        f"'{outcome.time}'" if outcome.time else f"days from '{outcome.start}' to '{outcome.end}'"
    )
    of_patients = f" of {patients:,} patients ('{origin.identifier}')" * (
        origin.identifier is not None
    )
    lines = [
        f"{len(cohort):,} rows{of_patients}, {events:,} events ('{outcome.event}'), "
        f"{1 - events / len(cohort):.0%} censored",
        f"Follow-up in {unit}: median {np.median(cohort.time):g}, longest {cohort.time.max():g}",
    ]
    kinds = ["number"] * len(design.numbers)
    gaps = np.isnan(design.numbers).sum(axis=1).tolist()
    for labels in design.by_name().values():
        if isinstance(labels, Labels):
            kinds.append(f"category of {len(labels.levels)} levels")
            gaps.append(np.count_nonzero(labels.codes < 0))
    rows = [
        (name, kind + f", {count:,} missing" * bool(count))
        for name, kind, count in zip(design.columns, kinds, gaps, strict=True)
    ]
    for group in (rows, [(name, f"left out: {why}") for name, why in origin.left_out.items()]):
        shown = [(" ".join(name.split()), text) for name, text in group[:_MOST_COLUMNS_SHOWN]]
        lines += [f"  {name:<24} {text}" for name, text in shown]
        lines += [f"  and {len(group) - len(shown):,} more"] * (len(group) > len(shown))
    return "\n".join(lines + [cause_warning(origin.cause)] * bool(origin.cause))


def cause_warning(cause: str | None) -> str:
    return (
        f"Cause-specific for {cause}: other kinds of event count as censored, so one minus "
        "survival is not the probability of this event, and overstates it."
    )
