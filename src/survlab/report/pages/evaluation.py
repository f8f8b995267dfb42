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
from survlab.report.pages.horizon import horizon_section
from survlab.report.pages.model import gain_sentence
from survlab.report.pages.page import Section, drawing, write_page
from survlab.report.pages.subgroups import score_cells, subgroups_section
from survlab.report.quantity import Quantity
from survlab.report.tables import evaluation_notes, p_value, with_interval, write_table
from survlab.versions import versions


def write_evaluation_page(evaluation: Evaluation, stem: Path, command: str) -> Path:
    table, cause = evaluation.table, evaluation.cohort.origin.cause
    effects = [p.about["effects"] for p in evaluation.predictors if p.about["effects"]][:1]
    with drawing():
        sections = [
            *_sections(evaluation),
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
    whose = "another" if evaluation.predictors else "this"
    title = f"{' and '.join(evaluation.labels)} on {whose} cohort"
    with publishing(stem.parent) as folder:
        write_table(table, folder / stem.name)
        if len(benefit := evaluation.net_benefit):
            write_table(benefit, folder / f"{stem.name}_net_benefit", latex=False)
        write_page(folder / f"{stem.name}.html", title, answer, sections)
    return stem.with_name(f"{stem.name}.html")


def _method(evaluation: Evaluation) -> str:
    text = "With 95% intervals from a bootstrap over patients."
    if evaluation.horizon:
        text = (
            f"With 95% intervals. The horizon is {evaluation.horizon:g}, and C, IBS and the mean "
            "AUC end there. Observed / expected and the calibration slope are best at 1."
        )
    if not evaluation.predictors:
        return f"{text} Lower is better for the Brier score and the calibration index."
    text += (
        " Follow-up past the model's own is censored there. Lower is better for Brier scores, "
        "error and the calibration index."
    )
    has_test = (evaluation.overall["metric"] == "d_calibration").any()
    return f"{text} A small D-calibration p means poor calibration." if has_test else text


def _sections(evaluation: Evaluation) -> Iterator[Section]:
    causes = evaluation.cohort.origin.causes
    if not causes:
        yield from _of_cause(evaluation, 0, None)
    for k, name in enumerate(causes):
        if sections := [*_of_cause(evaluation, k, name)]:
            yield Section(f"The {Quantity(name).name}", sections=sections)


def _of_cause(evaluation: Evaluation, k: int, name: str | None) -> Iterator[Section]:
    cohort, tables = evaluation.cohort, (evaluation.overall, evaluation.table)
    overall, by_group = (each if name is None else each[each["cause"] == name] for each in tables)
    if overall.empty:  # a column of risks is of one cause
        return
    notes, is_cause_specific = evaluation_notes(overall), bool(cohort.origin.cause)
    if overall["value"].isna().all():
        yield Section("Scores", notes)
        return
    yield Section("Scores", table=score_cells(overall), notes=[_method(evaluation), *notes])
    if curves := evaluation.horizon_curves[k]:
        yield horizon_section(curves, Quantity(name, is_cause_specific, "entry" in cohort.traits))
    if evaluation.by:
        yield subgroups_section(evaluation, by_group)
    yield from explanation_sections(evaluation.explanations(k + 1), 0, is_cause_specific, name)


def _verdicts(evaluation: Evaluation) -> Iterator[str]:
    table, causes = evaluation.overall, evaluation.cohort.origin.causes
    if not causes:
        yield from _verdicts_on(table, evaluation, "Kaplan-Meier")
    for name in compress(causes, evaluation.cohort.events_by_cause):
        for verdict in _verdicts_on(table[table["cause"] == name], evaluation, "Aalen-Johansen"):
            yield f"Cause '{name}': {verdict}"


def _verdicts_on(rows: pd.DataFrame, evaluation: Evaluation, estimator: str) -> Iterator[str]:
    """For one cause's `rows` of the table. `estimator` names the curve to beat."""
    table = rows.dropna(subset="value").set_index(["model", "metric"])
    since = " since entry" if "entry" in evaluation.cohort.traits else ""
    metric, score = "ibs", "integrated Brier score"
    time = f"{evaluation.observed.grid[0, -1]:.4g}"
    if evaluation.horizon:
        metric, score, time = "brier", "Brier score at the horizon", f"{evaluation.horizon:g}"
    if ("difference", metric) in table.index:
        difference = table.loc["difference", metric]
        better, worse = evaluation.labels[:: 1 if difference["value"] < 0 else -1]
        claim = (
            f"{better} predicts better than {worse}"
            if difference["p"] < 0.05
            else f"{better} and {worse} cannot be told apart"
        )
        yield f"{claim} by the {score} (p: {p_value(difference['p'])})."
    for label in evaluation.labels:
        if (label, "c_harrell") not in table.index:
            continue
        scores = table.loc[label, "value"]
        verdict = (
            f"On {len(evaluation.cohort):,} rows, {label} has Harrell's C "
            f"{_with_limits(table.loc[label, 'c_harrell'])}."
        )
        if "observed_expected" in scores:
            ratio = _with_limits(table.loc[label, "observed_expected"])
            verdict += f" The observed risk is {ratio} times what it expects."
        if (gain := "ipa" if evaluation.horizon else "ibs_gain") in scores:
            verdict += " " + gain_sentence(scores[gain], f"this cohort's own {estimator} curve")
        if "ici" in scores:
            verdict += (
                f" Its probabilities at time {time}{since} are off "
                f"by {100 * scores['ici']:.1f} points on average"
            )
            is_miscalibrated = scores.get("d_calibration", 1) < 0.05
            verdict += ", and it fails the D-calibration test." if is_miscalibrated else "."
        yield verdict


def _with_limits(row: pd.Series) -> str:
    return with_interval(row["value"], row["low"], row["high"])
