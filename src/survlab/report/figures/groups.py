"""Groups' Kaplan-Meier or Aalen-Johansen curves, above their numbers at risk."""

import textwrap
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survlab.arrays import Floats
from survlab.data.description import CURVE_POINTS
from survlab.data.follow_up.curve import Curve

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000")  # Okabe and Ito's
_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1)), (0, (5, 1, 1, 1)))  # for print without colour
_MOST_BANDS = 4  # more would hide each other
_NAME_WIDTH = 22


def curves_figure(
    curves: Mapping[str, Curve], ticks: Floats, by: str | None, time_label: str, label: str
) -> Axes:
    """Steps and censoring marks fall on an even grid, and so show no patient's exact time."""
    figure = Figure(figsize=(5.6, 3.9 + 0.19 * len(curves)), layout="constrained")
    panel, counts = figure.subplots(2, height_ratios=[3, 0.19 * len(curves)], sharex=True)
    grid = np.linspace(ticks[0], ticks[-1], CURVE_POINTS)
    names = [name if len(name) <= _NAME_WIDTH else f"{name[:10]}...{name[-9:]}" for name in curves]
    lines = []
    for row, (curve, colour, dash) in enumerate(
        zip(curves.values(), cycle(_COLOURS), cycle(_DASHES))
    ):
        rows = curve.rows
        times = grid[: grid.searchsorted(rows.time.max()) + 1]
        times = times[max(times.searchsorted(rows.entry.min(), side="right") - 1, 0) :]
        value, low, high = curve.at(times)
        lines += panel.step(times, value, where="post", color=colour, linestyle=dash, lw=1.3)
        if len(curves) <= _MOST_BANDS:
            panel.fill_between(times, low, high, step="post", color=colour, alpha=0.15, lw=0)
        lasts = rows.lasts
        marked = np.unique(times[:-1].searchsorted(lasts.time[lasts.cause == 0]))
        panel.plot(times[marked], value[marked], "|", color=colour, markersize=4.5, mew=0.6)
        for tick, count in zip(ticks, rows.at_risk(ticks), strict=True):
            if tick >= rows.origin:
                counts.text(tick, row, f"{count:,}", ha="center", va="center", size=8)

    is_survival = next(iter(curves.values())).cause is None
    panel.set(xlabel=textwrap.fill(time_label, 70), ylabel=textwrap.fill(label, 45))
    panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.set_xlim(ticks[0] - 0.01 * np.ptp(ticks), ticks[-1])
    panel.set_ylim(0, 1.02 if is_survival else min(1.02, max(0.05, panel.get_ylim()[1])))
    panel.locator_params(axis="y", steps=[1, 2, 5, 10], nbins=6)
    panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panel.tick_params(labelbottom=True)
    panel.grid(False)
    if by:
        columns = min(len(names), max(1, 60 // (max(map(len, names)) + 8)))
        figure.legend(
            lines, names, title=by[:60], loc="outside upper center", ncols=columns, frameon=False
        )
    counts.set_title("Number at risk", loc="left", size=8, weight="bold", pad=3)
    counts.set_yticks(range(len(names)), names, size=8, va="center")
    counts.set_ylim(len(names) - 0.5, -0.5)
    for text, colour in zip(counts.get_yticklabels(), cycle(_COLOURS)):
        text.set_color(colour)
    counts.tick_params(length=0, labelbottom=False, pad=20)
    counts.set_frame_on(False)
    counts.grid(False)
    return panel
