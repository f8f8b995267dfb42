"""Survival support vector machines (Pölsterl et al., 2015 and 2016)."""

import warnings
from typing import Literal

import numpy as np
from pydantic import validate_call

from survlab.arrays import Floats
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError, SurvlabError
from survlab.models.per_replica import ScoreModel
from survlab.models.ranges import Positive
from survlab.models.scorers import Linear, Scorer
from survlab.regression.margins import fit_margins, ranking_loss, regression_loss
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

    def fit_replica(self, train: TrainingRows) -> tuple[Scorer, Floats]:
        if self.kernel != "linear" and len(train.rows) > _MOST_KERNEL_ROWS:  # before any inner fold
            raise CannotFitError(f"a kernel SVM takes at most {_MOST_KERNEL_ROWS:,} training rows")
        return super().fit_replica(train)

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        standardise, (rows, columns) = Standardiser.fit(train.x), train.x.shape
        cost = self.cost / rows if self.ranks else self.cost

        def scaled(x: Floats) -> Floats:
            return standardise(x) / np.sqrt(columns)

        if self.kernel == "linear":
            span = RowSpan(scaled(train.x))
            loss = (ranking_loss if self.ranks else regression_loss)(train.time, train.event)
            later = span.expand(fit_margins(span.reduced, loss, cost, intercept=not self.ranks))
            return Linear.of_standardised(standardise, -later / np.sqrt(columns))

        # Imported here, so that a saved model loads a second sooner.
        from sksurv.svm import FastKernelSurvivalSVM
        from sksurv.util import Surv

        machine = FastKernelSurvivalSVM(
            cost,
            rank_ratio=float(self.ranks),
            fit_intercept=not self.ranks,
            kernel=self.kernel,
            gamma=1,
            max_iter=100,
            random_state=train.seed,
        )
        outcomes = Surv.from_arrays(train.event, train.time / np.median(train.time))
        with warnings.catch_warnings(action="ignore"):  # lost precision, at the optimum
            machine.fit(scaled(train.x), outcomes)
        if self.ranks:
            return lambda x: machine.predict(scaled(x))
        return lambda x: -np.log(machine.predict(scaled(x)))  # a regression predicts the time
