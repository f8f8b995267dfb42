"""What a model keeps of its hazards' sampling errors, in a form that shows no patient.

R works from the risk set's mean features at every event time. But two such means differ by the
patient who left between them, and the last is one patient's own row. So here a mean is averaged
over a span of events, and where few are at risk it is borrowed from a time when more were.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survlab.arrays import SAME_TIME, Bools, Floats, Ints
from survlab.curves.outcomes import LEAST_LEFT
from survlab.data.training_rows import TrainingRows
from survlab.models.trees.pooled_leaves import FEWEST_PATIENTS
from survlab.regression.at_risk import AtRisk
from survlab.regression.likelihood import Likelihood, RiskSets
from survlab.savable import Savable

_FEWEST_AT_RISK = 5  # in effect: (Σ risk)² / Σ risk², which is less if one outweighs the others
_MOST_SPANS, _MOST_TIMES, _TIMES_AT_EACH_END = 100, 1000, 50
_DECIMALS = 3  # of the means of standardised features
_NO_INFORMATION = 1e-5  # where one event gives about 1


@dataclass(frozen=True, eq=False)
class Moments:
    """One cause's baseline hazard at each of the m moments of `at_risk`, with p features."""

    at_risk: AtRisk
    steps: Floats  # (m,)
    variances: Floats  # (m,), of the steps if the coefficients were known
    means: Floats  # (m, p), of the features at risk, by their hazards
    leanings: Floats  # (m, p), a step's covariance with the coefficients, over the step's square
    covariance: Floats  # (p, p), of the coefficients
    unknown: Floats  # (p, f), directions in which the training rows say nothing of them

    @classmethod
    def of_cox(cls, train: TrainingRows, sets: RiskSets, x: Floats, log_risk: Floats) -> Self:
        """The steps are for a `log_risk` of zero."""
        centre, patient = x.mean(axis=0), train.cohort.patient[train.rows]
        x, fitted, rows_each = x - centre, sets.at(log_risk), np.bincount(patient)[patient]
        sizes, directions = np.linalg.eigh(fitted.information(x))
        is_known = sizes > _NO_INFORMATION * sets.weight.mean()
        covariance = inverse = (directions[:, is_known] / sizes[is_known]) @ directions.T[is_known]
        if "weights" in train.cohort.traits or rows_each.max() > 1:
            scores = np.array([np.bincount(patient, s) for s in fitted.score_residuals(x).T])
            covariance = inverse @ scores @ scores.T @ inverse

        scale, risk = np.exp(-log_risk.max()), fitted.weighted_risk  # `risk` is 1 at the highest
        terms, starts = scale * sets.share / fitted.denominators, sets.bounds[:-1]
        steps, total = np.add.reduceat(terms, starts), sets.at_risk.sums(risk)[:, None]
        means = np.add.reduceat(fitted.means(x, terms), starts) / steps[:, None]
        leanings = np.zeros((len(steps), 0))
        if np.ptp(sets.weight):  # Σ w²·risk·(x - mean) / Σ w·risk, which equal weights make zero
            twice = risk * sets.weight
            pull = sets.at_risk.sums(twice, x) - sets.at_risk.sums(twice)[:, None] * means
            leanings = pull / total @ inverse
        at_once = 1 if train.cohort.has_start_stop_rows else rows_each
        is_crowd = total[:, 0] ** 2 >= _FEWEST_AT_RISK * sets.at_risk.sums(risk**2 * at_once)
        squares = np.square(terms * sets.weight[sets.rows] / sets.share)
        return cls(
            sets.at_risk,
            steps,
            np.add.reduceat(squares, starts) * _design_effect(fitted, patient),
            centre + _borrowed(means, is_crowd, sets.at_risk.strata),
            _borrowed(leanings, is_crowd, sets.at_risk.strata),
            covariance,
            directions[:, ~is_known],
        )

    @classmethod
    def of_kaplan_meier(cls, train: TrainingRows, sets: RiskSets) -> Self:
        """Greenwood's d / (n·(n - d)), with the events' Σ w² in place of the first d."""
        hazard, total = (
            sets.at_risk.hazards(sets.event > 0, sets.weight),
            sets.at_risk.sums(sets.weight),
        )
        left = np.maximum(1 - hazard, LEAST_LEFT)
        squares = np.add.reduceat(sets.weight[sets.rows] ** 2, sets.bounds[:-1])
        squares *= _design_effect(
            sets.at(np.zeros(len(sets.weight))), train.cohort.patient[train.rows]
        )
        none, empty = np.zeros((len(left), 0)), np.zeros((0, 0))
        return cls(sets.at_risk, -np.log(left), squares / total**2 / left, none, none, empty, empty)


@dataclass(frozen=True, eq=False)
class CauseErrors(Savable):
    """`Moments` of one stratum at its A times, with the means in S spans."""

    steps: Floats  # (A,)
    variances: Floats  # (A,)
    span: Ints  # (A,)
    means: Floats  # (S, p)
    leanings: Floats  # (S, p), or (S, 0) without weights

    @classmethod
    def of(cls, moments: Moments, own: slice, times: Floats, patients: Ints) -> Self:
        """The moments `own`, at each of which so many `patients` have their first event."""
        time, steps = times.searchsorted(moments.at_risk.times[own]), moments.steps[own]
        span = _spans(np.bincount(time, patients[own], len(times)))

        def by_span(values: Floats) -> Floats:
            sums = np.zeros((span[-1] + 1, values.shape[1]))
            np.add.at(sums, span[time], values[own] * steps[:, None])
            return sums / np.bincount(span[time], steps, len(sums))[:, None].clip(1e-300)

        return cls(
            np.bincount(time, steps, len(times)),
            np.bincount(time, moments.variances[own], len(times)),
            span,
            by_span(moments.means).round(_DECIMALS),
            by_span(moments.leanings).astype(np.float32).astype(float),
        )


@dataclass(frozen=True, eq=False)
class StratumErrors(Savable):
    times: Floats  # (A,): its event times, or about a thousand of them
    gaps: Floats  # (A,): zero, or since the time before if there were events in between
    causes: list[CauseErrors]

    @classmethod
    def of(cls, by_cause: list[Moments], patients: list[Ints], stratum: int) -> Self:
        owns = [slice(*m.at_risk.strata.searchsorted([stratum, stratum + 1])) for m in by_cause]
        every = [m.at_risk.times[own] for m, own in zip(by_cause, owns, strict=True)]
        every_time = np.union1d(0, np.concatenate(every))
        kept = _thinned(len(every_time))
        times = every_time[kept]
        return cls(
            times,
            np.diff(times, prepend=0) * (np.diff(kept, prepend=0) > 1),
            [
                CauseErrors.of(moments, own, times, counts)
                for moments, own, counts in zip(by_cause, owns, patients, strict=True)
            ],
        )

    def passed(self, times: Floats) -> Floats:
        """The share (n, A) of each step that has been taken by each of `times` (n,)."""
        ahead = self.times - times[:, None] * (1 + SAME_TIME)
        share = np.divide(ahead, self.gaps, out=(ahead > 0).astype(float), where=self.gaps > 0)
        return 1 - share.clip(0, 1)


def by_stratum(train: TrainingRows, by_cause: list[Moments]) -> list[StratumErrors]:
    patients = []
    for at_risk in (moments.at_risk for moments in by_cause):
        is_first = ~pd.Series(train.cohort.patient[train.rows][at_risk.marked]).duplicated()
        patients.append(np.add.reduceat(is_first.to_numpy(int), at_risk.bounds[:-1]))
    return [StratumErrors.of(by_cause, patients, s) for s in range(train.outcomes.strata)]


def _design_effect(fitted: Likelihood, patient: Ints) -> float:
    """By how much the patients' residuals vary more than their events would suggest.

    They do if a patient has several events, or if the weights depend on the outcome.
    """
    sets = fitted.risk_sets
    if np.bincount(patient[sets.rows]).max() == 1 and not np.ptp(sets.weight):
        return 1.0
    together = np.square(np.bincount(patient, fitted.residual)).sum()
    return max(1.0, together / np.square(sets.event).sum())


def _borrowed(values: Floats, is_crowd: Bools, stratum: Ints) -> Floats:
    """Where few are at risk, the stratum's last `values` (m, p) of a crowd, its first, or zeros."""
    source = pd.Series(np.arange(len(values))).where(is_crowd).groupby(stratum).ffill()
    source = source.groupby(stratum).bfill()
    return values[source.fillna(0).to_numpy(int)] * source.notna().to_numpy()[:, None]


def _spans(patients: Floats) -> Ints:
    """Each time's span, which has the events of enough `patients` (A,), or is the only one."""
    left = patients.sum()
    fewest, span, held = max(FEWEST_PATIENTS, left / _MOST_SPANS), [0], 0
    for count in patients[:-1].tolist():
        held, left = held + count, left - count
        is_full = held >= fewest and left >= fewest
        span.append(span[-1] + is_full)
        held = 0 if is_full else held
    return np.array(span)


def _thinned(count: int) -> Ints:
    """Positions among so many times: even ones, and more at the ends, where errors change fast."""
    near_end = np.geomspace(1, count, _TIMES_AT_EACH_END) - 1
    positions = [np.linspace(0, count - 1, _MOST_TIMES), near_end, count - 1 - near_end]
    return np.unique(np.concatenate(positions).round().astype(int))
