"""Cox regression that selects columns and groups correlated ones."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, validate_call

from survlab.arrays import Floats
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.penalised import PenalisedCox
from survlab.models.ranges import Finite
from survlab.regression.oscar import oscar_path


class OscarCox(PenalisedCox):
    """The largest coefficient is penalised by λ and the smallest by (1 - grouping)·λ.

    In OSCAR's own terms λ1 = (1 - grouping)·λ and λ2 = grouping·λ / (p - 1); 0 is the lasso.
    """

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(self, grouping: Annotated[Finite, Field(ge=0, le=1)] = 0.5, **search: Any) -> None:
        super().__init__(**search)
        self.grouping = grouping

    def penalty_range(self, gradient: Floats, is_wide: bool) -> tuple[float, float]:
        steepest_first = -np.sort(-np.abs(gradient))
        all_zero = (steepest_first.cumsum() / self._weights(len(gradient)).cumsum()).max()
        return all_zero, all_zero * (0.2 if is_wide else 0.02)

    def path(self, x: Floats, train: TrainingRows, penalties: Floats, exact: bool) -> Floats:
        weights, tolerance = self._weights(x.shape[1]), 1e-7 if exact else 1e-3
        return oscar_path(x, train.risk_sets(), penalties, weights, tolerance)

    def _weights(self, columns: int) -> Floats:
        return np.linspace(1, 1 - self.grouping, columns)
