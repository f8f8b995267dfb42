"""A metric against anchors or censored share: datasets as rows, models as columns."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from survlab.metrics import METRICS
from survlab.report.figures.style import framed_panels
from survlab.report.protocols import Protocol

AXIS_TITLES = {"anchors": "anchors", "censored_share": "censored share"}
Looks = dict[str, dict[str, Any]]


def sweep_figure(
    protocol: Protocol,
    axis: str,
    metric: str,
    levels: pd.DataFrame,
    differences: pd.DataFrame | None,
    reference: str,
    looks: Looks,
) -> Figure:
    """`levels` and `differences` are the metric's summaries, of scores and of paired differences.

    The spread between splits is far wider than the gaps between interpolators, so each dataset
    has a second strip of paired differences, on its own scale.
    """
    jobs = protocol.jobs[["row", "column", axis]]
    strips = [levels] if differences is None else [levels, differences]
    drawn = ["job", "interp", "mean", "margin", "low", "high"]
    strips = [strip[drawn].join(jobs, on="job", how="inner") for strip in strips]
    rows, columns = jobs["row"].cat.categories, jobs["column"].cat.categories
    caption = f"Test means with 95% intervals ({protocol.intervals})."
    if differences is not None:
        caption += (
            f" Shaded panels: paired difference from {reference}; triangles are off the scale."
        )
    better = "lower" if METRICS[metric].lower_is_better else "higher"
    figure, axes = framed_panels(
        f"{METRICS[metric].title} by {AXIS_TITLES[axis]} ({better} is better)",
        f"{caption}\n{protocol.caption}",
        {name: look for name, look in looks.items() if name in set(strips[0]["interp"])},
        [1.15, 1.0][: len(strips)] * len(rows),
        len(columns),
        row_gap=0.14,
        left_margin=1 + 0.16 * max(row.count("\n") for row in rows),  # for each line of a name
    )
    span = _span(jobs[axis])
    for position, panels in enumerate(axes):
        row, is_difference = rows[position // len(strips)], position % len(strips) == 1
        points = strips[is_difference].query("row == @row").dropna(subset="mean").sort_values(axis)
        limits = _zoomed_limits(points) if is_difference else _limits(points)
        bounds = (-np.inf, np.inf) if is_difference else METRICS[metric].bounds
        for panel, column in zip(panels, columns, strict=True):
            _draw(panel, points[points["column"] == column], axis, span, limits, bounds, looks)
            panel.tick_params(labelleft=column == columns[0], labelbottom=False, length=0)
            panel.set_facecolor("0.965" if is_difference else "white")
        panels[0].set_ylabel(
            f"minus {reference}" if is_difference else row,
            weight="normal" if is_difference else "bold",
        )
        panels[0].yaxis.set_label_coords(
            -0.75 / (panels[0].get_position().width * figure.get_figwidth()), 0.5
        )
    for top, bottom, column in zip(axes[0], axes[-1], columns, strict=True):
        top.set_title(column, size=10, weight="bold", y=1)
        bottom.tick_params(labelbottom=True)
        bottom.set_xlabel(AXIS_TITLES[axis])
    return figure


def _draw(
    panel: Axes,
    points: pd.DataFrame,
    axis: str,
    span: tuple[float, float],
    limits: tuple[float, float],
    bounds: tuple[float, float],
    looks: Looks,
) -> None:
    margin = 0.04 * (span[1] - span[0])
    panel.set(xlim=(span[0] - margin, span[1] + margin), ylim=limits)
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=axis == "anchors", steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    for interp, look in looks.items():
        values = points.loc[points["interp"] == interp, [axis, "mean", "margin", "low", "high"]]
        if values.empty:
            continue
        if values[axis].isna().iloc[0]:  # the model has no anchors, so one value holds for all
            values = values.iloc[[0, 0]].assign(**{axis: span})
        x, mean, half, *ends = values.to_numpy(float).T
        # Pooled groups have ends, but no margin.
        low, high = np.clip(np.where(np.isnan(half), ends, [mean - half, mean + half]), *bounds)
        if len(x) == 1:
            panel.errorbar(
                x,
                mean,
                [mean - low, high - mean],
                marker="o",
                markersize=4,
                color=look["color"],
                linewidth=1,
            )
        else:
            panel.fill_between(x, low, high, color=look["color"], alpha=0.1, lw=0)
            panel.plot(x, mean, **look)
        for off_scale, edge, marker in [(mean < limits[0], 0, "v"), (mean > limits[1], 1, "^")]:
            if off_scale.any():
                y = np.full(off_scale.sum(), limits[edge])
                panel.plot(
                    x[off_scale], y, marker, color=look["color"], markersize=3.5, clip_on=False
                )


def _span(values: pd.Series) -> tuple[float, float]:
    if values.nunique() > 1:
        return values.min(), values.max()
    only = values.max() if values.notna().any() else 5
    return 0.8 * only, 1.2 * only + 0.01


def _limits(points: pd.DataFrame) -> tuple[float, float]:
    """Every mean, with room for a typical interval."""
    if points.empty:
        return 0, 1
    room = max(np.nan_to_num(points["margin"].quantile(0.5)), 0.005) * 1.1
    return points["mean"].min() - room, points["mean"].max() + room


def _zoomed_limits(points: pd.DataFrame) -> tuple[float, float]:
    """Wide enough for all interpolators but the farthest, and for that one too if it is near."""
    if points.empty:
        return -1, 1
    reach = points["mean"].abs().groupby(points["interp"]).max()
    near = points[points["interp"] != reach.idxmax()] if (reach > 0).sum() > 1 else points
    room = max(np.nan_to_num(near["margin"].quantile(0.95)), 0.0005)
    low, high = min(near["mean"].min(), 0) - room, max(near["mean"].max(), 0) + room
    extra = (high - low) / 2
    return (
        max(min(low, points["mean"].min() - room), low - extra),
        min(max(high, points["mean"].max() + room), high + extra),
    )
