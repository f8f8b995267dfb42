"""What `evaluate` judges, a saved model or a column of risks, and at which time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survlab.advice import override, refusal
from survlab.arrays import SAME_TIME, Floats, Ints
from survlab.data.cohort import Cohort
from survlab.errors import SurvlabError
from survlab.metrics import Observed
from survlab.metrics.concordance import harrell_c
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.metrics.uncertainty import ScoredCurves
from survlab.predictor.predictor import Predictor
from survlab.predictor.question import number_of_cause
from survlab.predictor.reading import NewRows
from survlab.predictor.validation_cohort import ValidationCohort
from survlab.tables.numbers import read_numbers
from survlab.tables.table import Table

_BACKWARDS = 0.45  # Harrell's C below which risks seem to be chances of survival


@dataclass(frozen=True, eq=False)
class SavedModel:
    predictor: Predictor
    new: NewRows

    @property
    def name(self) -> str:
        return self.predictor.name

    @property
    def remarks(self) -> list[str]:
        return [*self.new.oddities.summary()]

    def has_seen(self, cohort: Cohort) -> bool:
        """Whether it seems to have been fitted or recalibrated to these outcomes."""
        about = self.predictor.about
        return cohort.outcome_sums() in [about.get("outcome_sums"), *about.get("earlier_sums", ())]

    def curves(self, rows: Ints, observed: Observed) -> ScoredCurves:
        """Of the cohort's `rows`, which `observed` has."""
        return ScoredCurves(
            lambda some: self.predictor.curves(self.new.features, rows[some[0]]),
            self.predictor.interpolator,
            observed.entry,
        )

    def per_subject(self, rows: Ints, observed: Observed) -> dict[int, InterpolatedCurves]:
        """By cause, from 0."""
        return dict(enumerate(self.curves(rows, observed).per_subject(observed)))


@dataclass(frozen=True, eq=False)
class RiskColumn:
    """Each row's probability of an event by the horizon, as a published score gives it."""

    name: str
    risk: Floats  # (N,)
    cause: int  # from 0
    remarks: list[str]

    @classmethod
    def of(cls, name: str, read: ValidationCohort, cause: str | int | None) -> Self:
        table, cohort = read.table, read.cohort
        column, k = table.find(name), _number_of(cause, cohort.origin.causes)
        if column in table.find_all(cohort.origin.outcome.names):
            raise SurvlabError(f"Column '{name}' is part of the outcome, so it cannot be the risk.")
        risk = _read_risks(table, column)
        return cls(table.names[column], risk, k, [*_doubts(name, risk, cohort.by_cause[k])])

    def per_subject(self, rows: Ints, observed: Observed) -> dict[int, InterpolatedCurves]:
        parts = {"risk": self.risk[None, rows], "at_horizon": 1 - self.risk[None, rows]}
        return {self.cause: InterpolatedCurves.of_values(observed.by_cause[self.cause], parts)}


def chosen_horizon(
    asked: float | str | None, predictors: Sequence[Predictor], cohort: Cohort
) -> float | None:
    """By default the models' own. Both they and the cohort must reach it."""
    if asked == "none":
        return None
    if asked is None:
        saved = {predictor.horizon for predictor in predictors if predictor.horizon}
        if len(saved) > 1:
            raise SurvlabError("These models were saved with different horizons. Give horizon=.")
        if not saved:
            return None
        horizon, whose = saved.pop(), "The model's horizon"
    else:
        is_number = isinstance(asked, str | int | float | np.number) and not isinstance(asked, bool)
        horizon = float(pd.to_numeric(asked, errors="coerce")) if is_number else np.nan
        whose = "The horizon"
    if not 0 < horizon < np.inf:
        unit = cohort.origin.outcome.unit
        raise SurvlabError(f"horizon must be one number above zero, in the unit of {unit}.")
    ends = [("the model's", predictor.follow_up) for predictor in predictors]
    for what, end in [*ends, ("this cohort's", cohort.spells.since_entry.max())]:
        if horizon > end * (1 + SAME_TIME):
            raise SurvlabError(
                f"{whose}, {horizon:.12g}, is past {what} follow-up, which ends at {end:.12g}. "
                "Give an earlier horizon=."
            )
    return horizon


def _number_of(cause: str | int | None, causes: Sequence[str]) -> int:
    if causes and cause is None:
        raise SurvlabError(f"Say which cause the risks are of, as in cause={causes[0]}.")
    return 0 if cause is None else number_of_cause(cause, causes)


def _read_risks(table: Table, column: int) -> Floats:
    fix = ". A risk is a number from 0 to 1"
    (risk,) = read_numbers(table, [column], fix)
    if (is_missing := np.isnan(risk)).any():
        advice = "Fill these in or take the rows out, so that it is plain who was scored."
        table.refuse(column, is_missing, "no risk", advice)
    if (is_outside := (risk < 0) | (risk > 1)).any():
        fault = table.fault(column, is_outside, "a risk outside 0 to 1")
        if risk.min() < 0 or risk.max() > 100:
            raise SurvlabError(f"{fault} Points or log hazards must first become probabilities.")
        as_shares = override("data.recode", {table.names[column]: "x0.01"})
        raise refusal(fault, {as_shares: "if these are percentages, and not a score's points"})
    return risk


def _doubts(name: str, risk: Floats, cohort: Cohort) -> Iterator[str]:
    if sure := np.count_nonzero((risk == 0) | (risk == 1)):
        yield (
            f"Column '{name}' is exactly 0 or 1 in {sure:,} rows. Those can sway the calibration "
            "slope and curve: give the risks with more digits."
        )
    outcomes = cohort.outcomes([np.arange(len(cohort))]).since_entry
    if harrell_c(risk[None], outcomes)[0] < _BACKWARDS:
        yield (
            f"Rows with a higher '{name}' have later events. If it is the chance of survival, "
            "give one minus it."
        )
