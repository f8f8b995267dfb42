"""What every figure shares: one look per interpolator, names, and the frame around the panels."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from survlab.curves.interpolators import BUILT_IN

SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "grid.color": "0.92",
    "pdf.fonttype": 42,
    "svg.fonttype": "path",
    "svg.hashsalt": "survlab",  # the same figure gives the same file
    "text.parse_math": False,  # a $ in a user's name for something stays a $
}

# Okabe and Ito's colours, which colour-blind readers can tell apart. Widths and dashes differ too,
# because these lines often coincide.
_LOOKS = {
    "step": ("#D55E00", 1.4, "-"),
    "linear": ("#56B4E9", 2.6, "-"),
    "pwe": ("#CC79A7", 1.6, (0, (4, 1.5))),
    "spline": ("#009E73", 1.6, (0, (1, 1))),
    "km": ("#000000", 0.9, "-"),
}
_OTHER_LOOKS = [(c, 1.4, dash) for dash in ("-", "--", ":") for c in ("#E69F00", "#0072B2")]


def interpolator_looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Matplotlib's line arguments for each name, in drawing order."""
    present = set(names)
    looks = {name: _LOOKS[name] for name in BUILT_IN if name in present}
    for position, name in enumerate(sorted(present - set(BUILT_IN))):
        looks[name] = _OTHER_LOOKS[position % len(_OTHER_LOOKS)]
    keys = ("color", "linewidth", "linestyle")
    return {name: dict(zip(keys, look, strict=True)) for name, look in looks.items()}


def mark_unobserved(panel: Axes, follow_up: float) -> None:
    """Shade what the panel shows past `follow_up`."""
    left, right = panel.get_xlim()
    if follow_up < right:
        panel.axvspan(follow_up, right, color="#E69F00", alpha=0.12, linewidth=0)
        panel.set_xlim(left, right)
        panel.set_title(
            "yellow background: not observed, extrapolated", loc="right", size=8, color="0.3"
        )


def framed_panels(
    title: str,
    caption: str,
    legend: dict[str, dict[str, Any]],
    row_heights: Sequence[float],
    columns: int,
    row_gap: float = 0.25,
    left_margin: float = 1.0,
) -> tuple[Figure, np.ndarray]:
    """A figure with a title, caption and legend above a grid of axes. Lengths are in inches.

    The margins are fixed, since matplotlib's own layout takes seconds on sixty panels.
    """
    width = max(8.0, left_margin + 0.2 + 2.5 * columns)
    lines = [
        wrapped
        for line in caption.splitlines()
        for wrapped in textwrap.wrap(line, int(width * 14.5))
    ]
    top, bottom = 1.2 + 0.16 * len(lines), 0.55
    height = top + sum(row_heights) + row_gap * (len(row_heights) - 1) + bottom
    figure = Figure(figsize=(width, height))
    axes = figure.subplots(
        len(row_heights),
        columns,
        squeeze=False,
        height_ratios=row_heights,
        gridspec_kw={
            "left": left_margin / width,
            "right": 1 - 0.2 / width,
            "top": 1 - top / height,
            "bottom": bottom / height,
            "hspace": row_gap / np.mean(row_heights),
            "wspace": 0.1,
        },
    )
    left = 0.25 / width
    figure.text(left, 1 - 0.15 / height, title, size=13, weight="bold", va="top")
    figure.text(left, 1 - 0.45 / height, "\n".join(lines), color="0.3", va="top")
    figure.legend(
        [Line2D([], [], **look) for look in legend.values()],
        list(legend),
        loc="upper left",
        bbox_to_anchor=(left, 1 - (top - 0.7) / height),
        borderaxespad=0,
        frameon=False,
        handlelength=2.6,
        ncols=len(legend),
    )
    return figure, axes
