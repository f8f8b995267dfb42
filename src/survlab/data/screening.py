"""Keeping only the features that a univariate test picks out, within each set of training rows."""

from typing import Annotated, Literal

import numpy as np
import pydantic
from scipy.special import chdtrc

from survlab.arrays import Floats, Ints
from survlab.curves import Outcomes
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class Screen:
    """Keeps the `k` best columns, or those significant at `level` after a correction."""

    method: Literal["top", "bonferroni", "bh"]
    k: Annotated[int, pydantic.Field(ge=1, strict=True)] = 100
    level: Annotated[float, pydantic.Field(gt=0, le=1)] = 0.05

    def select(self, statistics: Floats, freedom: int = 1) -> Ints:
        """The columns to keep, ascending, from their chi-squared `statistics` (p,)."""
        best_first = np.argsort(-statistics, kind="stable")
        count = self.k
        if self.method != "top":
            adjusted = chdtrc(freedom, statistics[best_first]) * len(statistics)
            if self.method == "bh":  # Benjamini and Hochberg
                adjusted /= np.arange(1, len(statistics) + 1)
            count = int(np.flatnonzero(adjusted <= self.level).max(initial=-1)) + 1
        return np.sort(best_first[:count])


def score_statistics(x: Floats, outcomes: Outcomes, cluster: Ints | None = None) -> Floats:
    """Each column's Cox score test at coefficient zero, U²/I under Efron's ties, (p,).

    `outcomes` are one replica's. With several causes it is the sum of their tests. With each row's
    `cluster` (n,) it is the robust test, in which the clusters' squared scores take the place of I.
    """
    statistics = np.zeros(x.shape[1])
    for of_cause in outcomes.by_cause:
        null = of_cause.risk_sets("efron")[0].at(np.zeros(len(x)))
        information, score = null.information_diagonal(x), null.residual @ x
        if cluster is not None and x.size:
            varies = information > 1e-9
            by_cluster = (np.bincount(cluster, column) for column in null.score_residuals(x).T)
            information = varies * np.array([scores @ scores for scores in by_cluster])
        statistics += score**2 / np.where(information > 1e-9, information, np.inf)
    return statistics


def fit_preprocessor(cohort: Cohort, train: Ints, screen: Screen | None) -> Preprocessor:
    """All that is learned about the features, from the rows `train` alone."""
    preprocessor = Preprocessor.fit(cohort.design, train)
    if screen is None:
        return preprocessor
    x = preprocessor.transform(cohort.design, train).astype(float)
    # With weights or repeated events, I is too small, and noise would pass for significant.
    is_robust = cohort.weight is not None or cohort.has_start_stop_rows
    cluster = cohort.patient[train] if is_robust else None
    statistics = score_statistics(x, cohort.outcomes([train]), cluster)
    return preprocessor.only(screen.select(statistics, cohort.causes))
