"""Survival support vector machines, from scikit-survival (Pölsterl et al., 2015 and 2016)."""

import warnings
from typing import Literal

import numpy as np
from pydantic import validate_call
from sksurv.svm import FastKernelSurvivalSVM, FastSurvivalSVM
from sksurv.util import Surv

from survlab.arrays import Floats
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError, SurvlabError
from survlab.models.per_replica import ScoreModel
from survlab.models.ranges import Positive
from survlab.models.scorers import Linear, Scorer
from survlab.regression.scaling import RowSpan, Standardiser

_MOST_KERNEL_ROWS = 5000


class SurvivalSvm(ScoreModel):
    """Minimises |w|²/2 + cost·loss/2, on standardised columns divided by √p.

    The `ranking` loss is the squared hinge over comparable pairs, divided by n. The `regression`
    loss is the squared error of log time, in which a censored subject counts only if predicted
    too early. Either way the score is higher for an earlier event.
    """

    @validate_call
    def __init__(
        self,
        objective: Literal["ranking", "regression"] = "ranking",
        kernel: Literal["linear", "rbf"] = "linear",
        cost: Positive = 1,
    ) -> None:
        super().__init__()
        self.ranks, self.kernel, self.cost = objective == "ranking", kernel, cost

    def check_savable(self) -> None:
        if self.kernel != "linear":
            raise SurvlabError(
                "A kernel SVM predicts from its training rows, and a saved model holds no "
                "patient's row, so it cannot be saved. model.kernel=linear can."
            )

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        rows, columns = train.x.shape
        if self.kernel != "linear" and rows > _MOST_KERNEL_ROWS:
            raise CannotFitError(f"a kernel SVM takes at most {_MOST_KERNEL_ROWS} training rows")
        standardise = Standardiser.fit(train.x)

        def scaled(x: Floats) -> Floats:
            return standardise(x) / np.sqrt(columns)

        if self.kernel == "linear":
            span = RowSpan(scaled(train.x))
            later = span.expand(self._fit(FastSurvivalSVM(), span.reduced, train).coef_)
            return Linear.of_standardised(standardise, -later / np.sqrt(columns))
        machine = FastKernelSurvivalSVM(kernel=self.kernel, gamma=1)
        self._fit(machine, scaled(train.x), train)
        if self.ranks:
            return lambda x: machine.predict(scaled(x))
        return lambda x: -np.log(machine.predict(scaled(x)))  # a regression predicts the time

    def _fit(self, machine: FastSurvivalSVM, x: Floats, train: TrainingRows) -> FastSurvivalSVM:
        machine.set_params(
            alpha=self.cost / len(x) if self.ranks else self.cost,
            rank_ratio=float(self.ranks),
            fit_intercept=not self.ranks,
            max_iter=100,
            random_state=train.seed,
        )
        with warnings.catch_warnings(action="ignore"):  # lost precision, at the optimum
            return machine.fit(x, Surv.from_arrays(train.event, train.time / np.median(train.time)))
