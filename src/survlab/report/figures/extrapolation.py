"""One group's parametric fits, in and past its follow-up."""

import textwrap
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survlab.arrays import Floats
from survlab.data.description import CURVE_POINTS
from survlab.descriptive.extrapolation import MODELS, Extrapolation
from survlab.report.figures.style import mark_unobserved

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")


def survival_figure(extrapolation: Extrapolation, group: str, time_label: str) -> Axes:
    """The steps fall on an even grid, and so show no patient's exact time."""
    curve, times = extrapolation.curves[group], _times(extrapolation)
    observed = np.linspace(extrapolation.start, curve.rows.time.max(), CURVE_POINTS)
    value, low, high = curve.at(observed)
    panel = _panel()
    panel.fill_between(observed, low, high, step="post", color="0.5", alpha=0.25, linewidth=0)
    panel.step(observed, value, where="post", color="black", linewidth=1.6, label="Kaplan-Meier")
    curves = {
        model: lifetimes.survival(times[:, None], times[:1])[:, 0]
        for model, lifetimes in extrapolation.lifetimes[group].items()
    }
    panel.set(ylabel="Survival", ylim=(0, 1.02))
    panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _with_fits(panel, extrapolation, group, times, curves, time_label)


def hazard_figure(extrapolation: Extrapolation, group: str, time_label: str) -> Axes:
    times = _times(extrapolation)
    curves = {
        model: np.diff(lifetimes.hazards(times[:, None])[0, :, 0]) / np.diff(times)
        for model, lifetimes in extrapolation.lifetimes[group].items()
    }
    panel = _panel()
    # One steep hazard, or a spike at the start, would flatten the others.
    peaks = [np.quantile(hazard, 0.99) for hazard in curves.values()]
    panel.set(ylabel="Hazard", ylim=(0, 1.1 * min(max(peaks), 3 * np.median(peaks)) or 1))
    middles = (times[1:] + times[:-1]) / 2
    return _with_fits(panel, extrapolation, group, middles, curves, time_label)


def _times(extrapolation: Extrapolation) -> Floats:
    return np.linspace(extrapolation.start, extrapolation.ticks[-1], 2 * CURVE_POINTS)


def _panel() -> Axes:
    return Figure(figsize=(5.6, 4.2), layout="constrained").subplots()


def _with_fits(
    panel: Axes,
    extrapolation: Extrapolation,
    group: str,
    times: Floats,
    curves: dict[str, Floats],
    time_label: str,
) -> Axes:
    """A model looks the same in every figure, and the splines are dashed."""
    for (model, (_, knots)), colour in zip(MODELS.items(), cycle(_COLOURS)):
        if model in curves:
            dash = "--" if knots else "-"
            panel.plot(times, curves[model], dash, color=colour, linewidth=1.1, label=model)
    ticks = extrapolation.ticks
    panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.set(xlabel=textwrap.fill(time_label, 70), xlim=(ticks[0], ticks[-1]))
    mark_unobserved(panel, float(extrapolation.shown[group].time.max()))
    panel.figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return panel
