"""Which of several models, or interpolators, is better, and whether that could be noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from survlab.arrays import Floats
from survlab.results.statistics import corrected_error

LEVEL = 0.05
_PERMUTATIONS = 20_000


def same_rows(jobs: pd.DataFrame) -> pd.Series:
    """For `job_table`, a number shared by jobs with the same data, splits, cause and horizon."""
    keys = ["dataset", "censored_share", "data_hash", "revision", "split", "cause", "horizon"]
    keys += [name for name in jobs if name.startswith("split.")]
    return jobs.groupby([key for key in keys if key in jobs], dropna=False, sort=False).ngroup()


def paired_tests(scores: pd.DataFrame, overlap: float) -> pd.DataFrame:
    """A row for each two columns of `scores` (splits by entries), on the splits that both have.

    `difference` is `first` less `second`, with its 95% `margin`. `p` is that of Nadeau and
    Bengio's corrected t test, where `overlap` is scored rows per training row; `p_holm` allows for
    all the pairs, since which entry is best is not known beforehand.
    """
    values = scores.to_numpy(float)
    first, second = np.triu_indices(values.shape[1], 1)
    gaps = np.ma.masked_invalid(values[:, first] - values[:, second])
    splits, mean = gaps.count(axis=0), gaps.mean(axis=0).filled(np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        sd = np.sqrt(np.square(gaps - mean).filled(0).sum(axis=0) / (splits - 1))
        error = corrected_error(sd, splits, overlap)
        p = 2 * special.stdtr(splits - 1, -np.abs(np.where(mean == 0, 0, mean / error)))
    return pd.DataFrame(
        {
            "first": scores.columns[first],
            "second": scores.columns[second],
            "splits": splits,
            "difference": mean,
            "margin": special.stdtrit(splits - 1, 1 - LEVEL / 2) * error,
            "p": p,
            "p_holm": holm(p),
        }
    )


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values. NaN is no test, and stays NaN."""
    order, tests = np.argsort(p), np.count_nonzero(~np.isnan(p))
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * (tests - np.arange(len(p)))), 1)
    return adjusted


@dataclass(frozen=True, eq=False)
class Ranking:
    """Models ranked within each of several datasets (Demšar, 2006)."""

    mean_ranks: pd.Series  # best first; 1 is the best possible
    datasets: int
    p: float  # of Friedman's test that all models are alike, by permutation
    critical_difference: float  # Nemenyi's: mean ranks farther apart than this differ
    left_out: Sequence[str] = ()  # models that some of the datasets lack
    scope: str = ""  # in words, what was ranked

    @classmethod
    def of(cls, losses: pd.DataFrame) -> Ranking:
        """`losses` is datasets by models, with no gaps; lower is better. Ties share their ranks."""
        ranks, (datasets, models) = losses.rank(axis=1), losses.shape
        spread = stats.studentized_range.ppf(1 - LEVEL, models, np.inf)
        return cls(
            ranks.mean().sort_values(kind="stable"),
            datasets,
            _friedman_p(ranks.to_numpy()),
            float(spread * np.sqrt(models * (models + 1) / (12 * datasets))),
        )


def _friedman_p(ranks: Floats) -> float:
    """The chance of rank sums as uneven as in `ranks` (datasets, models), if no model is better.

    It is exact where the rankings can be counted, and otherwise from random ones. The usual
    chi-squared p is far too small for a few datasets.
    """

    def unevenness(*ranks_by_model: Floats, axis: int) -> Floats:
        return np.square([model_ranks.sum(axis=axis) for model_ranks in ranks_by_model]).sum(axis=0)

    test = stats.permutation_test(
        ranks.T,
        unevenness,
        permutation_type="samples",
        n_resamples=_PERMUTATIONS,
        batch=2000,
        alternative="greater",
        rng=0,
    )
    return float(test.pvalue)
