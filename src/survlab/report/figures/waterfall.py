"""From the reference patient's risk to a row's own, a column at a time."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survlab.arrays import Floats
from survlab.data.description import cause_warnings
from survlab.predictor.contributions import Contributions
from survlab.predictor.predictor import Predictor
from survlab.predictor.question import Moment
from survlab.predictor.reading import NewRows
from survlab.predictor.schema import Schema
from survlab.report.figures.predicted_curves import names_of
from survlab.report.pages.page import drawing

_MOST_ROWS, _MOST_BARS, _MOST_LETTERS = 4, 9, 24
_RAISES, _LOWERS, _TOTAL = "#D55E00", "#0072B2", "#777777"
_NOTE = (
    "Steps are in percentage points, from a made-up patient with the training rows' medians and "
    "commonest levels. They describe the model, not what changing a value would do."
)


def plot_contributions(
    predictor: Predictor, new: NewRows, contributions: Contributions, horizon: Moment, path: Path
) -> None:
    """A panel for each of the first four rows and each cause."""
    count, schema = min(len(new), _MOST_ROWS), predictor.schema
    kinds = [f"incidence of {name}" for name in predictor.causes]
    kinds = kinds or ["cause-specific risk" if predictor.cause else "risk"]
    columns = len(kinds) if predictor.causes else min(count, 2)
    rows = -(-count * len(kinds) // columns)
    height = 1.5 + 0.25 * min(len(schema.names), _MOST_BARS)
    ends = np.broadcast_to(horizon.of(new.spans), len(new))
    with drawing():
        figure = Figure(figsize=(2 + 4.5 * columns, 0.8 + height * rows), layout="constrained")
        for row, name in enumerate(names_of(new, count)):
            since = "" if new.spans is None else f", given {new.spans.given[row]:g}"
            for k, kind in enumerate(kinds):
                panel = figure.add_subplot(rows, columns, row * len(kinds) + k + 1)
                start, steps = contributions.reference[k, row], contributions.by_column[k, row]
                _draw(panel, start, steps, _labels(schema, new, row))
                panel.set_title(name.strip(), loc="left")
                panel.set_xlabel(f"{kind} by {ends[row]:g}{since}")
        shown = f", first {count} of {len(new):,}" if count < len(new) else ""
        title = f"What each column contributes (model={predictor.name}{shown})"
        figure.suptitle(title, x=0.01, horizontalalignment="left", weight="bold")
        figure.supxlabel(" ".join([_NOTE, *cause_warnings(predictor.cause)]), size=8, wrap=True)
        figure.savefig(path, format=path.suffix[1:].lower(), dpi=150)


def _draw(panel: Axes, reference: float, steps: Floats, labels: list[str]) -> None:
    """The largest steps first, and the smallest as one."""
    if np.isnan(steps).any():
        panel.text(0.5, 0.5, "No value: see the row's note.", ha="center")
        panel.set(xticks=[], yticks=[])
        return
    order = np.argsort(-np.abs(steps), kind="stable")
    steps, labels = steps[order], [labels[j] for j in order]
    if len(steps) > _MOST_BARS:
        kept = _MOST_BARS - 1
        labels = [*labels[:kept], f"{len(steps) - kept} other columns"]
        steps = np.append(steps[:kept], steps[kept:].sum())
    levels = reference + np.append(0, steps.cumsum())
    starts, widths = np.array([0, *levels[:-1], 0]), np.array([reference, *steps, levels[-1]])
    position = np.arange(len(widths))
    colours = [_TOTAL, *np.where(steps > 0, _RAISES, _LOWERS), _TOTAL]
    bars = panel.barh(position, abs(widths), 0.7, starts + widths.clip(max=0), color=colours)
    texts = [f"{reference:.1%}", *(f"{100 * step:+z.1f}" for step in steps), f"{levels[-1]:.1%}"]
    panel.bar_label(bars, texts, padding=3, size=8)
    panel.vlines(levels, position[:-1], position[1:], _TOTAL, linewidth=0.6)
    panel.set_yticks(position, ["reference patient", *labels, "this patient"])
    panel.set(xlim=(min(0, levels.min()), 1.15 * max(levels.max(), 0.001)))
    panel.set_xticks(
        [tick for tick in panel.get_xticks() if 0 <= tick <= min(1, levels.max() * 1.15)]
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.locator_params(axis="x", nbins=5)
    panel.grid(visible=False, axis="y")
    panel.invert_yaxis()


def _labels(schema: Schema, new: NewRows, row: int) -> list[str]:
    """Each column's name, with the row's value."""
    values = ["empty" if np.isnan(x) else f"{x:.6g}" for x in new.features.numbers[:, row]]
    for category, code in zip(schema.categories, new.features.codes[:, row], strict=True):
        values.append((category.levels[code] or "empty") if code >= 0 else "unknown")
    return [
        f"{name[:_MOST_LETTERS]} = {value[:_MOST_LETTERS]}"
        for name, value in zip(schema.names, values, strict=True)
    ]
