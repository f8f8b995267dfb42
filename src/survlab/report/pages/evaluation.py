"""The page of `survlab evaluate`."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import pandas as pd

from survlab.data.description import cause_warnings, outcome_summary
from survlab.disk import publishing
from survlab.predictor.evaluation import Evaluation
from survlab.report.pages.effects import effects_section
from survlab.report.pages.explanations import explanation_sections
from survlab.report.pages.model import gain_sentence
from survlab.report.pages.page import Section, drawing, write_page
from survlab.report.shown_metrics import shown_metrics
from survlab.report.tables import evaluation_cells, number, p_value, write_table
from survlab.versions import versions

_HEADINGS = {"cause": "Cause", "metric": "Metric"}


def write_evaluation_page(evaluation: Evaluation, stem: Path, command: str) -> Path:
    table, cause = evaluation.table, evaluation.cohort.origin.cause
    cells = evaluation_cells(table)
    titles = {name: shown.title for name, shown in shown_metrics(cells["metric"].unique()).items()}
    cells["metric"] = cells["metric"].map(titles)
    method = (
        "With 95% intervals from a bootstrap over patients. Follow-up past the model's own is "
        "censored there. Lower is better for IBS, error and the calibration index; a small "
        "D-calibration p means poor calibration."
    )
    notes = [method, *(f"{note}." for note in table["note"].dropna().unique())]
    effects = [p.about["effects"] for p in evaluation.predictors if p.about["effects"]][:1]
    with drawing():
        sections = [
            Section("Scores", table=cells.rename(columns=_HEADINGS), notes=notes),
            *_explanations(evaluation),
            *(
                effects_section(ratios, bool(cause), is_of_another_cohort=True)
                for ratios in effects
            ),
            Section("The cohort", code=[outcome_summary(evaluation.cohort)]),
            Section("To reproduce", [versions()], code=[command]),
        ]
    answer = [
        *evaluation.warnings,
        *_verdicts(evaluation),
        *cause_warnings(cause),
    ]
    title = f"{' and '.join(evaluation.labels)} on another cohort"
    with publishing(stem.parent) as folder:
        write_table(table, folder / stem.name)
        write_page(folder / f"{stem.name}.html", title, answer, sections)
    return stem.with_name(f"{stem.name}.html")


def _explanations(evaluation: Evaluation) -> Iterator[Section]:
    origin = evaluation.cohort.origin
    for k, name in enumerate(origin.causes or [None]):
        if evaluation.cohort.events_by_cause[k]:
            yield from explanation_sections(
                evaluation.explanations(k + 1), 0, bool(origin.cause), name
            )


def _verdicts(evaluation: Evaluation) -> Iterator[str]:
    table, causes = evaluation.table, evaluation.cohort.origin.causes
    if not causes:
        yield from _verdicts_on(table, evaluation, "Kaplan-Meier")
    for name in compress(causes, evaluation.cohort.events_by_cause):
        for verdict in _verdicts_on(table[table["cause"] == name], evaluation, "Aalen-Johansen"):
            yield f"Cause '{name}': {verdict}"


def _verdicts_on(rows: pd.DataFrame, evaluation: Evaluation, estimator: str) -> Iterator[str]:
    """For one cause's `rows` of the table. `estimator` names the curve to beat."""
    table, labels = rows.set_index(["model", "metric"]), evaluation.labels
    since = " since entry" if "entry" in evaluation.cohort.traits else ""
    if len(labels) == 2:
        ibs = table.loc["difference", "ibs"]
        better, worse = labels if ibs["value"] < 0 else labels[::-1]
        is_clear = ibs["p"] < 0.05
        claim = (
            f"{better} predicts better than {worse}"
            if is_clear
            else f"{better} and {worse} cannot be told apart"
        )
        yield f"{claim} by the integrated Brier score (p: {p_value(ibs['p'])})."
    for label in labels:
        c, scores = table.loc[label, "c_harrell"], table.loc[label, "value"]
        verdict = (
            f"On {len(evaluation.cohort):,} rows, {label} has Harrell's C {number(c['value'])} "
            f"({number(c['low'])} to {number(c['high'])})."
        )
        if pd.notna(scores["ibs_gain"]):
            verdict += " " + gain_sentence(
                scores["ibs_gain"], f"this cohort's own {estimator} curve"
            )
        if pd.notna(scores["ici"]):
            verdict += (
                f" Its probabilities at time {evaluation.observed.grid[0, -1]:.4g}{since} are off "
                f"by {100 * scores['ici']:.1f} points on average"
            )
            is_miscalibrated = scores.get("d_calibration", 1) < 0.05
            verdict += ", and it fails the D-calibration test." if is_miscalibrated else "."
        yield verdict
