"""The plot of `survlab predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survlab.data.description import cause_warnings
from survlab.predictor.predictor import Predictor
from survlab.predictor.schema import Features
from survlab.report.pages.page import drawing

_MOST_NAMED, _MOST_DRAWN = 10, 200


def plot_curves(
    predictor: Predictor, features: Features, ids: pd.Series | None, path: Path
) -> None:
    """The first 200 rows' curves; up to ten are named."""
    times, count = np.linspace(0, predictor.follow_up, 500), min(len(features), _MOST_DRAWN)
    survival = predictor.survival(predictor.curves(features, slice(count)), times)
    with drawing():
        figure = Figure(figsize=(7.5, 4.5), layout="constrained")
        panel = figure.subplots()
        if count <= _MOST_NAMED:
            names = (
                [f"row {k + 1}" for k in range(count)]
                if ids is None
                else [f" {i}"[:30] for i in ids]
            )
            figure.legend(
                panel.plot(times, survival), names, loc="outside right center", frameon=False
            )
        else:
            panel.plot(times, survival, color="#0072B2", alpha=0.25, linewidth=0.8)
        kind = "cause-specific survival" if predictor.cause else "survival"
        shown = f", first {count} of {len(features):,} rows" if count < len(features) else ""
        panel.set(xlabel=predictor.origin.outcome.unit, ylabel=kind, ylim=(0, 1.02))
        panel.set_title(
            f"Predicted {kind} (model={predictor.name}{shown})", loc="left", weight="bold"
        )
        for warning in cause_warnings(predictor.cause):
            figure.supxlabel(warning, size=8, wrap=True)
        figure.savefig(path, format=path.suffix[1:].lower(), dpi=150)
