"""The families of classical models, which are fitted to one replica after another."""

from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from survlab.arrays import Floats, without_rounding_noise
from survlab.curves import Curves, Steps, TabulatedCurves
from survlab.curves.baseline import Baseline
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError
from survlab.models.base import Fitted, SurvivalModel, Training
from survlab.models.scorers import Calibrated, Linear, Scorer
from survlab.regression.likelihood import Ties
from survlab.regression.newton import fit_cox
from survlab.savable import Savable


class PerReplicaModel[Fit](SurvivalModel):
    """A replica on which `fit_replica` raises `CannotFitError` gets no scores, and that reason."""

    @abstractmethod
    def fit_replica(self, train: TrainingRows) -> Fit: ...

    def fit_each(self, stack: Stack, training: Training) -> tuple[list[Fit | None], dict[int, str]]:
        """Each replica's fit; and the notes, by replica."""
        fits: list[Fit | None] = []
        notes = {}
        for r, replica in enumerate(stack.replicas):
            training.show(f"split {replica + 1}")
            train = stack.training_rows(r)
            try:
                fits.append(deepcopy(self).fit_replica(train))  # a subclass may set attributes
            except CannotFitError as error:
                fits.append(None)
                train.notes[:] = [f"cannot run: {error}"]
            if train.notes:
                notes[replica] = "; ".join(train.notes)
        return fits, notes


class RiskModel(PerReplicaModel[tuple[Scorer, Floats]]):
    """Proportional hazards with an estimated baseline. A subclass gives `fit_scorer`."""

    interp = "step"
    ties: Ties = "efron"  # of the baseline

    @abstractmethod
    def fit_scorer(self, train: TrainingRows) -> Scorer:
        """Learn a log risk from `train`, which has at least one column."""

    def scorer(self, train: TrainingRows) -> Scorer:
        """`fit_scorer`, or the same score for all where screening has left no column."""
        return self.fit_scorer(train) if train.preprocessor.width else Linear(np.zeros(0))

    def fit_replica(self, train: TrainingRows) -> tuple[Scorer, Floats]:
        """The log risk, and the training rows' own (n,), from which the baseline is estimated."""
        scorer = self.scorer(train)
        return scorer, scorer(train.x)

    def learn(self, stack: Stack, training: Training) -> Fitted:
        fits, notes = self.fit_each(stack, training)
        log_risks = np.zeros(stack.train.rows.shape)
        for padded, fit in zip(log_risks, fits, strict=True):
            if fit:
                padded[: len(fit[1])] = fit[1]
        baseline = Baseline.fit(stack.train.outcomes, log_risks, self.ties)
        scorers = [fit[0] if fit else None for fit in fits]
        return RiskFits(scorers, stack.widths, baseline, interp=self.interp, notes=notes)


@dataclass(frozen=True, eq=False)
class RiskFits(Fitted):
    scorers: list[Scorer | None]
    widths: list[int]  # of each replica's features
    baseline: Baseline

    def predict(self, subjects: Subjects) -> Curves:
        return self.baseline.curves(
            scores_of(subjects, self.scorers, self.widths), subjects.stratum
        )


class ScoreModel(RiskModel):
    """For a learner whose score only ranks the subjects.

    A Cox fit to its out-of-fold scores, with a slope of at least zero, turns it into a log risk.
    Scores of the rows that it was fitted to would make the curves far too sure.
    """

    def fit_replica(self, train: TrainingRows) -> tuple[Scorer, Floats]:
        out_of_fold = np.empty(len(train.rows))
        for inner, held_out in train.inner_folds():
            out_of_fold[held_out] = self._centred(inner)(inner.encode(train.rows[held_out]))
        (slope,) = fit_cox(out_of_fold[:, None], train.risk_sets()).coefficients
        slope = max(float(slope), 0)
        return replace(self._centred(train), slope=slope), slope * out_of_fold

    def _centred(self, train: TrainingRows) -> Calibrated:
        score = self.scorer(train)
        return Calibrated(score, float(score(train.x).mean()))


@dataclass(frozen=True, eq=False)
class CurveFit(Savable):
    anchors: Floats  # (A,), from zero to the largest training time
    survival: Callable[[Floats], Floats]  # features (n, d) to survival (A, n)


class CurveModel(PerReplicaModel[CurveFit]):
    """For a learner that predicts whole curves."""

    def learn(self, stack: Stack, training: Training) -> Fitted:
        fits, notes = self.fit_each(stack, training)
        population = stack.train.outcomes.kaplan_meier
        return CurveFits(fits, stack.widths, population, interp=self.interp, notes=notes)


@dataclass(frozen=True, eq=False)
class CurveFits(Fitted):
    fits: list[CurveFit | None]
    widths: list[int]  # of each replica's features
    population: Steps

    def predict(self, subjects: Subjects) -> Curves:
        anchors = [np.arange(2.0) if fit is None else fit.anchors for fit in self.fits]
        unfitted = np.full((2, subjects.x.shape[1]), np.nan)
        tables = (
            unfitted if fit is None else fit.survival(_features_of(subjects, r, self.widths[r]))
            for r, fit in enumerate(self.fits)
        )
        return TabulatedCurves.of_replicas(anchors, tables, self.population)


def scores_of(subjects: Subjects, scorers: list[Scorer | None], widths: list[int]) -> Floats:
    """(R, n), by each replica's scorer of its first `widths` features; NaN where it has none."""
    scores = np.full(subjects.x.shape[:2], np.nan)
    for r, scorer in enumerate(scorers):
        if scorer is not None:
            scores[r] = scorer(_features_of(subjects, r, widths[r]))
    return without_rounding_noise(scores)


def _features_of(subjects: Subjects, r: int, width: int) -> Floats:
    """The r-th replica's, without the padding columns."""
    return subjects.x[r, :, :width].astype(float)
