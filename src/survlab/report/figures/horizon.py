"""The figures of a validation: calibration and net benefit at a horizon, and subgroups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survlab.report.figures.panels import (
    COLOURS,
    GREY,
    WIDTH,
    Explanations,
    name_rows,
    new_panel,
    shortened,
    with_legend,
)
from survlab.report.quantity import Quantity


def smooth_calibration(models: Explanations, quantity: Quantity) -> Axes:
    """`models` have their `horizon_curves`. The spread of each one's risks is below."""
    figure = Figure(figsize=(WIDTH, 4.3), layout="constrained")
    panel, spread = figure.subplots(2, sharex=True, height_ratios=[5, 1])
    for (model, curves), colour in zip(models.items(), COLOURS, strict=False):
        predicted, shares = curves["predicted"], curves["shares"]
        marker = "o" if predicted[0] == predicted[-1] else ""  # one risk for all
        panel.plot(
            predicted, curves["observed"], marker=marker, color=colour, label=shortened(model)
        )
        panel.fill_between(predicted, curves["low"], curves["high"], color=colour, alpha=0.18)
        edges = np.linspace(0, curves["top"], len(shares) + 1)
        spread.stairs(np.divide(shares, edges[1]), edges, fill=True, color=colour, alpha=0.4)
    panel.axline((0, 0), (1, 1), label="perfect", **GREY)
    top = max(curves["top"] for curves in models.values())
    highest = max(top, *(1.05 * max(curves["observed"]) for curves in models.values()))
    panel.set(xlim=(0, top), ylim=(0, min(highest, 1)), ylabel="observed risk")
    spread.set(yticks=[], ylabel="rows")
    spread.set_xlabel(f"predicted risk by {quantity.at(curves['time'])}", wrap=True)
    return with_legend(panel)


def decision_curve(models: Explanations) -> Axes:
    panel = new_panel(4.3)
    for (model, curves), colour in zip(models.items(), COLOURS, strict=False):
        panel.plot(
            curves["thresholds"], curves["net_benefit"], color=colour, label=shortened(model)
        )
    widest = max(models.values(), key=lambda curves: curves["thresholds"][-1])
    panel.plot(widest["thresholds"], widest["treat_all"], label="treat all", **GREY)
    panel.axhline(0, color="0.15", linewidth=1, label="treat none")
    best = max(*widest["treat_all"], *widest["net_benefit"], 1e-3)
    panel.set(xlim=(0, widest["thresholds"][-1]), ylim=(-0.15 * best, 1.08 * best))
    panel.set(xlabel="risk above which a patient is treated", ylabel="net benefit")
    return with_legend(panel)


def subgroup_forest(
    table: pd.DataFrame, models: Sequence[str], label: str, line: float | None
) -> Axes:
    """`table` has one metric's `value`, `low` and `high` for each `group` and `model`."""
    groups = pd.Index(table["group"].unique())
    panel = new_panel(1.2 + 0.16 * (1 + len(models)) * len(groups))
    for k, (model, colour) in enumerate(zip(models, COLOURS, strict=False)):
        if len(rows := table[table["model"] == model]):
            height = groups.get_indexer(rows["group"]) + 0.3 * (k - (len(models) - 1) / 2)
            panel.hlines(height, rows["low"], rows["high"], color=colour, linewidth=1.4)
            marker = "os"[k]
            panel.plot(rows["value"], height, marker, color=colour, ms=4.5, label=shortened(model))
    if line is not None:
        panel.axvline(line, **GREY)
    name_rows(panel, [*groups], label)
    panel.locator_params(axis="x", nbins=4)
    return with_legend(panel)
