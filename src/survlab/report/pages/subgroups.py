"""The evaluation page's tables of scores, and its section on subgroups."""

from collections.abc import Iterator

import pandas as pd

from survlab.predictor.evaluation import Evaluation
from survlab.predictor.subgroups import EVERYONE
from survlab.report.figures.horizon import subgroup_forest
from survlab.report.pages.page import Picture, Section
from survlab.report.shown_metrics import shown_metrics
from survlab.report.tables import evaluation_cells, evaluation_notes

_AT_HORIZON = {"auc_at_horizon": None, "ipa": 0, "observed_expected": 1, "calibration_slope": 1}
_WITHOUT_HORIZON = {"c_harrell": None, "ibs": None}  # by metric, where a line is drawn


def score_cells(table: pd.DataFrame) -> pd.DataFrame:
    """One group's scores of one cause, as text."""
    cells = evaluation_cells(table)
    titles = {name: shown.title for name, shown in shown_metrics(cells["metric"].unique()).items()}
    cells["metric"] = cells["metric"].map(titles)
    return cells.rename(columns={"metric": "Metric"})


def subgroups_section(evaluation: Evaluation, table: pd.DataFrame) -> Section:
    """`table` has one cause's rows of the evaluation's."""
    text = [
        "Each group is scored as a cohort of its own. C and AUC are lower in a group whose "
        "patients are alike, however good the model."
    ]
    tables = []
    for group, rows in table[table["group"] != EVERYONE].groupby("group", sort=False):
        notes = evaluation_notes(rows)
        if rows["value"].isna().all():
            text.append(f"{group}: {' '.join(notes)}")
        else:
            title = f"{group} ({len(evaluation.groups[group]):,} rows)"
            tables.append(Section(title, table=score_cells(rows), notes=notes, is_folded=True))
    pictures = [*_forests(evaluation, table)] if tables else []
    return Section(f"By {evaluation.by}", text, pictures=pictures, sections=tables)


def _forests(evaluation: Evaluation, table: pd.DataFrame) -> Iterator[Picture]:
    table = table.dropna(subset="value").query("model != 'difference'")
    drawn = _AT_HORIZON if evaluation.horizon else _WITHOUT_HORIZON
    shown = shown_metrics(drawn)
    for metric, line in drawn.items():
        if len(rows := table[table["metric"] == metric]):
            title = shown[metric].title
            caption = f"{title} in each group, with 95% intervals."
            yield Picture.of(subgroup_forest(rows, evaluation.labels, title, line), caption)
