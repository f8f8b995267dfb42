"""The figures of survival curves: one subject under each interpolator, and each dataset."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survlab.arrays import Floats
from survlab.report.figures.style import framed_panels
from survlab.report.quantity import Quantity, cause_name

_POPULATION = {"color": "0.7", "linewidth": 3, "alpha": 0.7}
_ANCHORS: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 4.5, "linestyle": ""}
_DATASET_CURVES = {
    "survival": {"color": "#0072B2", "linewidth": 1.8},
    "censoring": {"color": "#E69F00", "linewidth": 1.8, "linestyle": "--"},
}
_INCIDENCE: dict[str, Any] = {"color": "#009E73", "linewidth": 1.4}
_DATASETS_PER_ROW = 3


def example_figure(
    dataset: str,
    examples: Mapping[Quantity, Mapping[str, Any]],
    caption: str,
    looks: dict[str, dict[str, Any]],
) -> Figure:
    """A row per cause and a panel per model, from what `ExampleCurves` stored."""
    first, models = next(iter(examples.items()))
    drawn = {interp for example in models.values() for interp in example["survival"]}
    looks = {interp: look for interp, look in looks.items() if interp in drawn}
    figure, axes = framed_panels(
        f"One subject's predicted {'incidences' if first.cause else 'survival'} on {dataset}",
        "The subject has the mean features of the first split's training rows. A model shown "
        f"without dots has its anchors at the event times.\n{caption}",
        {**looks, "anchors": _ANCHORS, first.estimator: _POPULATION},
        [2.4] * len(examples),
        len(models),
        row_gap=0.4,
    )
    for panels, (quantity, by_model) in zip(axes, examples.items(), strict=True):
        for panel, example in zip(panels, by_model.values(), strict=True):
            end = example["follow_up"]
            _plot(panel, end, quantity.drawn(example["population"]), _POPULATION)
            for interp, look in looks.items():
                _plot(panel, end, quantity.drawn(example["survival"].get(interp, [])), look)
            anchors, values = example.get("anchors", ([], []))
            panel.plot(anchors, quantity.drawn(values), **_ANCHORS, clip_on=False)
        top = 1.03 if quantity.cause is None else max(panel.get_ylim()[1] for panel in panels)
        for panel in panels:
            panel.set_ylim(0, top)
            panel.tick_params(labelleft=panel is panels[0])
        panels[0].set_ylabel(quantity.name)
    for above, below, model in zip(axes[0], axes[-1], models, strict=True):
        above.set_title(model, size=10, weight="bold")
        below.set_xlabel("time")
    return figure


def datasets_figure(descriptions: Mapping[str, Any]) -> Figure:
    """A panel per dataset, from what `describe` stored."""
    columns = min(len(descriptions), _DATASETS_PER_ROW)
    caption, legend = "Whole cohorts, each in its own unit of time.", dict(_DATASET_CURVES)
    if any("incidences" in description for description in descriptions.values()):
        caption += " Where causes compete, survival is free of all of them."
        legend["incidence of a cause (Aalen-Johansen)"] = _INCIDENCE
    figure, axes = framed_panels(
        "Kaplan-Meier curves of survival and of censoring",
        caption,
        legend,
        [1.9] * math.ceil(len(descriptions) / columns),
        columns,
        row_gap=0.75,
    )
    for panel, (name, description) in zip(axes.flat, descriptions.items(), strict=False):
        for curve, look in _DATASET_CURVES.items():
            _plot(panel, description["follow_up"], description[curve], look)
        _incidences(panel, description["follow_up"], description.get("incidences", {}))
        panel.set_title(name, size=10, weight="bold")
        has_entry = "entry" in description.get("traits", ())
        panel.set_xlabel("time (for censoring, since entry)" if has_entry else "time")
        panel.set_ylim(0, 1.03)
        panel.tick_params(labelleft=panel in axes[:, 0])
    for panel in axes[:, 0]:
        panel.set_ylabel("probability")
    for panel in axes.flat[len(descriptions) :]:
        panel.remove()
    return figure


def _incidences(panel: Axes, follow_up: float, by_cause: Mapping[str, list[float]]) -> None:
    """Each is named at a time of its own, since they may end at the same height."""
    for (cause, incidence), share in zip(
        by_cause.items(), np.linspace(1, 0.4, len(by_cause)), strict=True
    ):
        _plot(panel, follow_up, incidence, _INCIDENCE)
        place = share * follow_up, incidence[round(share * (len(incidence) - 1))] + 0.01
        panel.text(*place, cause_name(cause), color=_INCIDENCE["color"], ha="right", va="bottom")


def _plot(
    panel: Axes, follow_up: float, values: Floats | list[float], look: Mapping[str, Any]
) -> None:
    panel.plot(np.linspace(0, follow_up, len(values)), values, **look)
