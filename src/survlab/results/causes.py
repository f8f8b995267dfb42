"""Results with competing risks, in which a job has rows for each cause."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from survlab.results.store import Store

_JOINT = "/"  # which no job's hash has


def cause_column(results: pd.DataFrame) -> list[str]:
    """["cause"] if that column tells the rows of one job apart, and otherwise nothing."""
    return ["cause"] if "cause" in results.columns[: results.columns.get_loc("job")] else []


def causes_apart(results: pd.DataFrame) -> pd.DataFrame:
    """`load_results` with each cause as a job `<job>/<cause>`, which has `cause` as a setting.

    Whatever keeps jobs apart then keeps causes apart. Doing it twice changes nothing.
    """
    if not cause_column(results):
        return results
    job, cause, others = results["job"], results["cause"], results.drop(columns="cause")
    if cause.isna().all():
        return others
    return others.assign(job=job.where(cause.isna(), job + _JOINT + cause), cause=cause)


def extras_of(store: Store, jobs: Iterable[str]) -> dict[str, dict[str, Any]]:
    """`read_extras` for each of the jobs of `causes_apart`."""
    return {job: store.read_extras(*job.split(_JOINT, 1)) for job in jobs}


def stored_job(job: str) -> str:
    """The hash in a job of `causes_apart`."""
    return job.partition(_JOINT)[0]
