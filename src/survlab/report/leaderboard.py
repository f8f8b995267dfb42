"""The jobs that had the same rows, ranked and tested against each other."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from survlab.errors import unknown_name
from survlab.metrics import METRICS
from survlab.report.protocols import dataset_labels, panel_labels
from survlab.results.comparisons import LEVEL, Ranking, paired_tests, same_rows
from survlab.results.statistics import corrected_means
from survlab.results.store import job_table, metric_columns

_PREFERRED = ["ibs", "c_harrell", "c_uno", "auc"]


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """One dataset under one way of splitting it."""

    title: str
    metric: str
    interp: str  # the same for every model, so that none gets the best of five
    overlap: float  # scored rows per training row
    jobs: pd.DataFrame  # by job, best first: `label`, `splits`, `p_holm` against the best, settings
    means: pd.DataFrame  # by job, a column per metric
    margins: pd.DataFrame
    models: pd.DataFrame  # `paired_tests` of the jobs
    interpolators: pd.DataFrame  # and of each job's interpolators

    @property
    def scored(self) -> pd.DataFrame:
        return self.jobs[self.means[self.metric].notna()]

    @property
    def rivals(self) -> list[str]:
        """The models that cannot be told from the best."""
        others = self.scored.iloc[1:]
        return others.loc[~(others["p_holm"] < LEVEL), "label"].tolist()


def leaderboards(results: pd.DataFrame, metric: str | None = None) -> list[Leaderboard]:
    """Ranked by `metric`; by default the Brier score, which judges the whole curve."""
    metrics = metric_columns(results)
    rankable = [name for name in metrics if name in METRICS]
    if metric and metric not in rankable:
        raise unknown_name("metric", metric, rankable)
    jobs = job_table(results)
    jobs = jobs.assign(rows=same_rows(jobs))
    titles = dataset_labels(jobs, also=("censored_share", "split", "revision"))
    settings = [name for name in jobs if name not in ("dataset", "model", "rows")]
    labels = panel_labels(jobs, "model", settings, within=["rows"])
    jobs = jobs.assign(title=titles, label=_one_line(labels)).sort_values("title", kind="stable")

    test = results.loc[
        results["subset"] == "test",
        ["job", "replica", "interp", "note", "train_rows", "scored_rows", *metrics],
    ]
    summary = corrected_means(test, ["job", "interp"], metrics)
    rows_of, summary_of = (
        dict(list(t.groupby(t["job"].map(jobs["rows"])))) for t in (test, summary)
    )
    return [
        _leaderboard(
            own,
            rows_of[number],
            summary_of[number],
            [metric] if metric else [*_PREFERRED, *rankable],
        )
        for number, own in jobs.groupby("rows", sort=False)
    ]


def _leaderboard(
    jobs: pd.DataFrame, rows: pd.DataFrame, summary: pd.DataFrame, preferred: list[str]
) -> Leaderboard:
    scored = summary[summary["splits"] > 0]
    coverage = scored.groupby("metric")["job"].nunique()
    metric = max((m for m in preferred if m in rows), key=lambda m: coverage.get(m, 0))
    own = summary[summary["metric"] == metric]
    counts = own[own["splits"] > 0].groupby("interp")["job"].nunique()
    interp = max(own["interp"].unique(), key=lambda i: (counts.get(i, 0), i == "km", i == "linear"))

    wide = (
        summary[summary["interp"] == interp]
        .pivot(index="job", columns="metric")
        .reindex(jobs.index)
    )
    order = (
        wide["mean", metric]
        .sort_values(ascending=METRICS[metric].lower_is_better, kind="stable")
        .index
    )
    wide, jobs = wide.loc[order], jobs.loc[order]
    overlap = rows["scored_rows"].sum() / max(1, rows["train_rows"].sum())
    scores = rows.pivot(index="replica", columns=["job", "interp"], values=metric)
    models = paired_tests(scores.xs(interp, axis=1, level="interp").reindex(columns=order), overlap)
    interpolators = pd.concat(
        {job: paired_tests(scores[job], overlap) for job in order}, names=["job", None]
    )
    jobs = jobs.assign(
        splits=wide["splits", metric].fillna(0).astype(int),
        p_holm=models[models["first"] == order[0]].set_index("second")["p_holm"],
        note=_notes(rows),
    )
    shown = [name for name in summary["metric"].unique() if name == metric or name in coverage]
    title = str(jobs["title"].iloc[0]).replace("\n", " ")
    means, margins = (wide[part][shown].astype(float) for part in ("mean", "margin"))
    return Leaderboard(
        title,
        metric,
        interp,
        overlap,
        jobs,
        means,
        margins,
        models,
        interpolators.reset_index("job"),
    )


def ranking(boards: list[Leaderboard]) -> Ranking | None:
    """Across datasets, for the largest set that was split and scored alike, with the same models.

    A dataset counts once, since its variants and subsamples are not independent of it.
    """
    alike: dict[str, dict[str, pd.Series]] = {}
    for board in boards:
        first, sign = board.jobs.iloc[0], 1 if METRICS[board.metric].lower_is_better else -1
        protocol = first.filter(regex=r"^(split|censored_share|revision)").drop(
            "split.hash", errors="ignore"
        )
        losses = (sign * board.means[board.metric]).set_axis(board.jobs["label"]).dropna()
        if len(losses) > 1:
            alike.setdefault(f"{board.metric} {board.interp} {[*protocol]}", {}).setdefault(
                first["dataset"], losses
            )
    tables = [pd.DataFrame(datasets).dropna().T for datasets in alike.values()]
    largest = max(
        (table for table in tables if min(table.shape) > 1), key=lambda t: t.size, default=None
    )
    return None if largest is None else Ranking.of(largest)


def leaderboard_tables(boards: list[Leaderboard]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The same as flat tables, by file name."""
    ranked, models, interpolators = [], [], []
    for board in boards:
        labels, common = board.jobs["label"], {"dataset": board.title, "metric": board.metric}
        ranked.append(
            pd.DataFrame(
                {**common, "model": labels, "interp": board.interp, "splits": board.jobs["splits"]}
            ).assign(
                mean=board.means[board.metric],
                margin=board.margins[board.metric],
                p_holm=board.jobs["p_holm"],
            )
        )
        named = {side: board.models[side].map(labels) for side in ("first", "second")}
        models.append(pd.DataFrame({**common, "interp": board.interp, **board.models, **named}))
        own = board.interpolators
        interpolators.append(
            pd.DataFrame({**common, "model": own["job"].map(labels), **own}).drop(columns="job")
        )
    for name, parts in [
        ("leaderboard", ranked),
        ("model_comparisons", models),
        ("interpolator_comparisons", interpolators),
    ]:
        if len(table := pd.concat(parts, ignore_index=True)):
            yield name, table


def _one_line(labels: pd.Categorical) -> list[str]:
    return [label.replace("\n", " ") for label in labels]


def _notes(rows: pd.DataFrame) -> pd.Series:
    """By job, its commonest note and on how many splits."""
    splits = rows.drop_duplicates(["job", "replica"])
    totals, counts = splits["job"].value_counts(), splits.value_counts(["job", "note"])
    commonest = counts.groupby("job").head(1).items()
    return pd.Series(
        {job: f"{note} ({count} of {totals[job]} splits)" for (job, note), count in commonest},
        dtype=object,
    )
