"""A column that tells who had the event."""

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.data.user.leaks.sample import Sample
from survlab.data.user.leaks.statistics import correlation, log_chance_of_overlap
from survlab.data.user.leaks.times import keeps_order

_MOST_LEVELS = 30
_FEWEST_MISSING_CENSORED = 5  # none where so many are due has a chance of 0.007
_FEWEST_MISSING_EVENTS = 30  # the same chance, for a group with a sixth of the hazard


def how_it_leaks(sample: Sample, column: int) -> str | None:
    values, event = sample.table[column], sample.event
    is_gap = np.isnan(values)
    if any(_gaps_tell(sample, side) for side in (is_gap, ~is_gap)):
        return "is filled in or empty according to the event"
    if sample.is_number[column] and keeps_order(values, event):
        return "tells who had the event"
    guesses = _guesses(values, event)
    if any(_is_copy(sample, guess) for guess in guesses):
        return "tells who had the event"
    if any(_is_part_of_event(sample, guess, share=0.4) for guess in guesses):
        return "has values that occur only with the event, as a cause of death does"
    if any(_includes_event(sample, guess) for guess in guesses):
        return "has a value that never occurs with the event, as another endpoint's flag does"
    return None


def _gaps_tell(sample: Sample, side: Bools) -> bool:
    """Whether the empty or the filled rows are nearly all of one outcome, or part of the events."""
    if side.all() or not side.any():
        return False
    is_nearly_all = any(_marks(sample, side, rows, 0.9) for rows in (sample.event, ~sample.event))
    return is_nearly_all or _is_part_of_event(sample, side, share=0.25)


def _guesses(values: Floats, event: Bools) -> list[Bools]:
    """Guesses at who had the event, from this column alone.

    They are the rows with the events' commonest value, the rows without the censored rows'
    commonest, and, if there are few values, the rows whose value mostly goes with an event.
    """
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    if counts.max() < 3:
        return []
    events = np.bincount(level, event)
    guesses = [level == events.argmax(), level != (counts - events).argmax()]
    if len(counts) <= min(_MOST_LEVELS, len(values) / 10):
        guesses.append((2 * events > counts)[level])
    return guesses


def _is_copy(sample: Sample, guess: Bools) -> bool:
    event = sample.event
    rarer = min(event.sum(), (~event).sum())
    if (guess != event).sum() <= 0.05 * rarer:
        return log_chance_of_overlap(event, event) < sample.log_chance
    return _marks(sample, guess, event, 0.9) and bool(guess[~event].mean() <= 0.01)


def _marks(sample: Sample, mark: Bools, outcome: Bools, share: float) -> bool:
    """Whether, beyond chance, nearly all marked rows have the outcome.

    They must also make up at least `share` of the rows that have it.
    """
    fewest = max(share * np.count_nonzero(outcome), 0.99 * np.count_nonzero(mark), 1)
    if np.count_nonzero(mark & outcome) < fewest:
        return False
    return log_chance_of_overlap(mark, outcome) < sample.log_chance


def _is_part_of_event(sample: Sample, mark: Bools, share: float) -> bool:
    """Whether the marked are never censored, although their hazard would leave many who are.

    Patients with metastases may all die too, but so early that none is left to be censored.
    """
    if not _marks(sample, mark, sample.event, share):
        return False
    (marked_events, _, marked), (events, censored, others) = (
        _life_table(sample, rows) for rows in (mark, ~mark)
    )
    # The hazard ratio is Mantel and Haenszel's, and the baseline hazard Breslow's.
    everyone = marked + others
    ratio = (marked_events @ (others / everyone)) / max(float(events @ (marked / everyone)), 1e-9)
    if ratio < 1.3:  # an early cohort, followed until all had died
        return False
    hazard = (marked_events + events) * ratio / (ratio * marked + others)
    uncensored = np.cumprod(1 - censored / np.maximum(others - events, 1))
    chance_of_censoring = np.exp(-hazard.cumsum()) @ -np.diff(uncensored, prepend=1)
    due = marked[0] * chance_of_censoring / sample.weight[~sample.event][0]
    return bool(due >= _FEWEST_MISSING_CENSORED + 10 * np.count_nonzero(mark & ~sample.event))


def _includes_event(sample: Sample, mark: Bools) -> bool:
    """Whether the unmarked never have the event, although even a far lower hazard would show."""
    event = sample.event
    if not _marks(sample, ~mark, ~event, 0.25) or correlation(mark, event) < 0.45:
        return False
    (events, _, marked), (_, _, others) = (_life_table(sample, rows) for rows in (mark, ~mark))
    due = others @ (events / np.maximum(marked, 1)) / sample.weight[event][0]
    return bool(due >= _FEWEST_MISSING_EVENTS + 100 * np.count_nonzero(~mark & event))


def _life_table(sample: Sample, rows: Bools) -> tuple[Floats, Floats, Floats]:
    """The events, censorings and number at risk among `rows`, at each of the sample's times."""
    _, step = np.unique(sample.time, return_inverse=True)
    events, censored = (
        np.bincount(step, sample.weight * (rows & side)) for side in (sample.event, ~sample.event)
    )
    return events, censored, (events + censored)[::-1].cumsum()[::-1]
