"""The plot of `survlab predict`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from survlab.arrays import Floats
from survlab.curves.incidences import event_free
from survlab.data.description import cause_warnings
from survlab.predictor.predictor import Predictor
from survlab.predictor.reading import NewRows
from survlab.report.pages.page import drawing

_MOST_NAMED, _MOST_DRAWN = 10, 200
_MOST_COLUMNS = 3
_UNNAMED: dict[str, Any] = {"color": "#0072B2", "alpha": 0.25, "linewidth": 0.8}


def plot_curves(predictor: Predictor, new: NewRows, path: Path) -> None:
    """The first 200 predictions' curves, with a panel more for each cause; up to ten are named."""
    count = min(len(new), _MOST_DRAWN)
    times, by_cause = _first_curves(predictor, new, count)
    kind = "cause-specific survival" if predictor.cause else "survival"
    curves = {"event-free survival" if predictor.causes else kind: event_free(by_cause)}
    curves |= {f"incidence of {name}": 1 - by_cause[k] for k, name in enumerate(predictor.causes)}
    columns = 2 if len(curves) == 4 else min(len(curves), _MOST_COLUMNS)
    rows, origin = -(-len(curves) // columns), predictor.origin
    unit = origin.outcome.unit + (f" after {origin.landmark:g}" if origin.landmark else "")
    with drawing():
        figure = Figure(figsize=(5 + 2.5 * columns, 1.5 + 3 * rows), layout="constrained")
        for position, (label, values) in enumerate(curves.items(), 1):
            panel = figure.add_subplot(rows, columns, position)
            lines = panel.plot(times, values, **(_UNNAMED if count > _MOST_NAMED else {}))
            panel.set(xlabel=unit, ylabel=label, ylim=(0, 1.02))
        if count <= _MOST_NAMED:
            names = [f"row {k + 1}" for k in range(count)]
            names = names if new.ids is None else [f" {i}"[:30] for i in new.ids]
            figure.legend(lines, names, loc="outside right center", frameon=False)
        shown = f", first {count} of {len(new):,}" if count < len(new) else ""
        title = f"Predicted {kind} (model={predictor.name}{shown})"
        figure.suptitle(title, x=0.01, horizontalalignment="left", weight="bold")
        for warning in cause_warnings(predictor.cause):
            figure.supxlabel(warning, size=8, wrap=True)
        figure.savefig(path, format=path.suffix[1:].lower(), dpi=150)


def _first_curves(predictor: Predictor, new: NewRows, count: int) -> tuple[Floats, Floats]:
    """Times (T,), and each cause's 1 - F_k (K, T, count) at them."""
    rows = slice(count if new.spans is None else new.spans.lasts[count - 1] + 1)
    spans = new.spans and new.spans.only(rows)
    start = min(spans.known_alive.min(), predictor.follow_up) if spans else 0
    times = np.linspace(start, predictor.follow_up, 500)
    parts = [part.by_cause(times) for part in predictor.forecasts(new.features.only(rows), spans)]
    return times, np.concatenate(parts, axis=2)
