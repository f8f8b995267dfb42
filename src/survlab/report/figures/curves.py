"""The figures of survival curves: one subject under each interpolator, and each dataset."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survlab.report.figures.style import framed_panels

_POPULATION = {"color": "0.7", "linewidth": 3, "alpha": 0.7}
_ANCHORS: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 4.5, "linestyle": ""}
_DATASET_CURVES = {
    "survival": {"color": "#0072B2", "linewidth": 1.8},
    "censoring": {"color": "#E69F00", "linewidth": 1.8, "linestyle": "--"},
}
_DATASETS_PER_ROW = 3


def example_figure(
    dataset: str, examples: Mapping[str, Any], caption: str, looks: dict[str, dict[str, Any]]
) -> Figure:
    """A panel per model, from what `ExampleCurves` stored."""
    drawn = {interp for example in examples.values() for interp in example["survival"]}
    looks = {interp: look for interp, look in looks.items() if interp in drawn}
    figure, (axes,) = framed_panels(
        f"One subject's predicted survival on {dataset}",
        "The subject has the mean features of the first split's training rows. A model shown "
        f"without dots has its anchors at the event times.\n{caption}",
        {**looks, "anchors": _ANCHORS, "Kaplan-Meier": _POPULATION},
        [2.4],
        len(examples),
    )
    for panel, (model, example) in zip(axes, examples.items(), strict=True):
        _plot(panel, example["follow_up"], example["population"], _POPULATION)
        for interp, look in looks.items():
            _plot(panel, example["follow_up"], example["survival"].get(interp, []), look)
        panel.plot(*example.get("anchors", ([], [])), **_ANCHORS, clip_on=False)
        panel.set_title(model, size=10, weight="bold")
        panel.set(xlabel="time", ylim=(0, 1.03))
        panel.tick_params(labelleft=panel is axes[0])
    axes[0].set_ylabel("survival")
    return figure


def datasets_figure(descriptions: Mapping[str, Any]) -> Figure:
    """A panel per dataset, from what `describe` stored."""
    columns = min(len(descriptions), _DATASETS_PER_ROW)
    figure, axes = framed_panels(
        "Kaplan-Meier curves of survival and of censoring",
        "Whole cohorts, each in its own unit of time.",
        _DATASET_CURVES,
        [1.9] * math.ceil(len(descriptions) / columns),
        columns,
        row_gap=0.75,
    )
    for panel, (name, description) in zip(axes.flat, descriptions.items(), strict=False):
        for curve, look in _DATASET_CURVES.items():
            _plot(panel, description["follow_up"], description[curve], look)
        panel.set_title(name, size=10, weight="bold")
        panel.set(xlabel="time", ylim=(0, 1.03))
        panel.tick_params(labelleft=panel in axes[:, 0])
    for panel in axes[:, 0]:
        panel.set_ylabel("probability")
    for panel in axes.flat[len(descriptions) :]:
        panel.remove()
    return figure


def _plot(panel: Axes, follow_up: float, values: list[float], look: Mapping[str, Any]) -> None:
    panel.plot(np.linspace(0, follow_up, len(values)), values, **look)
