"""`leaderboard.tex`: every model's scores, laid out for a paper. It needs only booktabs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from survlab.report.leaderboard import Leaderboard
from survlab.report.shown_metrics import ShownMetric
from survlab.report.tables import latex_text, number

# Widths in characters. A line of LaTeX's article class, the narrowest in common use, holds about
# this many in \footnotesize.
_PAGE_WIDTH = 80
_LABEL_WIDTH, _TITLE_WIDTH, _COLUMN_GAP = 24, 13, 2
_PREAMBLE = r"""% Needs \usepackage{booktabs}.
% Means over the test splits, with half their 95% interval or with its ends.
% An arrow points towards better scores, and the best mean is in bold.
"""


@dataclass(frozen=True)
class _Column:
    """The heading and the cells are LaTeX; `width` is that of the widest as printed."""

    heading: str
    cells: list[str]
    width: int


def paper_table(boards: Sequence[Leaderboard]) -> str:
    """A tabular per leaderboard, or several above each other if its metrics need more room."""
    tabulars = []
    for board in boards:
        models = _model_column(board.jobs["label"].tolist())
        scores = [
            _score_column(
                board.metrics[name], board.summary.xs(name, level=1).loc[board.jobs.index]
            )
            for name in board.metric_order
        ]
        for block in _blocks(scores, _PAGE_WIDTH - models.width):
            tabulars.append(_tabular(board, [models, *block]))
    return _PREAMBLE + "\n\\medskip\n\n".join(tabulars)


def _model_column(labels: list[str]) -> _Column:
    cells = [_stacked(_wrapped(label, _LABEL_WIDTH), "l", "t") for label in labels]
    return _Column("Model", cells, min(max(map(len, ["Model", *labels])), _LABEL_WIDTH))


def _score_column(metric: ShownMetric, scores: pd.DataFrame) -> _Column:
    means, intervals = scores["mean"], [_interval(row) for _, row in scores.iterrows()]
    heading = _wrapped(metric.title, _TITLE_WIDTH)
    if metric.has_best:
        heading[-1] += r" $\downarrow$" if metric.lower_is_better else r" $\uparrow$"
    cells = list(map(_cell, means, intervals, _is_best(metric, means), strict=True))
    widest = max(
        len(number(mean) + interval) for mean, interval in zip(means, intervals, strict=True)
    )
    return _Column(_stacked(heading, "c", "b"), cells, max(widest, _TITLE_WIDTH))


def _is_best(metric: ShownMetric, means: pd.Series) -> list[bool]:
    """Means are compared as printed, since a reader cannot see a lead in a later digit."""
    if not metric.has_best or means.count() < 2:
        return [False] * len(means)
    printed = means.map(lambda mean: float(number(mean).replace(",", "")), na_action="ignore")
    best = printed.min() if metric.lower_is_better else printed.max()
    return (printed == best).tolist()


def _interval(score: pd.Series) -> str:
    if pd.notna(score["margin"]):
        return f" ± {number(score['margin'])}"
    return f" ({number(score['low'])}, {number(score['high'])})" if pd.notna(score["low"]) else ""


def _cell(mean: float, interval: str, is_best: bool) -> str:
    if pd.isna(mean):
        return "--"
    text = number(mean).replace("-", "$-$")
    if is_best:
        text = rf"\textbf{{{text}}}"
    return text + interval.replace("-", "$-$").replace("±", r"$\pm$")


def _blocks(columns: list[_Column], room: int) -> list[list[_Column]]:
    """The columns in order, shared evenly among the fewest blocks that are within `room`."""
    for count in range(1, len(columns)):
        edges = [len(columns) * position // count for position in range(count + 1)]
        blocks = [columns[start:end] for start, end in pairwise(edges)]
        if all(sum(column.width + _COLUMN_GAP for column in block) <= room for block in blocks):
            return blocks
    return [[column] for column in columns]


def _tabular(board: Leaderboard, columns: list[_Column]) -> str:
    headings = [column.heading for column in columns]
    rows = zip(*(column.cells for column in columns), strict=True)
    alignment = r"@{\extracolsep{\fill}}l" + "c" * (len(columns) - 1) + "@{}"
    horizon = (
        f", horizon={board.horizon:g}" if board.horizon and "horizon=" not in board.title else ""
    )
    title = _stacked(
        _wrapped(board.title + horizon, _PAGE_WIDTH - 10), "l", "t"
    )  # italics run wider
    lines = [
        f"% interp={latex_text(board.interp)}",
        f"% Intervals: {board.design.value}.",
        r"{\footnotesize\setlength{\tabcolsep}{3pt}\noindent",
        rf"\begin{{tabular*}}{{\linewidth}}{{{alignment}}}",
        r"\toprule",
        rf"\multicolumn{{{len(columns)}}}{{@{{}}l@{{}}}}{{\itshape {title}}} \\",
        " & ".join(headings) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular*}\par}",
    ]
    return "\n".join(lines) + "\n"


def _wrapped(text: str, width: int) -> list[str]:
    """Escaped lines of at most `width` characters as printed.

    Names such as net_benefit have no spaces, so a line may also end after one of `_.=,`.
    """
    lines = [""]
    for piece in re.findall(rf"[^ _.=,]{{0,{width - 1}}}. ?", " ".join(text.split())):
        if len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [latex_text(line.rstrip()) for line in lines]


def _stacked(lines: list[str], alignment: str, baseline: str) -> str:
    """Lines in one cell. Its row lines up with the top ("t") or the bottom ("b") one."""
    if len(lines) == 1:
        return lines[0]
    body = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"
