"""The jobs that had the same rows, ranked and tested against each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from survlab.errors import SurvlabError, unknown_name
from survlab.metrics import METRICS
from survlab.report.protocols import dataset_labels
from survlab.report.quantity import Quantity
from survlab.report.shown_metrics import ShownMetric, shown_metrics
from survlab.report.tables import summary_cell
from survlab.results.causes import causes_apart
from survlab.results.comparisons import LEVEL, paired_tests, same_rows
from survlab.results.designs import SplitDesign, error_columns, group_scores
from survlab.results.statistics import commonest_notes, corrected_means
from survlab.results.store import GROUP, job_table, metric_columns, setting_text, telling_columns

Extras = Mapping[str, Mapping[str, Any]]  # by job of `causes_apart`
ADDED = ["rows", "title", "label", "loss", "splits", "p_holm", "is_behind", "note"]
_PREFERRED = ["brier", "ibs", "c_harrell", "c_uno", "auc"]  # the first needs a horizon


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """One dataset under one way of splitting it, and one of its causes if they compete."""

    dataset: str  # with the settings that tell it from others of its name
    cause: str | None
    metric: str  # the one that ranks
    metrics: Mapping[str, ShownMetric]  # by column of `means`
    interp: str  # the same for every model, so that none gets the best of five
    overlap: float  # scored rows per training row; zero for left-out groups
    design: SplitDesign
    split_count: int  # with or without a score
    jobs: pd.DataFrame  # by job, best first: its settings, and `ADDED`
    means: pd.DataFrame  # by job, a column per metric
    margins: pd.DataFrame
    models: pd.DataFrame  # `paired_tests` of the jobs
    interpolators: pd.DataFrame  # and of each job's interpolators
    summary: pd.DataFrame  # `corrected_means`, by job and metric
    groups: pd.DataFrame  # `group_scores`, if the test rows have names

    def cell(self, job: str, metric: str) -> str:
        """A score with its interval."""
        return summary_cell(self.summary.loc[job, metric], metric)

    def has_score(self, job: str, metric: str) -> bool:
        return pd.notna(self.means.at[job, metric])

    @property
    def horizon(self) -> float | None:
        horizon = self.jobs.iloc[0].get("horizon")
        return None if pd.isna(horizon) else float(horizon)

    @property
    def title(self) -> str:
        return (
            self.dataset if self.cause is None else f"{self.dataset}, {Quantity(self.cause).name}"
        )

    @property
    def for_cause(self) -> str:
        """To follow a sentence's opening words."""
        return "" if self.cause is None else f", for the {Quantity(self.cause).name}"

    @property
    def names(self) -> dict[str, str | None]:
        """The first columns of its rows in a table."""
        return {"dataset": self.dataset} | ({"cause": self.cause} if "cause" in self.jobs else {})

    @property
    def ranked_by(self) -> ShownMetric:
        return self.metrics[self.metric]

    @property
    def metric_order(self) -> list[str]:
        """The columns of `means`, with the ranking metric first, and then those at a horizon."""
        at_horizon = {name for name, metric in METRICS.items() if metric.needs_horizon}
        return sorted(self.means, key=lambda name: (name != self.metric, name not in at_horizon))

    @property
    def scored(self) -> pd.DataFrame:
        return self.jobs[self.means[self.metric].notna()]

    @property
    def rivals(self) -> list[str]:
        """The models that are not clearly worse than the best."""
        others = self.scored.iloc[1:]
        return others.loc[~((others["p_holm"] < LEVEL) & others["is_behind"]), "label"].tolist()


def leaderboards(
    results: pd.DataFrame, metric: str | None = None, extras: Extras | None = None
) -> list[Leaderboard]:
    """Ranked by `metric`; by default the Brier score, at the horizon or over the whole curve.

    A user's metric can rank only with the `extras` that say which way is better.
    """
    results = causes_apart(results)
    metrics = shown_metrics(metric_columns(results), (extras or {}).values())
    rankable = [name for name in metrics if metrics[name].can_rank]
    if not rankable:
        raise SurvlabError(
            f"The results do not say whether lower or higher is better for {', '.join(metrics)}, "
            "so nothing can be ranked. Train again with one of survlab's metrics as well."
        )
    if metric in metrics and (best := metrics[metric].best_at) is not None:
        raise SurvlabError(f"metric={metric} is best at {best:g}, so it cannot rank models.")
    if metric and metric not in rankable:
        raise unknown_name("metric", metric, rankable)
    jobs = job_table(results)
    jobs = jobs.assign(rows=same_rows(jobs))
    titles = dataset_labels(jobs, also=("censored_share", "split", "revision", "horizon"))
    jobs = jobs.assign(title=titles, label=_labels(jobs)).sort_values("title", kind="stable")

    details = ["note", "train_rows", "scored_rows", GROUP, *error_columns(results)]
    test = results[results["subset"] == "test"].filter(
        ["job", "replica", "interp", *details, *metrics]
    )
    summary = corrected_means(test, ["job", "interp"], list(metrics))

    def by_board(table: pd.DataFrame) -> dict[int, pd.DataFrame]:
        return dict(list(table.groupby(table["job"].map(jobs["rows"]))))

    tests, summaries = by_board(test), by_board(summary)
    preferred = [metric] if metric else [*_PREFERRED, *rankable]
    return [
        _leaderboard(board_jobs, tests[number], summaries[number], preferred, metrics)
        for number, board_jobs in jobs.groupby("rows", sort=False)
    ]


def _leaderboard(
    jobs: pd.DataFrame,
    rows: pd.DataFrame,
    summary: pd.DataFrame,
    preferred: list[str],
    metrics: Mapping[str, ShownMetric],
) -> Leaderboard:
    metric, interp = _common_ground(summary, preferred)
    cause = jobs["cause"].iloc[0] if pd.notna(jobs.iloc[0].get("cause")) else None
    if cause is not None and "ibs_gain" in metrics:
        gain = replace(metrics["ibs_gain"], title="IBS gain over Aalen-Johansen")
        metrics = {**metrics, "ibs_gain": gain}
    design = SplitDesign.of(rows)
    overlap = rows["scored_rows"].sum() / max(1, rows["train_rows"].sum())
    overlap = 0 if design is SplitDesign.GROUPS else overlap
    scores = rows.pivot(index="replica", columns=["job", "interp"], values=metric)
    compared = scores.xs(interp, axis=1, level="interp").reindex(columns=jobs.index)

    # Means over different splits cannot be compared, so the order is by the splits that all have.
    sign = 1 if metrics[metric].lower_is_better else -1
    shared = compared.dropna(axis=1, how="all").dropna()
    jobs = jobs.assign(
        loss=sign * (shared if len(shared) else compared).mean(), splits=compared.count()
    )
    every = pd.MultiIndex.from_product([jobs.index, metrics], names=["job", "metric"])
    on_board = summary[summary["interp"] == interp].set_index(["job", "metric"]).reindex(every)
    if design is SplitDesign.GROUPS and len(shared) == compared.count().max():
        jobs["loss"] = sign * on_board["mean"].xs(metric, level=1)  # pooled, as it is shown
    jobs = jobs.sort_values("loss", kind="stable")
    models = paired_tests(compared[jobs.index], overlap)
    against_best = models[models["first"] == jobs.index[0]].set_index("second")
    jobs["p_holm"] = against_best["p_holm"]
    jobs["is_behind"] = sign * against_best["difference"].reindex(jobs.index) < 0
    jobs["note"] = commonest_notes(rows)
    unasked = jobs["note"].isna() & (jobs["splits"] == 0)
    jobs.loc[unasked, "note"] = f"not scored on {metric} under interp={interp}"

    wide = summary[summary["interp"] == interp].pivot(index="job", columns="metric")
    shown = summary.loc[(summary["splits"] > 0) | (summary["metric"] == metric), "metric"].unique()
    within_jobs = {job: paired_tests(scores[job], overlap) for job in jobs.index}
    named = rows[(rows["interp"] == interp) & rows[GROUP].notna()] if GROUP in rows else rows[:0]
    return Leaderboard(
        dataset=str(jobs["title"].iloc[0]).replace("\n", " "),
        cause=cause,
        metric=metric,
        metrics=metrics,
        interp=interp,
        overlap=overlap,
        design=design,
        split_count=len(scores),
        jobs=jobs,
        means=wide["mean"].reindex(jobs.index)[shown].astype(float),
        margins=wide["margin"].reindex(jobs.index)[shown].astype(float),
        models=models,
        interpolators=pd.concat(within_jobs, names=["job", None]).reset_index("job"),
        summary=on_board.sort_index(),
        groups=group_scores(named, [*shown]) if len(named) else pd.DataFrame(),
    )


def _common_ground(summary: pd.DataFrame, preferred: list[str]) -> tuple[str, str]:
    """The metric, and then the interpolator, that the most jobs have a score under."""
    scored, metrics = summary[summary["splits"] > 0], set(summary["metric"])
    jobs_by_metric = scored.groupby("metric")["job"].nunique()
    candidates = [name for name in preferred if name in metrics]
    metric = max(candidates, key=lambda name: jobs_by_metric.get(name, 0))
    jobs_by_interp = scored[scored["metric"] == metric].groupby("interp")["job"].nunique()
    interp = max(
        summary["interp"].unique(),
        key=lambda name: (jobs_by_interp.get(name, 0), name == "km", name == "linear"),
    )
    return metric, interp


def leaderboard_tables(boards: list[Leaderboard]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The same as flat tables, by file name."""
    ranked, models, interpolators = [], [], []
    for board in boards:
        labels, common = board.jobs["label"], {**board.names, "metric": board.metric}
        scores = board.summary.xs(board.metric, level=1).loc[labels.index]
        ranked.append(
            pd.DataFrame(
                {**common, "model": labels, "interp": board.interp, "splits": board.jobs["splits"]}
            ).assign(
                **scores[["mean", "margin", "low", "high"]],
                p_holm=board.jobs["p_holm"],
            )
        )
        named = {side: board.models[side].map(labels) for side in ("first", "second")}
        models.append(pd.DataFrame({**common, "interp": board.interp, **board.models, **named}))
        pairs = board.interpolators
        interpolators.append(
            pd.DataFrame({**common, "model": pairs["job"].map(labels), **pairs}).drop(columns="job")
        )
    for name, parts in [
        ("leaderboard", ranked),
        ("model_comparisons", models),
        ("interpolator_comparisons", interpolators),
    ]:
        if len(table := pd.concat(parts, ignore_index=True)):
            yield name, table


def _labels(jobs: pd.DataFrame) -> pd.Series:
    """The model, and the fewest settings that tell it from its namesakes on the same rows."""
    labels, namesakes = jobs["model"].astype(str), ["rows", "model"]
    repeated = jobs[jobs.duplicated(namesakes, keep=False)]
    for name in telling_columns(repeated, namesakes):
        varies = repeated.groupby(namesakes)[name].transform("nunique", dropna=False) > 1
        texts = repeated.loc[varies, name].dropna().map(setting_text)
        labels[texts.index] += f" {name.removeprefix('model.')}=" + texts.astype(str)
    return labels
