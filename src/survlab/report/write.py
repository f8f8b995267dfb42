"""`survlab report`: every table and figure that a folder's results allow."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

from survlab.disk import PathLike, check_writable, publishing
from survlab.regression.ratios import measure_of
from survlab.report.figures.curves import datasets_figure, example_figure
from survlab.report.figures.style import interpolator_looks
from survlab.report.figures.sweep import sweep_figure
from survlab.report.leaderboard import (
    Extras,
    Leaderboard,
    leaderboard_tables,
    leaderboards,
)
from survlab.report.learners import learner_figures, learner_table
from survlab.report.pages.explanations import importance_table
from survlab.report.pages.groups import groups_table
from survlab.report.pages.page import Picture, Section, drawing, write_page
from survlab.report.pages.sweep import (
    answer,
    board_sections,
    failures_section,
    ranking_section,
    reproduction_section,
)
from survlab.report.paper_table import paper_table
from survlab.report.protocols import Protocol, dataset_labels, protocols
from survlab.report.quantity import Quantity
from survlab.report.ranks import ranking
from survlab.report.ratio_tables import adds_to_ratios, ratio_table, whole_term_table
from survlab.report.tables import NO_VALUE, write_table
from survlab.results.causes import causes_apart, extras_of, stored_job
from survlab.results.failures import failed_jobs
from survlab.results.outdated import outdated_jobs
from survlab.results.statistics import paired_differences, summarise
from survlab.results.store import Store, job_table, load_results

_FIRST_FIGURE_NUMBER = {"anchors": 3, "censored_share": 6}  # as in the interpolation study
_VECTOR = (".pdf", ".svg")
_STUDY_METRICS = ("c_harrell", "ibs", "auc")
_EXAMPLE_DATASET, _EXAMPLE_ANCHORS = "tcga_brca", 5


def write_report(out: PathLike, metric: str | None = None) -> list[Path]:
    """Write into `<out>/report/`, and list the files, the page last, but for vector figures."""
    results, store = load_results(out), Store(out)
    folder = store.folder.with_name("report")
    check_writable(folder, f"out={out}")
    with publishing(folder, "report") as staging:
        write_table(results, staging / "results", latex=False)
        _write_newest(results, store, metric, staging)
        names = sorted(path.name for path in staging.iterdir() if path.suffix not in _VECTOR)
    return [folder / name for name in sorted(names, key=lambda name: name.endswith(".html"))]


def _write_newest(results: pd.DataFrame, store: Store, metric: str | None, folder: Path) -> None:
    recency = store.recency()
    outdated, remarks = outdated_jobs(job_table(results), recency)
    results = results[~results["job"].isin(outdated)]
    jobs = job_table(results)
    write_table(summarise(results).query("splits > 0"), folder / "summary", latex=False)
    results = causes_apart(results)
    extras = extras_of(store, results["job"].unique())
    # If a user corrected which way their metric is better, the latest job has it right.
    latest_last = {
        job: extras[job] for job in sorted(extras, key=lambda job: recency[stored_job(job)])
    }
    boards = leaderboards(results, metric, latest_last)
    ranked = ranking(boards)
    descriptions = _descriptions(job_table(results), extras)
    tables = [
        ("datasets", _dataset_table(descriptions)),
        *leaderboard_tables(boards),
        *explanation_tables(boards, extras),
    ]
    if ranked:
        tables.append(
            ("ranks", ranked.mean_ranks.rename_axis("model").reset_index(name="mean_rank"))
        )
    for name, table in tables:
        write_table(table, folder / name, latex=name != "leaderboard")
    (folder / "leaderboard.tex").write_bytes(paper_table(boards).encode())
    if len(learners := learner_table(results)):
        labels = {name: learners[name].str.replace("\n", " ") for name in ("dataset", "learner")}
        write_table(
            learners.drop(columns="model").round(4).assign(**labels),
            folder / "learners",
            gap=NO_VALUE,
        )

    pictures = []
    with drawing():
        benchmark_figures = learner_figures(learners) if len(learners) else ()
        figures = chain(_figures(results, descriptions, extras), benchmark_figures)
        for name, figure in tqdm(figures, "drawing", leave=False, disable=None, unit=" figures"):
            figure.savefig(folder / f"figure_{name}.pdf")
            figure.savefig(path := folder / f"figure_{name}.png", dpi=130)
            pictures.append(Picture(path.read_bytes(), path.name, is_wide=True, is_vector=False))
        is_study = jobs["censored_share"].nunique() > 1 or jobs["anchors"].nunique() > 1
        sections = [
            *([ranking_section(ranked)] if ranked else []),
            *board_sections(boards, extras),
            Section(
                "Figures in the style of the published studies",
                pictures=pictures,
                is_folded=not is_study,
            ),
            failures_section(failed_jobs(store)),
            reproduction_section(jobs, extras),
        ]
    names = jobs["dataset"].unique()
    title = f"Survival models on {names[0] if len(names) == 1 else f'{len(names)} datasets'}"
    write_page(folder / "index.html", title, answer(boards, ranked, extras) + remarks, sections)


def explanation_tables(
    boards: list[Leaderboard], extras: Extras
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Every explained job's importances and hazard ratios, and any groups' scores, by file name."""
    tables = defaultdict(list)
    for board in boards:
        if len(board.groups):
            tables["groups"].append(groups_table(board))
        for job, label in board.jobs["label"].items():
            parts = {}
            if explanation := extras[job].get("explanation"):
                parts["importance"] = importance_table(explanation, board.overlap)
            if effects := extras[job].get("effects"):
                ratios = ratio_table(effects, board.cause).drop(columns="is_product")
                measure = measure_of(effects)
                parts[f"{measure}s"] = ratios.rename(columns={"hazard_ratio": measure})
                if adds_to_ratios(tests := whole_term_table(effects, board.cause)):
                    parts["term_tests"] = tests
            for name, part in parts.items():
                tables[name].append(pd.DataFrame({**board.names, "model": label, **part}))
    for name, of_jobs in tables.items():
        yield name, pd.concat(of_jobs)


def _figures(
    results: pd.DataFrame, descriptions: dict[str, Any], extras: Extras
) -> Iterator[tuple[str, Figure]]:
    looks = interpolator_looks(results["interp"].unique())
    by_axis = {axis: protocols(results, axis) for axis in _FIRST_FIGURE_NUMBER}
    if first := next(chain(by_axis["anchors"], by_axis["censored_share"]), None):
        dataset, examples = _examples(first, extras)
        if examples:
            yield "1_example_curves", example_figure(dataset, examples, first.caption, looks)
    if descriptions:
        yield "2_datasets", datasets_figure(descriptions)

    test = results[results["subset"] == "test"]
    reference = "linear" if "linear" in looks else next(iter(looks))
    levels = summarise(test).query("splits > 0")
    differences = summarise(paired_differences(test, reference)).query("splits > 0")
    for axis, first_number in _FIRST_FIGURE_NUMBER.items():
        for position, protocol in enumerate(by_axis[axis]):
            for number, metric in enumerate(_STUDY_METRICS, first_number):
                scores, paired = (
                    table[(table["metric"] == metric) & table["job"].isin(protocol.jobs.index)]
                    for table in (levels, differences)
                )
                if len(scores):
                    paired = paired if paired["interp"].nunique() > 1 else None
                    suffix = f"_{position + 1}" if position else ""
                    name = f"{number}_{metric}_by_{axis}{suffix}"
                    yield (
                        name,
                        sweep_figure(protocol, axis, metric, scores, paired, reference, looks),
                    )


def _examples(protocol: Protocol, extras: Extras) -> tuple[str, dict[Quantity, dict[str, Any]]]:
    """Each cause's and model's example curves on one dataset, as near the study's as there are."""
    jobs = protocol.jobs.assign(
        cohort=dataset_labels(protocol.jobs),
        has_none=[not extras[job].get("example") for job in protocol.jobs.index],
        other_dataset=protocol.jobs["dataset"] != _EXAMPLE_DATASET,
        distance=(protocol.jobs["anchors"] - _EXAMPLE_ANCHORS).abs(),
        lopsided=(protocol.jobs["censored_share"] - 0.5).abs(),
    ).sort_values(["has_none", "other_dataset", "row", "column", "distance", "lopsided"])
    dataset = jobs["cohort"].iloc[0]
    shown = jobs[(jobs["cohort"] == dataset) & ~jobs["has_none"]].drop_duplicates(["row", "column"])
    examples: dict[Quantity, dict[str, Any]] = defaultdict(dict)
    for job, row in shown.iterrows():
        quantity = Quantity(row["cause"] if pd.notna(row.get("cause")) else None)
        examples[quantity][row["column"]] = extras[job]["example"]
    return dataset, examples


def _descriptions(jobs: pd.DataFrame, extras: Extras) -> dict[str, Any]:
    labels = pd.Series(dataset_labels(jobs), jobs.index).drop_duplicates().sort_values()
    return {
        label: extras[job]["dataset"] | {"traits": extras[job].get("traits", ())}
        for job, label in labels.items()
        if extras[job].get("dataset")
    }


def _dataset_table(descriptions: dict[str, Any]) -> pd.DataFrame:
    counts = ["rows", "events", "numeric_features", "categorical_features", "follow_up"]
    table = pd.DataFrame(list(descriptions.values()), columns=counts)
    table.insert(0, "dataset", [label.replace("\n", " ") for label in descriptions])
    table.insert(3, "censored_share", 1 - table["events"] / table["rows"])
    return table.round(3)
