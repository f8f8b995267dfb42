"""The figures of a regression's hazard ratios."""

import textwrap
from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from survlab.report.figures import panels
from survlab.report.figures.panels import GREY, WIDTH
from survlab.report.ratio_tables import per_text, ratio_labels

_COLOURS = [*panels.COLOURS, "#CC79A7", "#E69F00", "#56B4E9"]


def forest(table: pd.DataFrame, label: str, is_ratio: bool = True) -> Axes:
    """Of `ratio_table`, in its units."""
    names = ratio_labels(table)
    panel = panels.intervals(names, table["hazard_ratio"], table["low"], table["high"], label)
    wrapped = [textwrap.fill(name, 30, max_lines=2, placeholder="…") for name in names]
    panel.set_yticks(range(len(names)), wrapped)
    if any("\n" in name for name in wrapped):
        panel.figure.set_figheight(0.9 + 0.32 * len(names))  # type: ignore[union-attr]
    panel.axvline(int(is_ratio), **GREY)
    if is_ratio:
        panel.set_xscale("log")
        _mark_ratios(panel.xaxis, panel.get_xlim())
    return panel


def effect_curves(curves: pd.DataFrame, label: str, is_ratio: bool = True) -> Axes:
    """The stored curves that share a title, each with its band."""
    panel = Figure(figsize=(WIDTH, 3.3), layout="constrained").subplots()
    lines, shown = [], _ratios if is_ratio else np.asarray
    for curve, colour in zip(curves.to_dict("records"), cycle(_COLOURS)):
        middle, margin = np.array(curve["log_ratio"]), np.array(curve["margin"])
        low, high = shown(middle - margin), shown(middle + margin)
        panel.fill_between(curve["values"], low, high, color=colour, alpha=0.15, linewidth=0)
        lines += panel.plot(curve["values"], shown(middle), color=colour)
    panel.set(xlabel=_short(curves["along"].iloc[0]), ylabel=label)
    panel.axhline(int(is_ratio), **GREY)
    if is_ratio:
        panel.set_yscale("log")
        _mark_ratios(panel.yaxis, panel.get_ylim())
    if curves["label"].any():
        names = [f" {_short(name)}" for name in curves["label"]]  # a leading _ would hide one
        panel.figure.legend(
            lines, names, loc="outside upper center", ncols=2, frameon=False, fontsize=8
        )
    return panel


def schoenfeld(terms: pd.DataFrame) -> Axes:
    """A small panel for each stored term: its effect in each span of time, and over all."""
    rows = -(-len(terms) // 2)
    height = 0.5 + 1.3 * rows
    figure = Figure(figsize=(WIDTH, height))  # fixed margins are quicker than a layout
    figure.subplots_adjust(0.11, 0.45 / height, 0.98, 1 - 0.25 / height, wspace=0.3, hspace=0.6)
    for k, term in enumerate(terms.to_dict("records")):
        panel = figure.add_subplot(rows, min(len(terms), 2), k + 1)
        values, margin, edges = np.array(term["values"]), np.array(term["margin"]), term["edges"]
        is_multiple = pd.isna(term["per"])
        shown = np.array([values - margin, values, values + margin])
        low, middle, high = shown if is_multiple else _ratios(shown)
        panel.stairs(high, edges, baseline=low, fill=True, color=_COLOURS[0], alpha=0.15)
        panel.stairs(middle, edges, baseline=None, color=_COLOURS[0], linewidth=1.4)
        panel.use_sticky_edges = False
        panel.axhline(term["overall"] if is_multiple else np.exp(term["overall"]), **GREY)
        unit = "" if term["per"] == 1 else f" {per_text(term['per'])}"
        panel.set_title(_short(term["term"], 20) + (" (multiple)" if is_multiple else unit), size=8)
        panel.xaxis.set_major_locator(MaxNLocator(3))
        panel.tick_params(labelsize=7)
        if is_multiple:
            panel.yaxis.set_major_locator(MaxNLocator(3))
        else:
            panel.set_yscale("log")
            _mark_ratios(panel.yaxis, panel.get_ylim())
    figure.supxlabel("time", size=9)
    return panel


def _ratios(log_ratios: np.ndarray) -> np.ndarray:
    return np.exp(log_ratios.clip(-20, 20))


def _mark_ratios(axis: Axis, limits: Sequence[float]) -> None:
    """Up to five round ticks on a logarithmic axis."""
    low, high = limits
    if high / low < 5:
        ticks = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))
    else:
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
        ticks = np.outer(
            powers, [1, 2, 5] if high / low < 50 else [1, 3] if high / low < 300 else [1]
        ).ravel()
        ticks = ticks[:: len(powers) // 6 + 1]
    axis.set_ticks(ticks[(low <= ticks) & (ticks <= high)])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def _short(name: str, most: int = 32) -> str:
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"
