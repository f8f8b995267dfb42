"""Stored jobs that later ones have replaced, since their data or their code was corrected."""

from collections.abc import Mapping

import pandas as pd

_OF_DATA = ("data.", "dataset", "revision", "landmark", "split.by")
Recency = Mapping[str, tuple[int, float]]  # by job; the greater, the more lately it was asked for


def outdated_jobs(jobs: pd.DataFrame, recency: Recency) -> tuple[list[str], list[str]]:
    """The outdated ones in `job_table`, and sentences that tell a reader of them.

    Data has a newer version if its name and settings are the same and its content is not. Code
    has one if a job differs from another in nothing else.
    """
    order = {when: rank for rank, when in enumerate(sorted(set(recency.values())))}
    when = pd.Series([order[recency[job]] for job in jobs.index], jobs.index)
    data_settings = [name for name in jobs if name.startswith(_OF_DATA)]
    by_data = jobs
    if "split.by" in jobs:  # that column is read in the splitter's way, and not as a feature
        by_data = jobs.assign(**{"split.by": jobs["split"] + jobs["split.by"].astype("string")})
    older_data = _has_newer(by_data, when, "data_hash", data_settings)
    older_code = _has_newer(jobs, when, "code", [name for name in jobs if name != "code"])
    remarks = [
        f"Results for an older version of {what} {', '.join(jobs.loc[is_older, name].unique())} "
        "are stored too, and are not shown. results.csv has them."
        for what, name, is_older in [
            ("the data", "dataset", older_data),
            ("the code of", "model", older_code & ~older_data),
        ]
        if is_older.any()
    ]
    if older_data.any():
        remarks[0] += " Different cohorts need different values of data.name."
    return jobs.index[older_data | older_code].tolist(), remarks


def _has_newer(jobs: pd.DataFrame, when: pd.Series, version: str, same: list[str]) -> pd.Series:
    if version not in jobs:
        return pd.Series(False, jobs.index)

    def latest(names: list[str]) -> pd.Series:
        return when.groupby([jobs[name] for name in names], dropna=False).transform("max")

    return latest([*same, version]) < latest(same)
