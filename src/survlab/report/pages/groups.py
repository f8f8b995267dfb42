"""Each left-out group's scores, as a table and as forest plots."""

import pandas as pd
from matplotlib.axes import Axes

from survlab.report.figures import panels
from survlab.report.leaderboard import Leaderboard
from survlab.report.pages.page import Picture, Section
from survlab.report.tables import p_value, with_interval
from survlab.results.comparisons import LEVEL

_SHOWN = ("auc_at_horizon", "c_harrell", "observed_expected", "calibration_slope", "brier", "ibs")
_MOST_SHOWN = 4
_POOLED = "All, pooled"


def groups_section(board: Leaderboard, *, is_drawn: bool = True) -> Section:
    """Of the best model. `groups_table` has every model and metric."""
    job, column = board.jobs.index[0], board.jobs["split.by"].iloc[0]
    scores = board.groups[board.groups["job"] == job]
    candidates = dict.fromkeys([*_SHOWN, *board.metric_order])
    scored = [name for name in candidates if name in board.means and board.has_score(job, name)]
    groups = scores.drop_duplicates("group")
    pooled_rows = scores.dropna(subset="value").drop_duplicates("group")["rows"].sum()
    table = pd.DataFrame(
        {
            "Group": [*groups["group"], _POOLED],
            "Rows": [f"{rows:,}" for rows in (*groups["rows"], pooled_rows)],
        }
    )
    text = [f"Each '{column}' is scored by {board.jobs.at[job, 'label']} as fitted to the others."]
    pictures = []
    for metric in scored[:_MOST_SHOWN]:
        rows, title = scores[scores["metric"] == metric], board.metrics[metric].title
        cells = [with_interval(row.value, row.low, row.high) for row in rows.itertuples()]
        table.insert(table.shape[1], title, [*cells, board.cell(job, metric)], True)
        if sentence := heterogeneity_sentence(board, metric):
            text.append(sentence)
        if is_drawn:
            caption = f"{title} by group, with 95% intervals. The diamond is the pooled score."
            pictures.append(Picture.of(_forest(board, metric, rows), caption))
    notes = [f"{row.group}: {row.note}." for row in groups.dropna(subset="note").itertuples()]
    if notes:
        notes.append("A group without a score is not in the pooled one.")
    return Section(f"By {column}", text, table, notes, pictures=pictures)


def differs_between_groups(board: Leaderboard, metric: str) -> bool:
    """Whether the best model's score does, by more than chance."""
    return board.summary.loc[board.jobs.index[0], metric].get("heterogeneity_p", 1) < LEVEL


def heterogeneity_sentence(board: Leaderboard, metric: str) -> str | None:
    """For the best model; None if the groups' scores have no standard errors."""
    pooled = board.summary.loc[board.jobs.index[0], metric]
    if pd.isna(share := pooled.get("heterogeneity")):
        return None
    title, p = board.metrics[metric].title, pooled["heterogeneity_p"]
    figures = f"(I² {share:.0%}, p: {p_value(p)})"
    if differs_between_groups(board, metric):
        return (
            f"{title} differs between the groups by more than chance {figures}, so a new group's "
            "may well lie outside the pooled interval."
        )
    return f"{title} shows no clear difference between the groups {figures}."


def groups_table(board: Leaderboard) -> pd.DataFrame:
    scores = board.groups.drop(columns="job")
    model = board.groups["job"].map(board.jobs["label"])
    return pd.DataFrame({**board.names, "model": model, "interp": board.interp, **scores})


def _forest(board: Leaderboard, metric: str, rows: pd.DataFrame) -> Axes:
    pooled, shown = board.summary.loc[board.jobs.index[0], metric], board.metrics[metric]
    value, low, high = ([*rows[name], float("nan")] for name in ("value", "low", "high"))
    panel, last = (
        panels.intervals([*rows["group"], _POOLED], value, low, high, shown.title),
        len(rows),
    )
    ends = [pooled["low"], pooled["mean"], pooled["high"], pooled["mean"]]
    panel.fill(ends, [last, last - 0.3, last, last + 0.3], color="0.15", linewidth=0)
    panel.axvline(pooled["mean"], color="0.15", linewidth=0.8, linestyle=":")
    panel.get_yticklabels()[-1].set_fontweight("bold")
    if shown.best_at is not None:
        panel.axvline(shown.best_at, **panels.GREY)
    for row, has_none in enumerate(rows["value"].isna()):
        if has_none:
            where = panel.get_yaxis_transform()
            panel.text(0.02, row, "no score", transform=where, va="center", color="0.4")
    return panel
