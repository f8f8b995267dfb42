"""The pages of `survlab fit` and `survlab evaluate`."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from survlab.data.description import cause_warnings, outcome_summary
from survlab.disk import publishing
from survlab.predictor.evaluation import Evaluation
from survlab.predictor.predictor import Predictor
from survlab.report.leaderboard import Leaderboard, leaderboards
from survlab.report.pages.explanations import effects_section, explanation_sections
from survlab.report.pages.page import Section, drawing, write_page
from survlab.report.pages.sweep import describe_board, reproduction_section
from survlab.report.shown_metrics import shown_metrics
from survlab.report.tables import evaluation_cells, number, p_value, with_margin, write_table
from survlab.report.write import explanation_tables
from survlab.results.store import Store, job_table, load_results
from survlab.versions import versions


def write_fit_page(predictor: Predictor, checked: Path, stem: Path) -> str:
    """`checked` is a store with the same settings cross-validated. Gives the page's first line."""
    results, about = load_results(checked), predictor.about
    extras = {job: Store(checked).read_extras(job) for job in results["job"].unique()}
    (board,) = leaderboards(results, extras=extras)
    answer = [
        _held_out_verdict(board),
        "The saved model was then fitted to all rows. These scores are of patients like its own: "
        "`survlab evaluate` measures it on another cohort.",
        *about["cautions"],
        *cause_warnings(predictor.cause),
    ]
    chosen = [
        f"{name}: {value:.3g}" if isinstance(value, float) else f"{name}: {value}"
        for name, value in (about["chosen"] or {}).items()
    ]
    text = [f"It predicts up to time {predictor.follow_up:g}, by interp={predictor.interp}."]
    if chosen:
        text.append(f"Chosen on the training rows: {', '.join(chosen)}.")
    with drawing():
        sections = [
            *describe_board(board, extras),
            Section(
                "The saved model and its data",
                text,
                notes=[about["note"]] if about["note"] else [],
                code=[about["summary"]],
            ),
            reproduction_section(job_table(results), extras),
        ]
    scores = pd.DataFrame(
        {"mean": board.means.iloc[0], "margin": board.margins.iloc[0]}
    ).reset_index()
    with publishing(stem.parent, stem.name) as folder:
        for name, table in [("scores", scores), *explanation_tables([board], extras)]:
            write_table(table.assign(dataset=board.title), folder / f"{stem.name}_{name}")
        title = f"model={predictor.name} on {board.title}"
        write_page(folder / f"{stem.name}.html", title, answer, sections)
    return answer[0]


def write_evaluation_page(evaluation: Evaluation, stem: Path, command: str) -> Path:
    table, cause = evaluation.table, evaluation.cohort.origin.cause
    cells = evaluation_cells(table)
    cells["metric"] = [metric.title for metric in shown_metrics(cells["metric"]).values()]
    method = (
        "With 95% intervals from a bootstrap over patients. Follow-up past the model's own is "
        "censored there. Lower is better for IBS, error and the calibration index; a small "
        "D-calibration p means poor calibration."
    )
    notes = [method, *(f"{note}." for note in table["note"].dropna().unique())]
    effects = [p.about["effects"] for p in evaluation.predictors if p.about["effects"]][:1]
    with drawing():
        sections = [
            Section("Scores", table=cells.rename(columns={"metric": "Metric"}), notes=notes),
            *explanation_sections(evaluation.explanations(), 0, bool(cause)),
            *(
                effects_section(ratios, bool(cause), is_of_another_cohort=True)
                for ratios in effects
            ),
            Section("The cohort", code=[outcome_summary(evaluation.cohort)]),
            Section("To reproduce", [versions()], code=[command]),
        ]
    answer = [
        *evaluation.warnings,
        *_external_verdicts(evaluation),
        *cause_warnings(cause),
    ]
    title = f"{' and '.join(evaluation.labels)} on another cohort"
    with publishing(stem.parent) as folder:
        write_table(table, folder / stem.name)
        write_page(folder / f"{stem.name}.html", title, answer, sections)
    return stem.with_name(f"{stem.name}.html")


def _held_out_verdict(board: Leaderboard) -> str:
    means, margins = board.means.iloc[0].dropna(), board.margins.iloc[0]
    scores = [
        f"{board.metrics[name].title} {with_margin(means[name], margins[name], name)}"
        for name in ("c_harrell", "ibs")
        if name in means
    ]
    gain = f" {_gain(means['ibs_gain'], 'the same curve')}" if "ibs_gain" in means else ""
    return f"On held-out rows: {', '.join(scores) or 'see below'}.{gain}"


def _gain(gain: float, curve: str) -> str:
    return (
        f"Its Brier score is {abs(gain):.0%} {'lower' if gain >= 0 else 'higher'} than if everyone "
        f"got {curve}."
    )


def _external_verdicts(evaluation: Evaluation) -> Iterator[str]:
    table, labels = evaluation.table.set_index(["model", "metric"]), evaluation.labels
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
            verdict += " " + _gain(scores["ibs_gain"], "this cohort's own Kaplan-Meier curve")
        if pd.notna(scores["ici"]):
            verdict += (
                f" Its probabilities at time {evaluation.observed.grid[0, -1]:.4g} are off by "
                f"{100 * scores['ici']:.1f} points on average"
            )
            is_miscalibrated = scores["d_calibration"] < 0.05
            verdict += ", and it fails the D-calibration test." if is_miscalibrated else "."
        yield verdict
