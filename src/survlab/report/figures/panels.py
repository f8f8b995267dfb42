"""The page's small figures, each narrow enough for a phone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from survlab.report.quantity import Quantity
from survlab.results.comparisons import Ranking

COLOURS = ["#0072B2", "#D55E00", "#009E73"]  # Okabe and Ito's
_MARKERS = "os^"
GREY: dict[str, Any] = {"color": "0.55", "linewidth": 1, "linestyle": "--"}
WIDTH = 4.6
Explanations = Mapping[str, Mapping[str, Any]]  # by model


def intervals(
    names: Sequence[str],
    value: Sequence[float],
    low: Sequence[float],
    high: Sequence[float],
    label: str,
) -> Axes:
    """A row for each name, with a point and a line."""
    panel, rows = new_panel(0.9 + 0.24 * len(names)), range(len(names))
    panel.hlines(rows, low, high, color=COLOURS[0], linewidth=1.4)
    panel.plot(value, rows, "o", color=COLOURS[0], markersize=4.5)
    name_rows(panel, names, label)
    panel.xaxis.set_major_locator(MaxNLocator(4))
    return panel


def name_rows(panel: Axes, names: Sequence[str], label: str) -> None:
    """The axes of a forest plot, with the first name at the top."""
    panel.set_yticks(range(len(names)), [shortened(name) for name in names])
    panel.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
    panel.tick_params(axis="y", length=0)


def importance(table: pd.DataFrame) -> Axes:
    """`table` has `column`, `mean` and `margin`."""
    mean, margin = table["mean"], table["margin"]
    panel = intervals([*table["column"]], mean, mean - margin, mean + margin, "loss of Harrell's C")
    panel.axvline(0, **GREY)
    return panel


def over_time(explanations: Explanations, name: str, label: str, quantity: Quantity) -> Axes:
    panel = new_panel()
    for (model, explanation), colour in zip(explanations.items(), COLOURS, strict=False):
        by_time = explanation["by_time"]
        panel.plot(by_time["time"], by_time[name], color=colour, label=shortened(model))
    if population := by_time.get(f"population_{name}"):
        panel.plot(by_time["time"], population, label=quantity.estimator, **GREY)
    panel.set(xlabel=quantity.time, ylabel=label)
    return with_legend(panel)


def calibration(explanations: Explanations, time: float, quantity: Quantity) -> Axes:
    panel, seen = new_panel(), [0.0]
    for (model, explanation), colour, marker in zip(
        explanations.items(), COLOURS, _MARKERS, strict=False
    ):
        at_time = (plot["points"] for plot in explanation["calibration"] if plot["time"] == time)
        for points in filter(None, at_time):
            panel.plot(
                *quantity.drawn(points).T,
                marker=marker,
                markersize=4,
                color=colour,
                linewidth=1,
                label=shortened(model),
            )
            seen += [1 - value for point in points for value in point]
    low = max(0, 1 - 1.1 * max(*seen, 0.01))
    panel.axline((0, 0), (1, 1), label="perfect", **GREY)
    panel.set_xlabel(f"predicted {quantity.name} at {quantity.at(time)}", wrap=True)
    panel.set_ylabel(f"observed ({quantity.estimator})")
    room = 0.02 * (1 - low)
    limits = sorted(quantity.drawn([low - room, 1 + room]))
    panel.set(xlim=limits, ylim=limits)
    return with_legend(panel)


def risk_groups(stored: Mapping[str, Any], quantity: Quantity) -> Axes:
    figure = Figure(figsize=(WIDTH, 3.7), layout="constrained")
    panel, counts = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    times, groups = np.linspace(0, stored["until"], 101), stored["groups"]
    colours = {"low": COLOURS[2], "middle": COLOURS[0], "high": COLOURS[1]}
    for row, (name, group) in enumerate(groups.items()):
        curve = quantity.drawn(group["survival"])
        panel.step(
            times[: len(curve)], curve, where="post", color=colours[name], label=f"{name} risk"
        )
        for time, count in zip(times[::25], group["at_risk"], strict=True):
            counts.text(time, row, f"{count:,}", ha="center", va="center", color=colours[name])
    panel.set(xlim=(-0.07 * times[-1], 1.07 * times[-1]), xlabel=quantity.time)
    panel.set_ylabel(quantity.name, wrap=True)
    panel.set_ylim(0, 1.03 if quantity.cause is None else None)  # an incidence may stay small
    panel.set_xticks(
        times[::25], [f"{time:.0f}" if times[-1] > 100 else f"{time:.3g}" for time in times[::25]]
    )
    panel.tick_params(labelbottom=True)
    counts.set_yticks(range(len(groups)), list(groups))
    counts.set(ylim=(len(groups) - 0.5, -0.5), frame_on=False)
    counts.set_title("number at risk", loc="left", size=9)
    counts.tick_params(length=0, labelbottom=False)
    counts.grid(visible=False)
    panel.legend(frameon=False)
    return panel


def critical_difference(ranking: Ranking) -> Axes:
    """Mean ranks, and a bar beside each longest run of models that do not differ."""
    ranks = ranking.mean_ranks.to_numpy()
    panel = intervals([*ranking.mean_ranks.index], ranks, ranks, ranks, "mean rank (1 is best)")
    reach = np.searchsorted(ranks, ranks + ranking.critical_difference, side="right") - 1
    runs = [
        (first, last) for first, last in enumerate(reach) if last > max(first, *reach[:first], 0)
    ]
    for number, (first, last) in enumerate(runs):
        panel.vlines(
            len(ranks) * (1.06 + 0.025 * number),
            first - 0.2,
            last + 0.2,
            color="0.15",
            linewidth=2.5,
        )
    panel.axvspan(
        ranks[0],
        min(ranks[0] + ranking.critical_difference, len(ranks)),
        color=COLOURS[0],
        alpha=0.08,
        lw=0,
    )
    panel.set_xlim(1 - 0.04 * len(ranks), len(ranks) * (1.09 + 0.025 * len(runs)))
    panel.set_xticks(np.unique(np.linspace(1, len(ranks), 5).round()))
    return panel


def new_panel(height: float = 3.3) -> Axes:
    return Figure(figsize=(WIDTH, height), layout="constrained").subplots()


def with_legend(panel: Axes) -> Axes:
    lines, labels = panel.get_legend_handles_labels()
    columns = 2 if max(map(len, labels)) > 14 else 3
    panel.figure.legend(
        lines, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=8
    )
    return panel


def shortened(name: str) -> str:
    text = " ".join(name.split())
    if len(text) > 32:
        text = f"{text[:14]}…{text[-17:]}"
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    return f" {text}" if text.startswith("_") else text
