"""The page of `survlab fit`."""

from pathlib import Path

import pandas as pd

from survlab.data.description import cause_warnings
from survlab.disk import publishing
from survlab.predictor.predictor import Predictor
from survlab.report.leaderboard import Extras, Leaderboard, leaderboards
from survlab.report.pages.equation import equation_section
from survlab.report.pages.groups import differs_between_groups, heterogeneity_sentence
from survlab.report.pages.page import Section, drawing, write_page
from survlab.report.pages.sweep import describe_board, reproduction_section
from survlab.report.quantity import Quantity
from survlab.report.tables import write_table
from survlab.report.write import explanation_tables
from survlab.results.causes import causes_apart, extras_of
from survlab.results.designs import SplitDesign
from survlab.results.store import Store, job_table, load_results

_IN_VERDICT = ["c_harrell", "ibs"]
_IN_VERDICT_AT_HORIZON = ["auc_at_horizon", "brier", "observed_expected"]


def write_fit_page(predictor: Predictor, checked: Path, stem: Path) -> str:
    """`checked` is a store with the same settings cross-validated. Gives the page's verdict."""
    results, about = load_results(checked), predictor.about
    extras = extras_of(Store(checked), causes_apart(results)["job"].unique())
    boards = leaderboards(results, extras=extras)  # one for each cause
    verdicts = [*map(_held_out_verdict, boards)]
    answer = [
        *verdicts,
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
    equation = predictor.equation if about.get("equation") else None
    equation_file = f"{stem.name}_equation.txt"
    with drawing():
        sections = [
            *(section for board in boards for section in _sections(board, extras)),
            *([equation_section(equation, equation_file)] if equation else []),
            Section(
                "The saved model and its data",
                text,
                notes=[about["note"]] if about["note"] else [],
                code=[about["summary"]],
            ),
            reproduction_section(job_table(results), extras),
        ]
    scores, dataset = pd.concat(map(_scores, boards)), boards[0].dataset
    with publishing(stem.parent, stem.name) as folder:
        for name, table in [("scores", scores), *explanation_tables(boards, extras)]:
            write_table(table.assign(dataset=dataset), folder / f"{stem.name}_{name}")
        if equation:
            (folder / equation_file).write_bytes(f"{equation}\n".encode(errors="replace"))
        title = f"model={predictor.name} on {dataset}"
        write_page(folder / f"{stem.name}.html", title, answer, sections)
    return "\n".join(verdicts)


def _sections(board: Leaderboard, extras: Extras) -> list[Section]:
    sections = [*describe_board(board, extras)]
    if board.cause is None:
        return sections
    return [Section(f"The {Quantity(board.cause).name}", sections=sections)]


def _scores(board: Leaderboard) -> pd.DataFrame:
    scores = board.summary.loc[board.jobs.index[0]].loc[board.means.columns]
    return scores[["mean", "margin", "low", "high"]].reset_index().assign(**board.names)


def _held_out_verdict(board: Leaderboard) -> str:
    job, means = board.jobs.index[0], board.means.iloc[0].dropna()
    opening = f"On {_held_out(board)}{board.for_cause}"
    main, gain, null = _IN_VERDICT, "ibs_gain", "the same curve"
    if board.horizon:
        opening += f", by time {board.horizon:g}"
        main, gain, null = _IN_VERDICT_AT_HORIZON, "ipa", "the same risk"
    note = board.jobs.at[job, "note"]
    if means.empty and pd.notna(note):
        return f"{opening}, there is no score: {note}."
    shown = [name for name in main if name in means]
    scores = [f"{board.metrics[name].title} {board.cell(job, name)}" for name in shown]
    sentences = [f"{opening}: {', '.join(scores) or 'see below'}."]
    if gain in means:
        sentences.append(gain_sentence(means[gain], null))
    if uneven := [name for name in shown if differs_between_groups(board, name)]:
        sentences.append(heterogeneity_sentence(board, uneven[0]) or "")
    if unscored := board.split_count - board.jobs.at[job, "splits"]:
        parts = "groups" if board.design is SplitDesign.GROUPS else "splits"
        sentences.append(
            f"That is without {unscored} of the {board.split_count} {parts}, for want of a score."
        )
    return " ".join(sentences)


def _held_out(board: Leaderboard) -> str:
    if board.design is SplitDesign.GROUPS:
        return f"each left-out '{board.jobs['split.by'].iloc[0]}', pooled"
    return f"held-out rows ({board.groups['group'][0]})" if len(board.groups) else "held-out rows"


def gain_sentence(gain: float, curve: str) -> str:
    if abs(gain) <= 0.005:
        return f"Its Brier score is about the same as if everyone got {curve}."
    return (
        f"Its Brier score is {abs(gain):.0%} {'lower' if gain >= 0 else 'higher'} than if everyone "
        f"got {curve}."
    )
