"""Why a cohort, or the rows of one split, can have no score."""

import numpy as np

from survlab.arrays import SAME_TIME, Bools, Floats
from survlab.data.cohort import Cohort
from survlab.data.stack import Stack
from survlab.errors import SurvlabError

FEWEST_EVENTS = 5  # with fewer, a score's standard error is mostly noise


def check_horizon(cohort: Cohort, horizon: float | None) -> None:
    if horizon and _is_past(horizon, cohort.spells.since_entry.max()):
        raise SurvlabError(
            f"horizon={horizon:g} is past the end of follow-up{cohort.origin.window}: nobody was "
            "followed for that long. Choose an earlier one, in the unit of the table's times."
        )


def past_follow_up(stack: Stack, subset: str) -> list[str | None]:
    """For each replica, a sentence if its `subset` or its training rows end before the horizon."""
    reasons: list[str | None] = [None] * len(stack.splits)
    if stack.horizon:
        for rows in (subset, "train"):
            last = getattr(stack, rows).outcomes.since_entry.time.max(axis=1)
            whose = {"train": "training", "val": "validation"}.get(rows, rows)
            for r in np.flatnonzero(_is_past(stack.horizon, last)):
                reasons[r] = f"horizon={stack.horizon:g} is past the {whose} rows' follow-up"
    return reasons


def why_unscored(stack: Stack, subset: str) -> list[list[str | None]]:
    """By replica and cause, a sentence if it gets no scores.

    A group is reported by itself, so it needs some events too.
    """
    causes = stack.cohort.origin.causes or [""]
    reasons = [[reason] * len(causes) for reason in past_follow_up(stack, subset)]
    if subset != "test" or stack.splits[0].group is None:
        return reasons
    outcomes = stack.test.outcomes
    is_in_time = outcomes.since_entry.time <= (stack.horizon or np.inf)
    for k, cause in enumerate(causes):
        events = ((outcomes.cause == k + 1) & is_in_time).sum(axis=1)
        for r in np.flatnonzero(events < FEWEST_EVENTS):
            words = [f"under {FEWEST_EVENTS} events" if events[r] else "no event"]
            words += [f"of '{cause}'"] if cause else []
            words += ["by the horizon"] if stack.horizon else []
            reasons[r][k] = reasons[r][k] or f"{' '.join(words)}, which is too few for a score"
    return reasons


def _is_past(horizon: float, last: Floats | float) -> Bools:
    return np.less(last * (1 + SAME_TIME), horizon)
