"""Means and intervals over a job's splits."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from survlab.metrics.scoring import bounds_of
from survlab.regression.normal import Z_95
from survlab.results.causes import cause_column
from survlab.results.designs import error_columns
from survlab.results.pooling import Scale, pool
from survlab.results.store import ERROR, GROUP, job_table, metric_columns

P_VALUES = ["d_calibration"]  # an interval around their mean would mean nothing


def corrected_error(sd: Any, splits: Any, overlap: Any) -> Any:
    """The standard error of a mean over overlapping splits: sd·√(1/splits + overlap)."""
    return sd * np.sqrt(1 / np.maximum(splits, 1) + overlap)


def corrected_means(rows: pd.DataFrame, by: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    """Per group and per column in `values`: `mean`, `sd`, `splits` and the 95% `margin`.

    Splits overlap, so their scores are correlated and sd/√J is far too small. The margin is
    Nadeau and Bengio's (2003): t_{J-1} · sd · √(1/J + scored rows / training rows), over the J
    splits on which the value is defined. The value's name is in the column `metric`.
    `low` and `high` are the interval's ends, cut to the range that the metric can have.

    A single split's margin is 1.96 of its own standard errors, if `rows` have them. Left-out
    groups are pooled by theirs (see `pool`), which adds `heterogeneity` and `heterogeneity_p`;
    that interval is not symmetric, and has no `margin`. Without errors, groups get a t interval.
    """
    group = rows.groupby(list(by), sort=False, dropna=False).ngroup().to_numpy()
    first = np.unique(group, return_index=True)[1]
    scores = rows[list(values)].to_numpy(float).T

    def sums(columns: Any) -> Any:
        return np.array([np.bincount(group, column) for column in columns]).T

    splits = sums(~np.isnan(scores)).astype(int)
    scored, trained = sums(rows[name].to_numpy(float) for name in ("scored_rows", "train_rows")).T
    errors = rows.reindex(columns=[ERROR + name for name in values]).to_numpy(float).T
    counts = np.bincount(group)
    are_groups = (counts > 1) & (rows[GROUP].notna().to_numpy()[first] if GROUP in rows else False)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = sums(np.nan_to_num(scores)) / splits
        sd = np.sqrt(sums(np.nan_to_num(scores - mean[group].T) ** 2) / (splits - 1).clip(0))
        overlap = np.where(are_groups, 0, scored / trained)
        margin = stdtrit(splits - 1, 0.975) * corrected_error(sd, splits, overlap[:, None])
    margin[counts == 1] = Z_95 * errors.T[first[counts == 1]]
    margin[:, np.isin(values, P_VALUES)] = np.nan
    bounds = np.array([bounds_of(name) for name in values]).T
    low, high = np.clip([mean - margin, mean + margin], *bounds)
    columns = {"mean": mean, "margin": margin, "sd": sd, "splits": splits, "low": low, "high": high}
    if are_groups.any():
        columns["heterogeneity"], columns["heterogeneity_p"] = np.full((2, *mean.shape), np.nan)
    for g in np.flatnonzero(are_groups):
        for m, name in enumerate(values):
            scale, is_its = Scale.within(bounds_of(name)), group == g
            if pooled := pool(scores[m, is_its], errors[m, is_its], scale):
                for column, value in (asdict(pooled) | {"margin": np.nan}).items():
                    columns[column][g, m] = value
    return pd.DataFrame(
        {
            **{name: rows[name].array.take(first.repeat(len(values))) for name in by},
            "metric": np.tile(values, len(first)),
            **{name: table.ravel() for name, table in columns.items()},
        }
    )


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """`corrected_means` of `load_results`, per job, subset, cause, interpolator and metric."""
    by = ["job", "subset", *cause_column(results), "interp"]
    summary = corrected_means(results, by, metric_columns(results))
    jobs = job_table(results)
    return jobs.assign(job=jobs.index).reset_index(drop=True).merge(summary, on="job")


def paired_differences(results: pd.DataFrame, reference: str) -> pd.DataFrame:
    """`results` with each score less that of the interpolator `reference` on the same split.

    The differences are missing for a job that did not score `reference`.
    """
    metrics, split = metric_columns(results), ["job", "replica", "subset", *cause_column(results)]
    reference_rows = results.loc[results["interp"] == reference, [*split, *metrics]]
    beside = results[split].merge(reference_rows, on=split, how="left")
    results = results.drop(columns=error_columns(results))  # which are not those of a difference
    return results.assign(**{m: results[m].to_numpy() - beside[m].to_numpy() for m in metrics})


def commonest_notes(rows: pd.DataFrame) -> pd.Series:
    """By job, its commonest note and on how many splits."""
    splits = rows.drop_duplicates(["job", "replica"])
    totals, counts = splits["job"].value_counts(), splits.value_counts(["job", "note"])
    commonest = counts.groupby("job").head(1).items()
    return pd.Series(
        {job: f"{note} ({count} of {totals[job]} splits)" for (job, note), count in commonest},
        dtype=object,
    )
