"""`survlab report`: every table and figure that a folder's results allow."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from survlab.disk import PathLike
from survlab.report.curve_figures import datasets_figure, example_figure
from survlab.report.learners import learner_figures, learner_table
from survlab.report.protocols import Protocol, dataset_labels, protocols
from survlab.report.style import METRIC_TITLES, SETTINGS, interpolator_looks
from survlab.report.sweep_figure import sweep_figure
from survlab.results.statistics import paired_differences, summarise
from survlab.results.store import Store, job_table, load_results
from survlab.tables.write import as_text

_FIRST_FIGURE_NUMBER = {"anchors": 3, "censored_share": 6}  # as in the interpolation study
_EXAMPLE_DATASET, _EXAMPLE_ANCHORS = "tcga_brca", 5


def write_report(out: PathLike) -> Iterator[Path]:
    """Write into `<out>/report/`, giving each file as it is done. A PNG has a PDF beside it."""
    results, store = load_results(out), Store(out)
    folder = store.folder.with_name("report")
    folder.mkdir(exist_ok=True)
    descriptions = _descriptions(results, store)
    summary = summarise(results).query("splits > 0")
    tables = {"results": results, "summary": summary, "datasets": _dataset_table(descriptions)}
    if len(learners := learner_table(results)):
        tables["learners"] = learners.drop(columns="model").round(4)
        for label in ("dataset", "learner"):
            tables["learners"][label] = learners[label].str.replace("\n", " ")
    for name, table in tables.items():
        no_value = "\N{EN DASH}" if name == "learners" else ""  # a hyphen would start a formula
        as_text(table).to_csv(folder / f"{name}.csv", index=False, na_rep=no_value)
        yield folder / f"{name}.csv"

    for suffix in ("png", "pdf"):  # an earlier report's, which these results may not redraw
        for stale in folder.glob(f"figure_[1-9]*_*.{suffix}"):
            stale.unlink()
    with matplotlib.rc_context(SETTINGS):
        of_learners = learner_figures(learners) if len(learners) else ()
        for name, figure in chain(_figures(results, summary, descriptions, store), of_learners):
            figure.savefig(folder / f"figure_{name}.pdf")
            figure.savefig(folder / f"figure_{name}.png", dpi=130)
            yield folder / f"figure_{name}.png"


def _figures(
    results: pd.DataFrame, summary: pd.DataFrame, descriptions: dict[str, Any], store: Store
) -> Iterator[tuple[str, Figure]]:
    looks = interpolator_looks(results["interp"].unique())
    by_axis = {axis: protocols(results, axis) for axis in _FIRST_FIGURE_NUMBER}
    for first in [*by_axis["anchors"], *by_axis["censored_share"]][:1]:
        dataset, examples = _examples(first, store)
        if examples:
            yield "1_example_curves", example_figure(dataset, examples, first.caption, looks)
    if descriptions:
        yield "2_datasets", datasets_figure(descriptions)

    test = results[results["subset"] == "test"]
    reference = "linear" if "linear" in looks else next(iter(looks))
    levels = summary[summary["subset"] == "test"]
    differences = summarise(paired_differences(test, reference)).query("splits > 0")
    for axis, first_number in _FIRST_FIGURE_NUMBER.items():
        for position, protocol in enumerate(by_axis[axis]):
            for number, metric in enumerate(METRIC_TITLES, first_number):
                own, paired = (
                    table[(table["metric"] == metric) & table["job"].isin(protocol.jobs.index)]
                    for table in (levels, differences)
                )
                if len(own):
                    paired = paired if paired["interp"].nunique() > 1 else None
                    name = f"{number}_{metric}_by_{axis}" + f"_{position + 1}" * (position > 0)
                    yield name, sweep_figure(protocol, axis, metric, own, paired, reference, looks)


def _examples(protocol: Protocol, store: Store) -> tuple[str, dict[str, Any]]:
    """Each model's example curves on one dataset, as near the study's figure as there are."""
    jobs = protocol.jobs.assign(
        other_dataset=protocol.jobs["dataset"] != _EXAMPLE_DATASET,
        distance=(protocol.jobs["anchors"] - _EXAMPLE_ANCHORS).abs(),
        lopsided=(protocol.jobs["censored_share"] - 0.5).abs(),
    ).sort_values(["other_dataset", "row", "column", "distance", "lopsided"])
    dataset = jobs["row"].iloc[0]
    columns = jobs.loc[jobs["row"] == dataset, "column"].drop_duplicates()
    examples = {model: store.read_extras(job).get("example") for job, model in columns.items()}
    return dataset, {model: example for model, example in examples.items() if example}


def _descriptions(results: pd.DataFrame, store: Store) -> dict[str, Any]:
    jobs = job_table(results)
    labels = pd.Series(dataset_labels(jobs), jobs.index).drop_duplicates().sort_values()
    found = {label: store.read_extras(job).get("dataset") for job, label in labels.items()}
    return {label: description for label, description in found.items() if description}


def _dataset_table(descriptions: dict[str, Any]) -> pd.DataFrame:
    counts = ["rows", "events", "numeric_features", "categorical_features", "follow_up"]
    table = pd.DataFrame(list(descriptions.values()), columns=counts)
    table.insert(0, "dataset", [label.replace("\n", " ") for label in descriptions])
    table.insert(3, "censored_share", 1 - table["events"] / table["rows"])
    return table.round(3)
