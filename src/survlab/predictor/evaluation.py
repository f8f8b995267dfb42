"""Scoring saved models on another cohort, with intervals and a paired test."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from survlab.arrays import Floats
from survlab.curves import Outcomes, TabulatedCurves
from survlab.curves.interpolators import step
from survlab.data.cohort import Cohort, Origin
from survlab.data.description import few_events
from survlab.data.user.follow_up import FollowUp
from survlab.data.user.settings import OutcomeSettings
from survlab.errors import SurvlabError
from survlab.metrics import Observed, score
from survlab.metrics.blocks import score_rows
from survlab.metrics.diagnostics import MOST_COLUMNS, Diagnostics, HeldOut
from survlab.metrics.scoring import ALL_METRICS, Scores, metrics_for
from survlab.predictor.external import coded_as_in_training, refuse_another_unit, shared_outcome
from survlab.predictor.predictor import NewRows, Predictor, refuse_unread_arrays
from survlab.predictor.schema import Features
from survlab.tables.read import Rows

log = logging.getLogger(__name__)

WITH_INTERVALS = ["c_harrell", "c_uno", "ibs", "auc"]
_RESAMPLES = 400
_ROWS_RESAMPLED, _EVENTS_RESAMPLED = 2000, 200  # at least, if the cohort has them
_ROWS_EXPLAINED = 5000
_GRID_STEP = 10  # a resample is scored at every tenth grid time, and the last


def evaluate(models: Predictor | Sequence[Predictor], rows: Rows, **reading: Any) -> pd.DataFrame:
    """A row per model and metric: `value`, and the 95% interval from `low` to `high`.

    With two models there are also rows `difference`, the first less the second, with a two-sided
    `p`. `rows` needs the outcome columns of training, or others named as in `time="days"`.
    """
    return Evaluation.of([models] if isinstance(models, Predictor) else models, rows, reading).table


@dataclass(frozen=True, eq=False)
class Evaluation:
    predictors: Sequence[Predictor]
    new_rows: Sequence[NewRows]  # as each model read them
    cohort: Cohort  # its outcomes, censored where a model's follow-up ends

    @classmethod
    def of(cls, predictors: Sequence[Predictor], rows: Rows, reading: dict[str, Any]) -> Evaluation:
        if not 1 <= len(predictors) <= 2:
            raise SurvlabError("Evaluate one model, or two to compare them.")
        first, origin = predictors[0], predictors[0].origin
        settings = first.settings_for(OutcomeSettings, reading)
        outcome = shared_outcome(predictors, settings)
        refuse_unread_arrays(predictors, settings)
        whole = settings.filled_rows(rows, outcome.names)
        edited = [predictor.edited(whole, settings) for predictor in predictors]
        table, settings = edited[0]
        outcome = coded_as_in_training(table, outcome, first, settings)
        known = origin.identifier if origin.identifier and table.has(origin.identifier) else None
        if known and table.find(known) in table.find_all(settings.allow):
            known = None
        follow_up = FollowUp.read(table, outcome, settings, known)
        for predictor in predictors:
            refuse_another_unit(follow_up, outcome, predictor, settings)
        new_rows = [
            predictor.new_rows(read.only(np.isin(read.rows, follow_up.table.rows)), reading, whole)
            for predictor, (read, reading) in zip(predictors, edited, strict=True)
        ]
        if any(len(new.features) < len(follow_up.time) for new in new_rows):
            raise SurvlabError("The models' own recodes make data.where keep different rows.")

        time, event = follow_up.time, follow_up.events.happened
        limit = min(predictor.follow_up for predictor in predictors)
        if not (event & (time <= limit)).any():
            raise SurvlabError(
                f"No event falls within the model's follow-up, 0 to {limit:g}. Check the unit."
            )
        cohort = Cohort.of(
            [],
            np.minimum(time, limit * (1 + 1e-7)),  # just past it, so that they are at risk there
            event & (time <= limit),
            follow_up.patients.codes,
            follow_up.described(Origin(outcome, follow_up.patients.column, origin.cause)),
        )
        evaluation = cls(predictors, new_rows, cohort)
        for warning in evaluation.warnings:
            log.warning(warning)
        return evaluation

    @property
    def features(self) -> list[Features]:
        return [new.features for new in self.new_rows]

    @cached_property
    def labels(self) -> list[str]:
        names = [predictor.name for predictor in self.predictors]
        return (
            names
            if len(set(names)) == len(names)
            else [f"{n} ({k + 1})" for k, n in enumerate(names)]
        )

    @cached_property
    def warnings(self) -> list[str]:
        """What a reader of the scores should know."""
        flattered = [
            f"These seem to be the rows that {label} was fitted to, so its scores are too good."
            for label, predictor in zip(self.labels, self.predictors, strict=True)
            if predictor.about.get("outcome_sums") == self.cohort.outcome_sums()
        ]
        odd = [sentence for new in self.new_rows for sentence in new.oddities.summary()]
        return [
            *flattered,
            *self.cohort.origin.notes,
            *dict.fromkeys(odd),
            *few_events(self.cohort),
        ]

    @cached_property
    def observed(self) -> Observed:
        limit = min(predictor.follow_up for predictor in self.predictors)
        return Observed.on_its_own(self.cohort.outcomes([np.arange(len(self.cohort))]), limit)

    @cached_property
    def table(self) -> pd.DataFrame:
        scores = [self._score(model) for model in range(len(self.predictors))]
        values = [
            pd.Series(scored.values[0, 0, 0], metrics_for(ALL_METRICS, ())) for scored in scores
        ]
        draws = [pd.DataFrame(draw, columns=WITH_INTERVALS) for draw in self._resampled()]
        tables = {
            label: _with_interval(value, draw.std()).assign(note=scored.notes[0])
            for label, value, draw, scored in zip(self.labels, values, draws, scores, strict=True)
        }
        for table in tables.values():
            table[["low", "high"]] = table[["low", "high"]].clip(0, 1)
        if len(tables) == 2:
            difference, error = (values[0] - values[1])[WITH_INTERVALS], (draws[0] - draws[1]).std()
            p = 2 * ndtr(-(difference.abs() / error).mask(difference == 0, 0))
            tables["difference"] = _with_interval(difference, error).assign(p=p)
        table = pd.concat(tables, names=["model", "metric"]).reset_index()
        table["note"] = table.pop("note")
        return table.assign(cause_specific=cause) if (cause := self.cohort.origin.cause) else table

    def explanations(self) -> dict[str, dict[str, Any]]:
        """Each model's `Diagnostics`, on a cross-section of the rows."""
        rows, found = self.observed.cross_section(_ROWS_EXPLAINED), {}
        for label, predictor, features in zip(
            self.labels, self.predictors, self.features, strict=True
        ):
            schema = predictor.schema
            names = dict(enumerate(schema.names)) if len(schema.names) <= MOST_COLUMNS else {}
            column = np.append(
                np.arange(len(schema.numbers)), len(schema.numbers) + schema.category
            )
            diagnostics = Diagnostics(predictor.interpolator, names)
            diagnostics.add(
                HeldOut(
                    predictor.model.predict,
                    schema.encode(features.only(rows[0])),
                    column[None],
                    self.observed.only(rows),
                    self.cohort.patient[rows],
                )
            )
            if summary := diagnostics.summary():
                found[label] = summary
        return found

    def _score(self, model: int) -> Scores:
        predictor, features = self.predictors[model], self.features[model]
        interpolators = {predictor.interp: predictor.interpolator}
        return score_rows(
            lambda rows: predictor.curves(features, rows[0]),
            self.observed,
            interpolators,
            metrics_for(ALL_METRICS, ()),
        )

    def _resampled(self) -> Floats:
        """Scores (models, resamples, metrics) whose spread is the standard error.

        It is a bootstrap over patients, the same draws for both models. A large cohort is stood
        in for by a random part of it, and the spread is scaled by the root of that part's share.
        """
        cohort, random = self.cohort, np.random.default_rng(0)
        share = min(1, max(_ROWS_RESAMPLED / len(cohort), _EVENTS_RESAMPLED / cohort.event.sum()))
        is_in = random.random(cohort.patient.max() + 1) < share
        rows = np.flatnonzero(is_in[cohort.patient])
        grid = np.append(self.observed.grid[0, :-1:_GRID_STEP], self.observed.grid[0, -1])
        patient = pd.factorize(cohort.patient[rows])[0]
        patients, anchors = patient.max() + 1, np.append(0, grid)[None]
        tables = [
            predictor.survival_table(features.only(rows), anchors[0]).T.copy()
            for predictor, features in zip(self.predictors, self.features, strict=True)
        ]

        draws = np.empty((len(tables), _RESAMPLES, len(WITH_INTERVALS)))
        for draw in range(_RESAMPLES):
            counts = np.bincount(random.integers(patients, size=patients), minlength=patients)
            drawn = np.repeat(np.arange(len(rows)), counts[patient])
            outcomes = Outcomes(cohort.time[None, rows[drawn]], cohort.event[None, rows[drawn]])
            observed = Observed.of(outcomes, grid[None], outcomes.censoring)
            for of_model, table in zip(draws, tables, strict=True):
                curves = TabulatedCurves(
                    anchors, outcomes.kaplan_meier, table.take(drawn, axis=1)[None]
                )
                of_model[draw] = score(curves, observed, {"": step}, WITH_INTERVALS).values[0, 0, 0]
        return draws * np.sqrt(len(rows) / len(cohort))


def _with_interval(value: pd.Series, error: pd.Series) -> pd.DataFrame:
    margin = ndtri(0.975) * error.reindex(value.index)
    return pd.DataFrame({"value": value, "low": value - margin, "high": value + margin})
