"""Scoring saved models, or columns of risks, on another cohort, with a paired test of two."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survlab.arrays import SAME_TIME, Ints
from survlab.data.cohort import Cohort
from survlab.data.description import few_events
from survlab.errors import SurvlabError
from survlab.metrics import Observed
from survlab.metrics.diagnostics import MOST_COLUMNS, Diagnostics, HeldOut
from survlab.metrics.horizon_curves import horizon_curves
from survlab.predictor.judged import RiskColumn, SavedModel, chosen_horizon
from survlab.predictor.predictor import Predictor
from survlab.predictor.scoresheet import Scoresheet
from survlab.predictor.subgroups import EVERYONE, subgroups
from survlab.predictor.validation_cohort import ValidationCohort, read_cohort
from survlab.tables.read import Rows

log = logging.getLogger(__name__)

_ROWS_EXPLAINED = 5000


def evaluate(
    models: Predictor | str | Sequence[Predictor | str],
    rows: Rows,
    *,
    horizon: float | str | None = None,
    by: str | None = None,
    cause: str | int | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """A row per model and metric: `value`, and the 95% interval from `low` to `high`.

    With two models there are also rows `difference`, the first less the second, with a two-sided
    `p`. `rows` needs the outcome columns of training, or others named as in `time="days"`. With
    competing risks, each `cause` has all of these rows; with `by`, so has each `group`.

    `horizon` adds the scores of the risk by that time. It is the models' own by default, and
    "none" is none. In place of a model, text names a column of such risks, of one `cause`.
    """
    several = [models] if isinstance(models, Predictor | str) else models
    return Evaluation.of(several, rows, reading, horizon, by, cause).table


@dataclass(frozen=True, eq=False)
class Evaluation:
    models: Sequence[SavedModel | RiskColumn]
    read: ValidationCohort
    horizon: float | None
    by: str | None
    groups: dict[str, Ints]  # the rows of each

    @classmethod
    def of(
        cls,
        models: Sequence[Predictor | str],
        rows: Rows,
        reading: dict[str, Any],
        horizon: float | str | None = None,
        by: str | None = None,
        cause: str | int | None = None,
    ) -> Evaluation:
        if not 1 <= len(models) <= 2:
            raise SurvlabError("Evaluate one model or column of risks, or two to compare them.")
        if not all(isinstance(model, Predictor | str) for model in models):
            raise SurvlabError("Evaluate a model from survlab.load, or a column of risks by name.")
        predictors = [model for model in models if isinstance(model, Predictor)]
        if len(predictors) == len(models) and cause is not None:
            raise SurvlabError("cause is for a column of risks. A model is scored for every cause.")
        if len(predictors) < len(models) and horizon in (None, "none"):
            raise SurvlabError(
                "A column of risks needs horizon=, the time that they are for. (In Python, a "
                "saved model must first be opened with survlab.load.)"
            )
        read = read_cohort(predictors, rows, reading)
        time, new_rows = chosen_horizon(horizon, predictors, read.cohort), iter(read.new_rows)
        judged = [
            RiskColumn.of(model, read, cause)
            if isinstance(model, str)
            else SavedModel(model, next(new_rows))
            for model in models
        ]
        groups = {} if by is None else subgroups(read, by)
        evaluation = cls(judged, read, time, by, groups)
        for warning in evaluation.warnings:
            log.warning(warning)
        return evaluation

    @property
    def cohort(self) -> Cohort:
        return self.read.cohort

    @property
    def predictors(self) -> list[Predictor]:
        return [model.predictor for model in self._saved.values()]

    @cached_property
    def labels(self) -> list[str]:
        names = [model.name for model in self.models]
        are_distinct = len({*names, "difference"}) > len(names)
        return names if are_distinct else [f"{name} ({k + 1})" for k, name in enumerate(names)]

    @cached_property
    def warnings(self) -> list[str]:
        """What a reader of the scores should know."""
        flattered = [
            f"These seem to be the rows that {label} was fitted to, so its scores are too good."
            for label, model in self._saved.items()
            if model.has_seen(self.cohort)
        ]
        return [
            *flattered,
            *self.cohort.origin.notes,
            *dict.fromkeys(sentence for model in self.models for sentence in model.remarks),
            *few_events(self.cohort),
            *self._absent_causes(),
            *self._how_entry_is_scored(),
        ]

    @property
    def observed(self) -> Observed:
        return self._everyone.observed

    @property
    def overall(self) -> pd.DataFrame:
        """`table`, without the subgroups."""
        return self._everyone.table

    @cached_property
    def table(self) -> pd.DataFrame:
        if self.by is None:
            return self.overall
        end, tables = float(self.observed.grid[0, -1]), {EVERYONE: self.overall}
        for name, rows in self.groups.items():
            tables[name] = replace(self._everyone, rows=rows, limit=end, is_subgroup=True).table
        return pd.concat(tables, names=["group"]).reset_index("group").reset_index(drop=True)

    @cached_property
    def horizon_curves(self) -> list[dict[str, dict[str, Any]]]:
        """By cause and model, of all rows. There are none without a horizon."""
        found: list[dict[str, dict[str, Any]]] = [{} for _ in range(self.cohort.causes)]
        for label, by_cause in self._everyone.per_subject.items():
            for k, curves in by_cause.items():
                survival = curves.at_horizon[0]
                found[k][label] = horizon_curves(survival, curves.observed, self.cohort.patient)
        return found

    @property
    def net_benefit(self) -> pd.DataFrame:
        """The decision curves: a row per model, cause and `threshold`."""
        causes, tables = self.cohort.origin.causes, []
        for k, models in enumerate(self.horizon_curves):
            for label, curves in models.items():
                columns = {"model": label} | ({"cause": causes[k]} if causes else {})
                values = {"threshold": curves.get("thresholds", [])}
                values |= {name: curves.get(name, []) for name in ("net_benefit", "treat_all")}
                tables.append(pd.DataFrame({**columns, **values}))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def explanations(self, cause: int = 1) -> dict[str, dict[str, Any]]:
        """Each saved model's `Diagnostics` of one cause, on a cross-section of the rows."""
        found = {}
        for (label, model), rows in zip(self._saved.items(), self._explained, strict=True):
            names = model.predictor.schema.names
            columns = dict(enumerate(names)) if len(names) <= MOST_COLUMNS else {}
            diagnostics = Diagnostics(model.predictor.interpolator, columns, cause=cause)
            diagnostics.add(rows)
            if summary := diagnostics.summary(with_horizon_curves=False):  # those have all rows
                found[label] = summary
        return found

    @cached_property
    def _saved(self) -> dict[str, SavedModel]:
        pairs = zip(self.labels, self.models, strict=True)
        return {label: model for label, model in pairs if isinstance(model, SavedModel)}

    @property
    def _follow_up(self) -> float:
        return min((predictor.follow_up for predictor in self.predictors), default=np.inf)

    @cached_property
    def _everyone(self) -> Scoresheet:
        models, rows = dict(zip(self.labels, self.models, strict=True)), np.arange(len(self.cohort))
        return Scoresheet(models, self.cohort, rows, self.horizon, self._follow_up)

    @cached_property
    def _explained(self) -> list[HeldOut]:
        rows, held_out = self.observed.cross_section(_ROWS_EXPLAINED), []
        for model in self._saved.values():
            schema, numbers = model.predictor.schema, len(model.predictor.schema.numbers)
            held_out.append(
                HeldOut(
                    model.predictor.model.predict,
                    schema.encode(model.new.features.only(rows[0])),
                    np.append(np.arange(numbers), numbers + schema.category)[None],
                    self.observed.only(rows),
                    self.cohort.patient[rows],
                )
            )
        return held_out

    def _absent_causes(self) -> Iterator[str]:
        for name, events in zip(
            self.cohort.origin.causes, self.cohort.events_by_cause, strict=False
        ):
            if not events:
                yield (
                    f"No row has cause '{name}' within the model's follow-up, so it has no scores. "
                    "If this cohort did not record it, the other causes' scores are biased."
                )

    def _how_entry_is_scored(self) -> Iterator[str]:
        if "entry" in self.cohort.traits:
            yield (
                f"Each row is scored from its own entry, '{self.cohort.origin.outcome.entry}', and "
                "the scores' times count from there."
            )
        if self.cohort.entry is not None and self.horizon:
            reach = self._follow_up * (1 + SAME_TIME)
            if late := np.count_nonzero(self.cohort.entry + self.horizon > reach):
                yield (
                    f"For {late:,} of {len(self.cohort):,} rows the horizon falls after the "
                    "model's follow-up, where their curves are guesses and their outcomes are "
                    "censored. An earlier horizon avoids that."
                )
