"""The learner benchmark's table and figures, from jobs that were cross-validated."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from survlab.report.figures.style import framed_panels
from survlab.report.protocols import dataset_labels, panel_labels
from survlab.results.causes import causes_apart
from survlab.results.statistics import corrected_means
from survlab.results.store import job_table, metric_columns

_TITLES = {"c_harrell": "Harrell's C", "c_uno": "Uno's C", "ibs": "IBS (lower is better)"}
_PENALISED = ["coxboost", "cox_lasso", "cox_ridge", "cox_elastic_net", "cox_oscar"]
_PANELS_PER_ROW = 3
_POINT = {"color": "#0072B2", "marker": "o", "markersize": 4.5, "linewidth": 1.4}
_LEGEND = {"test mean with its 95% interval (Nadeau-Bengio)": _POINT}


def learner_table(results: pd.DataFrame) -> pd.DataFrame:
    """A row per dataset, cause, learner, interpolator and metric; empty unless folds were used.

    Where there is no score, `reason` says why.
    """
    results = causes_apart(results)
    folded = results.filter(["split.folds", "split.hash"]).notna().any(axis=1)
    test = results[folded & (results["subset"] == "test")]
    if test.empty:
        return pd.DataFrame()
    jobs = job_table(test)
    # Learners stand side by side only if they had the same rows and columns.
    jobs = jobs.assign(
        dataset=dataset_labels(jobs, also=("censored_share", "split", "screen", "horizon"))
    )
    # A setting is shown only where it tells two of a learner's jobs on one dataset apart.
    settings = [name for name in jobs if name not in ("dataset", "cause", "model")]
    learner = panel_labels(jobs, "model", settings, within=["dataset"])
    names = ["dataset", "cause"] if "cause" in jobs else ["dataset"]
    labels = jobs[[*names, "model"]].assign(learner=learner)
    metrics = metric_columns(results)
    table = corrected_means(test, ["job", "interp"], metrics).join(labels, on="job")
    reasons = test.dropna(subset="note").groupby("job")["note"].agg(lambda notes: notes.mode()[0])
    table["reason"] = table["job"].map(reasons).where(table["splits"] == 0)
    # A metric is also missing where it was not asked for; then no note names it.
    has_none = table.groupby("job")["splits"].transform("sum") == 0
    is_named = [f"{row.metric}:" in str(row.reason) for row in table.itertuples()]
    table = table[(table["splits"] > 0) | has_none | np.array(is_named)]
    if "horizon" in jobs and jobs["horizon"].notna().any():
        table["horizon"] = table["job"].map(jobs["horizon"])
        names = [*names, "horizon"]
    columns = [*names, "learner", "interp", "metric", "mean", "sd", "low", "high", "splits"]
    return table.sort_values([*names, "learner"], kind="stable")[[*columns, "reason", "model"]]


def learner_figures(table: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    """Both figures, for each horizon. They show one interpolator per learner: `km` if scored."""
    if "horizon" not in table:
        yield from _figures(table, "")
        return
    for horizon, rows in table.groupby("horizon", dropna=False):
        setting = "" if pd.isna(horizon) else f"horizon={horizon:g}"
        for name, figure in _figures(rows, setting and f" and {setting}"):
            yield name + (setting and f"_{setting}"), figure


def _figures(table: pd.DataFrame, settings: str) -> Iterator[tuple[str, Figure]]:
    if "cause" in table:
        table = table.assign(dataset=panel_labels(table, "dataset", ["cause"]))
    km_first = table.sort_values("interp", key=lambda interp: interp != "km", kind="stable")
    table = km_first.drop_duplicates(["dataset", "learner", "metric"]).sort_values(
        "dataset", kind="stable"
    )
    caption = f"Cross-validated, with interp={' or '.join(table['interp'].unique())}{settings}."
    uno = table[table["metric"] == "c_uno"]
    if len(uno):
        yield "9_uno_by_learner", _by_learner(uno, caption)
    penalised = table[table["model"].isin(_PENALISED) & table["metric"].isin(_TITLES)]
    if penalised["learner"].nunique() > 1:
        yield "10_coxboost_and_penalised", _by_metric(penalised, caption)


def _by_learner(table: pd.DataFrame, caption: str) -> Figure:
    datasets, learners = table["dataset"].unique(), table["learner"].drop_duplicates().sort_values()
    columns = min(len(datasets), _PANELS_PER_ROW)
    heights = [0.3 + 0.22 * len(learners)] * math.ceil(len(datasets) / columns)
    figure, axes = framed_panels(
        "Uno's C by learner", caption, _LEGEND, heights, columns, 0.75, 1.5
    )
    for panel, dataset in zip(axes.flat, datasets, strict=False):
        _intervals(panel, table[table["dataset"] == dataset], list(learners), panel in axes[:, 0])
        panel.axvline(0.5, color="0.5", linewidth=0.8)
        panel.set_title(dataset, size=10, weight="bold")
    for panel in axes.flat[len(datasets) :]:
        panel.remove()
    return figure


def _by_metric(table: pd.DataFrame, caption: str) -> Figure:
    datasets, learners = table["dataset"].unique(), table["learner"].drop_duplicates().sort_values()
    metrics = [metric for metric in _TITLES if metric in set(table["metric"])]
    heights = [0.3 + 0.2 * len(learners)] * len(datasets)
    title = "CoxBoost and the penalised Cox models"
    figure, axes = framed_panels(title, caption, _LEGEND, heights, len(metrics), 0.65, 1.5)
    for panels, dataset in zip(axes, datasets, strict=True):
        for panel, metric in zip(panels, metrics, strict=True):
            rows = table[(table["dataset"] == dataset) & (table["metric"] == metric)]
            _intervals(panel, rows, list(learners), metric == metrics[0])
            panel.set_title(f"{dataset}: {_TITLES[metric]}", size=9, weight="bold")
    return figure


def _intervals(panel: Axes, rows: pd.DataFrame, learners: Sequence[str], named: bool) -> None:
    y = np.array([learners.index(learner) for learner in rows["learner"]])
    panel.hlines(y, rows["low"], rows["high"], color=_POINT["color"], linewidth=1.4)
    panel.plot(rows["mean"], y, **_POINT, linestyle="")  # type: ignore[arg-type]
    for position in y[rows["mean"].isna()]:
        where = panel.get_yaxis_transform()
        panel.text(
            0.97,
            position,
            "no score",
            transform=where,
            ha="right",
            va="center",
            backgroundcolor="white",
        )
    panel.set_yticks(range(len(learners)), [name.replace("\n", " ") for name in learners])
    panel.tick_params(labelleft=named, length=0)
    panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    panel.set_ylim(len(learners) - 0.4, -0.6)
