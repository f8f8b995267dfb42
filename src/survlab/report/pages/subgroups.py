"""The evaluation page's tables of scores, and its section on subgroups."""

from collections.abc import Iterator

import pandas as pd

from survlab.predictor.evaluation import Evaluation
from survlab.predictor.subgroups import EVERYONE
from survlab.report.figures.horizon import subgroup_forest
from survlab.report.pages.page import Picture, Section
from survlab.report.quantity import cause_name
from survlab.report.shown_metrics import shown_metrics
from survlab.report.tables import evaluation_cells

_HEADINGS = {"cause": "Cause", "metric": "Metric"}
_AT_HORIZON = {"auc_at_horizon": None, "ipa": 0, "observed_expected": 1, "calibration_slope": 1}
_WITHOUT_HORIZON = {"c_harrell": None, "ibs": None}  # by metric, where a line is drawn


def score_cells(table: pd.DataFrame) -> pd.DataFrame:
    """One group's scores, as text."""
    cells = evaluation_cells(table)
    titles = {name: shown.title for name, shown in shown_metrics(cells["metric"].unique()).items()}
    cells["metric"] = cells["metric"].map(titles)
    return cells.rename(columns=_HEADINGS)


def subgroups_section(evaluation: Evaluation) -> Section:
    text = [
        "Each group is scored as a cohort of its own. C and AUC are lower in a group whose "
        "patients are alike, however good the model."
    ]
    tables = []
    for group, rows in evaluation.table.groupby("group", sort=False):
        if group == EVERYONE:
            continue
        if rows["value"].isna().all():
            text.append(f"{group}: {rows['note'].iloc[0]}.")
            continue
        noted = rows.dropna(subset="note")
        whose = "Cause '" + noted["cause"] + "': " if "cause" in rows else ""
        title = f"{group} ({len(evaluation.groups[group]):,} rows)"
        notes = [*(whose + noted["note"] + ".").unique()]
        tables.append(Section(title, table=score_cells(rows), notes=notes, is_folded=True))
    pictures = [*_forests(evaluation)] if tables else []
    return Section(f"By {evaluation.by}", text, pictures=pictures, sections=tables)


def _forests(evaluation: Evaluation) -> Iterator[Picture]:
    table = evaluation.table.dropna(subset="value").query("model != 'difference'")
    drawn = _AT_HORIZON if evaluation.horizon else _WITHOUT_HORIZON
    shown = shown_metrics(drawn)
    for cause, of_cause in (
        table.groupby("cause", sort=False) if "cause" in table else [("", table)]
    ):
        for metric, line in drawn.items():
            if len(rows := of_cause[of_cause["metric"] == metric]):
                title = shown[metric].title
                subject = f" for {cause_name(cause)}" if cause else ""
                caption = f"{title}{subject} in each group, with 95% intervals."
                yield Picture.of(subgroup_forest(rows, evaluation.labels, title, line), caption)
