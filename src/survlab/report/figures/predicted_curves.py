"""The plot of `survlab predict`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from survlab.arrays import Floats
from survlab.data.description import cause_warnings
from survlab.predictor.forecast import Forecast
from survlab.predictor.intervals import Interval
from survlab.predictor.predictor import Predictor
from survlab.predictor.question import Question
from survlab.predictor.reading import NewRows
from survlab.report.figures.style import mark_unobserved
from survlab.report.pages.page import drawing

_MOST_NAMED, _MOST_DRAWN, _MOST_WITH_BANDS = 10, 200, 5
_MOST_COLUMNS = 3
_UNNAMED: dict[str, Any] = {"color": "#0072B2", "alpha": 0.25, "linewidth": 0.8}


def plot_curves(
    predictor: Predictor,
    new: NewRows,
    path: Path,
    interval: Interval | None = None,
    question: Question | None = None,
) -> None:
    """The first 200 predictions' curves, with a panel more for each cause; up to ten are named.

    With an `interval` it is the first five, with their bands. An extrapolation is drawn as far as
    the `question` goes, or else to twice the follow-up.
    """
    count = min(len(new), _MOST_WITH_BANDS if interval else _MOST_DRAWN)
    end = predictor.observed_until
    if predictor.extrapolation and question:
        asked = max(moment.of(new.spans).max() for moment in (*question.moments, question.horizon))
        end = asked if asked > end else 2 * end
    times, forecasts = _first_forecasts(predictor, new, count, end)
    curves = np.concatenate([part.probabilities(times) for part in forecasts], axis=-1)
    bands = [interval.limits(part, times) for part in forecasts] if interval else []
    kind = "cause-specific survival" if predictor.cause else "survival"
    labels = ["event-free survival" if predictor.causes else kind]
    labels += [f"incidence of {name}" for name in predictor.causes]
    columns = 2 if len(curves) == 4 else min(len(curves), _MOST_COLUMNS)
    rows, origin = -(-len(curves) // columns), predictor.origin
    unit = origin.outcome.unit + (f" after {origin.landmark:g}" if origin.landmark else "")
    with drawing():
        figure = Figure(figsize=(5 + 2.5 * columns, 1.5 + 3 * rows), layout="constrained")
        for k, (label, values) in enumerate(zip(labels, curves, strict=True)):
            panel = figure.add_subplot(rows, columns, k + 1)
            lines = panel.plot(times, values, **(_UNNAMED if count > _MOST_NAMED else {}))
            for row, line in enumerate(lines):
                if bands:
                    low, high = np.concatenate(bands, axis=-1)[:, k, :, row]
                    panel.fill_between(times[:, 0], low, high, fc=line.get_color(), alpha=0.15)
            panel.set(xlabel=unit, ylabel=label, ylim=(0, 1.02))
            if predictor.extrapolation:
                mark_unobserved(panel, predictor.observed_until)
        if count <= _MOST_NAMED:
            figure.legend(lines, names_of(new, count), loc="outside right center", frameon=False)
        shown = f", first {count} of {len(new):,}" if count < len(new) else ""
        title = f"Predicted {kind} (model={predictor.name}{shown})"
        figure.suptitle(title, x=0.01, horizontalalignment="left", weight="bold")
        notes = [f"Bands, at each time: {interval.label}."] if interval else []
        if notes := [*notes, *cause_warnings(predictor.cause)]:
            figure.supxlabel(" ".join(notes), size=8, wrap=True)
        figure.savefig(path, format=path.suffix[1:].lower(), dpi=150)


def _first_forecasts(
    predictor: Predictor, new: NewRows, count: int, end: float
) -> tuple[Floats, list[Forecast]]:
    """The times (T, 1) to draw, and the forecasts of the first `count` predictions."""
    rows = slice(count if new.spans is None else new.spans.lasts[count - 1] + 1)
    spans = new.spans and new.spans.only(rows)
    start = min(spans.known_alive.min(), end) if spans else 0
    times = np.linspace(start, end, 500)[:, None]
    return times, [*predictor.forecasts(new.features.only(rows), spans)]


def names_of(new: NewRows, count: int) -> list[str]:
    """Of the first predictions. A space keeps an id like _a in a legend."""
    if new.ids is None:
        return [f"row {k + 1}" for k in range(count)]
    return [f" {name}"[:30] for name in new.ids[:count]]
