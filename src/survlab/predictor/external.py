"""Reading another cohort's outcomes as training's were read, or saying how they differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survlab.advice import override, refusal
from survlab.data.outcome import OutcomeColumns
from survlab.data.user.events import NO_EVENT, as_levels, event_labels, which_is_the_event
from survlab.data.user.follow_up import FollowUp
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError
from survlab.predictor.mismatch import FEWEST_ROWS, further
from survlab.predictor.predictor import Predictor
from survlab.tables.spelling import YES, plain
from survlab.tables.table import Table

_DAYS = (1, 7, 30.4375, 365.25)  # in a day, a week, a month and a year
_UNIT_FACTORS = [new / trained for new in _DAYS for trained in _DAYS if new != trained]


def shared_outcome(predictors: Sequence[Predictor], settings: OutcomeSettings) -> OutcomeColumns:
    first, *others = (_outcome(predictor.origin.outcome, settings) for predictor in predictors)
    causes = {predictor.cause for predictor in predictors}
    if len(causes) > 1 or any(plain(other) != plain(first) for other in others):
        raise SurvlabError(
            "These models were fitted to different outcomes. If only the columns' names differ, "
            "give data.time and data.event."
        )
    return first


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


def refuse_another_unit(
    follow_up: FollowUp, outcome: OutcomeColumns, predictor: Predictor, settings: OutcomeSettings
) -> None:
    """Stop if the times are on another scale, and the events come at another pace to match.

    A sicker cohort has more events than training's Kaplan-Meier curve expects, but seldom 3.5 times
    as many in a third of the follow-up. Months are 4.3 weeks, the closest of the usual units.
    """
    time, event, name = follow_up.time, follow_up.events.happened, outcome.ends[0]
    if len(time) < FEWEST_ROWS or plain(name) in map(plain, settings.allow):
        return

    def pace(factor: float) -> float:
        """Events seen over events expected, both within the model's follow-up."""
        scaled = time * factor
        survival = predictor.population.at(np.minimum(scaled, predictor.follow_up)[None])
        expected = -np.log(np.maximum(survival, 0.01)).sum()
        return (np.sum(event & (scaled <= predictor.follow_up)) + 1) / (expected + 1)

    reach = time.max() / predictor.follow_up
    if not ((reach < 1 / 3 and pace(1) > 3.5) or (reach > 2 and pace(1) < 1 / 3)):
        return
    cause = (
        f"Times in {outcome.unit} run to {time.max():.4g}, but to {predictor.follow_up:.4g} in "
        "training, and the events keep that pace: they seem to be in another unit."
    )
    ways_on = {}
    if outcome.time:
        factor = min(_UNIT_FACTORS, key=lambda factor: abs(np.log(pace(factor))))
        changes = further(settings, dict.fromkeys(outcome.ends, f"x{factor:.6g}"))
        ways_on[override("data.recode", changes)] = "check that this is the factor between them"
    ways_on[override("data.allow", [*settings.allow, name])] = (
        "if the unit is the same, and the cohort is that different"
    )
    raise refusal(cause, ways_on)


def _outcome(trained: OutcomeColumns, given: OutcomeSettings) -> OutcomeColumns:
    """The training table's outcome columns, but for those that the user names anew."""
    follow_up = given if given.time or given.start or given.end else trained
    event = given.event or trained.event
    if trained.event_value and not given.event_value and plain(event) != plain(trained.event):
        raise SurvlabError(
            f"Say which value of '{event}' means the event, with data.event_value=..."
        )
    coding = given if given.event_value else trained
    return OutcomeColumns(
        event,
        follow_up.time,
        follow_up.start,
        follow_up.end,
        coding.event_value,
        given.censor_value or coding.censor_value,
    )
