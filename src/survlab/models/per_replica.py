"""The families of classical models, which are fitted to one replica after another."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from survlab.arrays import Floats, pad, without_rounding_noise
from survlab.curves import Curves, TabulatedCurves
from survlab.curves.baseline import Baseline
from survlab.data.stack import Stack
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError
from survlab.models.base import DirectModel
from survlab.models.scorers import Calibrated, Linear, Scorer
from survlab.regression.likelihood import RiskSets, Ties
from survlab.regression.newton import fit_cox
from survlab.savable import Savable


class PerReplicaModel[Fit](DirectModel):
    """A replica on which `fit_replica` raises `CannotFitError` gets no scores, and that reason."""

    @abstractmethod
    def fit_replica(self, train: TrainingRows) -> Fit: ...

    def fit(self, stack: Stack) -> None:
        self.widths, self.population = stack.widths, stack.train.outcomes.kaplan_meier
        self.fits: list[Fit | None] = []
        for r, replica in enumerate(stack.replicas):
            self.status = f"split {replica + 1}"
            try:
                self.fits.append(self.fit_replica(stack.training_rows(r)))
            except CannotFitError as error:
                self.fits.append(None)
                self.notes[replica] = f"cannot run: {error}"

    def fitted(self, features: torch.Tensor) -> Iterator[tuple[int, Fit, Floats]]:
        """Each fitted replica's position, its fit, and its own columns of `features` (R, n, d)."""
        for r, fit in enumerate(self.fits):
            if fit is not None:
                yield r, fit, features[r, :, : self.widths[r]].cpu().double().numpy()


class RiskModel(PerReplicaModel[Scorer]):
    """Proportional hazards with an estimated baseline. A subclass gives `fit_scorer`."""

    interp = "step"
    ties: Ties = "efron"  # of the baseline

    @abstractmethod
    def fit_scorer(self, train: TrainingRows) -> Scorer:
        """Learn a log risk from `train`, which has at least one column."""

    def scorer(self, train: TrainingRows) -> Scorer:
        """`fit_scorer`, or the same score for all where screening has left no column."""
        return self.fit_scorer(train) if train.preprocessor.width else Linear(np.zeros(0))

    def fit_log_risk(self, train: TrainingRows) -> tuple[Scorer, Floats]:
        """The log risk, and the training rows' own (n,), from which the baseline is estimated."""
        scorer = self.scorer(train)
        return scorer, scorer(train.x)

    def fit_replica(self, train: TrainingRows) -> Scorer:
        scorer, self._on_train[len(self.fits), : len(train.rows)] = self.fit_log_risk(train)
        return scorer

    def fit(self, stack: Stack) -> None:
        self._on_train = np.zeros(stack.train.features.shape[:2])
        super().fit(stack)
        self.baseline = Baseline.fit(stack.train.outcomes, self._on_train, self.ties)
        del self._on_train

    def predict(self, features: torch.Tensor) -> Curves:
        log_risk = np.full(features.shape[:2], np.nan)
        for r, scorer, x in self.fitted(features):
            log_risk[r] = scorer(x)
        return self.baseline.curves(without_rounding_noise(log_risk))


class ScoreModel(RiskModel):
    """For a learner whose score only ranks the subjects.

    A Cox fit to its out-of-fold scores, with a slope of at least zero, turns it into a log risk.
    Scores of the rows that it was fitted to would make the curves far too sure.
    """

    def fit_log_risk(self, train: TrainingRows) -> tuple[Scorer, Floats]:
        out_of_fold = np.empty(len(train.rows))
        for inner, held_out in train.inner_folds():
            out_of_fold[held_out] = self._centred(inner)(inner.encode(train.rows[held_out]))
        (slope,) = fit_cox(out_of_fold[:, None], RiskSets(train.time, train.event)).coefficients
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

    def predict(self, features: torch.Tensor) -> Curves:
        anchors = [np.arange(2.0) if fit is None else fit.anchors for fit in self.fits]
        padded = pad(anchors, repeat_last=True)
        table = np.full((*padded.shape, features.shape[1]), np.nan)
        for r, fit, x in self.fitted(features):
            table[r] = fit.survival(x).take(np.arange(padded.shape[1]), axis=0, mode="clip")
        return TabulatedCurves(padded, self.population, table)
