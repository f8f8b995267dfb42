"""Cox's proportional hazards regression."""

import numpy as np
from pydantic import validate_call

from survlab.arrays import Bools, Ints
from survlab.data.training_rows import TrainingRows
from survlab.errors import CannotFitError
from survlab.models.per_replica import RiskModel
from survlab.models.scorers import Linear, Scorer
from survlab.regression.likelihood import RiskSets, Ties
from survlab.regression.newton import fit_cox

_MOST_NAMES = 8
_UNBOUNDED_LOG_HAZARD_RATIO = 15  # across a column's range; no real effect is so large


class Cox(RiskModel):
    """Newton's method on the partial likelihood. A category's last level is its reference."""

    @validate_call
    def __init__(self, ties: Ties = "efron") -> None:
        super().__init__()
        self.ties: Ties = ties

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        if train.encoder.width >= len(train.rows):
            raise CannotFitError("more features than training rows; screen or penalise them")
        design = train.cohort.design
        columns = np.flatnonzero(~_is_reference_level(train))
        names = design.names[train.encoder.positions(design)[columns]].tolist()
        x = train.x[:, columns]
        fit = fit_cox(x, RiskSets(train.time, train.event, self.ties))
        unbounded = np.abs(fit.coefficients) * np.ptp(x, axis=0) > _UNBOUNDED_LOG_HAZARD_RATIO
        remarks = {
            "Cox left out what other columns determine": fit.left_out,
            "Cox's coefficient may be infinite for": np.flatnonzero(unbounded),
        }
        if notes := [f"{what}: {_listed(names, own)}" for what, own in remarks.items() if len(own)]:
            self.notes[train.seed] = "; ".join(notes)
        coefficients = np.zeros(train.encoder.width)
        coefficients[columns] = fit.coefficients
        return Linear(coefficients)


def _listed(names: list[str], columns: Ints) -> str:
    return ", ".join(names[j] for j in columns[:_MOST_NAMES]) + ", ..." * (
        len(columns) > _MOST_NAMES
    )


def _is_reference_level(train: TrainingRows) -> Bools:
    """Marks the last indicator of each category that has one for every training row."""
    first = len(train.encoder.numbers)
    category = train.cohort.design.category[train.encoder.indicators]
    covered = np.bincount(category, train.x[:, first:].sum(axis=0))[category] == len(train.rows)
    return np.append(np.zeros(first, bool), covered & (np.diff(category, append=-1) != 0))
