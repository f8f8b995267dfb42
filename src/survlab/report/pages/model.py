"""The page of `survlab fit`."""

from pathlib import Path

import pandas as pd

from survlab.data.description import cause_warnings
from survlab.disk import publishing
from survlab.predictor.predictor import Predictor
from survlab.report.leaderboard import Extras, Leaderboard, leaderboards
from survlab.report.pages.equation import equation_section
from survlab.report.pages.page import Section, drawing, write_page
from survlab.report.pages.sweep import describe_board, reproduction_section
from survlab.report.quantity import Quantity
from survlab.report.tables import with_margin, write_table
from survlab.report.write import explanation_tables
from survlab.results.causes import causes_apart, extras_of
from survlab.results.store import Store, job_table, load_results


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
    scores = pd.DataFrame({"mean": board.means.iloc[0], "margin": board.margins.iloc[0]})
    return scores.reset_index().assign(**board.names)


def _held_out_verdict(board: Leaderboard) -> str:
    means, margins = board.means.iloc[0].dropna(), board.margins.iloc[0]
    scores = [
        f"{board.metrics[name].title} {with_margin(means[name], margins[name], name)}"
        for name in ("c_harrell", "ibs")
        if name in means
    ]
    gain = f" {gain_sentence(means['ibs_gain'], 'the same curve')}" if "ibs_gain" in means else ""
    return f"On held-out rows{board.for_cause}: {', '.join(scores) or 'see below'}.{gain}"


def gain_sentence(gain: float, curve: str) -> str:
    return (
        f"Its Brier score is {abs(gain):.0%} {'lower' if gain >= 0 else 'higher'} than if everyone "
        f"got {curve}."
    )
