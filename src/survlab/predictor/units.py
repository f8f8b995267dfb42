"""Noticing that another cohort's times are in another unit than training's."""

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Floats, Ints
from survlab.curves import Outcomes
from survlab.data.outcome import OutcomeColumns
from survlab.data.user.settings import OutcomeSettings
from survlab.predictor.mismatch import FEWEST_ROWS, further
from survlab.predictor.predictor import Predictor
from survlab.tables.spelling import plain

_DAYS = (1, 7, 30.4375, 365.25)  # in a day, a week, a month and a year
_UNIT_FACTORS = [new / trained for new in _DAYS for trained in _DAYS if new != trained]
_STRATUM_TIMES = 500


def refuse_another_unit(
    rows: Outcomes, outcome: OutcomeColumns, predictor: Predictor, settings: OutcomeSettings
) -> None:
    """Stop if the times are on another scale, and the events come at another pace to match.

    A sicker cohort has more events than training's Kaplan-Meier curve expects, but seldom 3.5 times
    as many in a third of the follow-up. Months are 4.3 weeks, the closest of the usual units.
    `rows` is a stack of one, with the strata of `predictor`.
    """
    time, event, name = rows.time[0], rows.event[0], outcome.ends[0]
    if len(time) < FEWEST_ROWS or plain(name) in map(plain, settings.allow):
        return

    weight = rows.weight[0] / rows.weight.mean()

    def pace(factor: float) -> float:
        """Events seen over events expected, both within the model's follow-up."""
        scaled = time * factor
        ends = np.minimum([rows.entry[0] * factor, scaled], predictor.follow_up)
        at_entry, at_exit = _usual_survival(predictor, ends, rows.stratum[0])
        survival = np.divide(at_exit, at_entry, out=np.zeros(len(time)), where=at_entry > 0)
        expected = -np.log(np.maximum(survival, 0.01)) @ weight
        return ((event & (scaled <= predictor.follow_up)) @ weight + 1) / (expected + 1)

    reach = time.max() / predictor.follow_up
    if not ((reach < 1 / 3 and pace(1) > 3.5) or (reach > 2 and pace(1) < 1 / 3)):
        return
    cause = (
        f"Times in {outcome.unit} run to {time.max():.4g}, but to {predictor.follow_up:.4g} in "
        "training, and the events keep that pace: they seem to be in another unit."
    )
    ways_on = {}
    if outcome.time and not predictor.origin.landmark:
        factor = min(_UNIT_FACTORS, key=lambda factor: abs(np.log(pace(factor))))
        columns = [*outcome.ends, *filter(None, [outcome.entry])]
        changes = further(settings, dict.fromkeys(columns, f"x{factor:.6g}"))
        ways_on[override("data.recode", changes)] = "check that this is the factor between them"
    ways_on[override("data.allow", [*settings.allow, name])] = (
        "if the unit is the same, and the cohort is that different"
    )
    raise refusal(cause, ways_on)


def _usual_survival(predictor: Predictor, times: Floats, stratum: Ints) -> Floats:
    """At each row's `times` (2, n): Kaplan-Meier's, or that of a typical row of its stratum."""
    if not predictor.schema.strata:
        return predictor.population.at(times.reshape(1, -1)).reshape(times.shape)
    grid = np.linspace(0, predictor.follow_up, _STRATUM_TIMES)
    curves = predictor.curves(predictor.schema.typical_rows(), slice(None))
    return curves.at(grid[None], predictor.interpolator)[0][grid.searchsorted(times), stratum]
