"""How a job's splits relate to each other, which decides what its intervals can be."""

from enum import Enum

import pandas as pd

from survlab.metrics.scoring import bounds_of
from survlab.results.pooling import Scale
from survlab.results.store import ERROR, GROUP


class SplitDesign(Enum):
    """Each value says in a few words how its intervals are made."""

    REPEATS = "Nadeau-Bengio"  # splits of one population, which share rows
    SINGLE = "from the one split's test patients"
    GROUPS = "random effects over the groups, Hartung-Knapp"

    @classmethod
    def of(cls, rows: pd.DataFrame) -> SplitDesign:
        """For rows of `load_results` that were split in one way."""
        if rows["replica"].nunique() == 1:
            return cls.SINGLE
        return cls.GROUPS if GROUP in rows and rows[GROUP].notna().any() else cls.REPEATS


def intervals_in_words(rows: pd.DataFrame) -> str:
    """For any jobs' rows."""
    found = {
        SplitDesign.of(of_job)
        for _, of_job in rows.filter(["job", "replica", GROUP]).groupby("job")
    }
    return "; or ".join(design.value for design in SplitDesign if design in found)


def error_columns(results: pd.DataFrame) -> list[str]:
    """The columns of `load_results` that are standard errors."""
    details = results.columns[results.columns.get_loc("note") : results.columns.get_loc("job")]
    return [name for name in details if name.startswith(ERROR)]


def group_scores(rows: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """A row for each metric and each of `rows`, with its own 95% interval from `low` to `high`."""
    tables = []
    for metric in metrics:
        value, error = rows.reindex(columns=[metric, ERROR + metric]).to_numpy(float).T
        low, high = Scale.within(bounds_of(metric)).intervals(value, error)
        names = {"job": rows["job"], "group": rows[GROUP], "rows": rows["scored_rows"]}
        scores = {"metric": metric, "value": value, "error": error, "low": low, "high": high}
        tables.append(pd.DataFrame({**names, **scores, "note": rows["note"]}))
    return pd.concat(tables, ignore_index=True)
