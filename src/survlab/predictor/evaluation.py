"""Scoring saved models on another cohort, with intervals and a paired test."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from survlab.arrays import Floats, Ints
from survlab.curves.conditional import read_from
from survlab.curves.incidences import tabulated
from survlab.curves.interpolators import step
from survlab.data.cohort import Cohort
from survlab.data.description import few_events
from survlab.errors import SurvlabError
from survlab.metrics import Observed, score
from survlab.metrics.blocks import BLOCK_ROWS, score_rows
from survlab.metrics.diagnostics import MOST_COLUMNS, Diagnostics, HeldOut
from survlab.metrics.scoring import ALL_METRICS, Metric, Scores, metrics_for
from survlab.predictor.predictor import Predictor
from survlab.predictor.reading import NewRows
from survlab.predictor.schema import Features
from survlab.predictor.validation_cohort import read_cohort
from survlab.tables.read import Rows

log = logging.getLogger(__name__)

WITH_INTERVALS = ["c_harrell", "c_uno", "ibs", "auc"]
_RESAMPLES = 400
_ROWS_RESAMPLED, _EVENTS_RESAMPLED = 2000, 200  # at least, if the cohort has them
_ROWS_EXPLAINED = 5000
_NO_EVENTS = "no event of this cause"
_GRID_STEP = 10  # a resample is scored at every tenth grid time, and the last


def evaluate(models: Predictor | Sequence[Predictor], rows: Rows, **reading: Any) -> pd.DataFrame:
    """A row per model and metric: `value`, and the 95% interval from `low` to `high`.

    With two models there are also rows `difference`, the first less the second, with a two-sided
    `p`. `rows` needs the outcome columns of training, or others named as in `time="days"`. With
    competing risks, each `cause` has all of these rows.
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
        evaluation = cls(predictors, *read_cohort(predictors, rows, reading))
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
            *self._absent_causes(),
            *self._how_entry_is_scored(),
        ]

    @cached_property
    def observed(self) -> Observed:
        limit = min(predictor.follow_up for predictor in self.predictors)
        return Observed.on_its_own(self.cohort.outcomes([np.arange(len(self.cohort))]), limit)

    @property
    def metrics(self) -> dict[str, Metric]:
        return metrics_for(ALL_METRICS, self.cohort.traits)

    @cached_property
    def table(self) -> pd.DataFrame:
        scores = [self._score(model) for model in range(len(self.predictors))]
        draws, origin = self._resampled(), self.cohort.origin
        tables = [self._of_cause(k, scores, draws[:, k]) for k in range(self.cohort.causes)]
        if not origin.causes:
            return tables[0].assign(cause_specific=origin.cause) if origin.cause else tables[0]
        for name, table in zip(origin.causes, tables, strict=True):
            table.insert(1, "cause", name)
        return pd.concat(tables, ignore_index=True)

    def explanations(self, cause: int = 1) -> dict[str, dict[str, Any]]:
        """Each model's `Diagnostics` of one cause, on a cross-section of the rows."""
        found = {}
        for label, predictor, rows in zip(
            self.labels, self.predictors, self._explained, strict=True
        ):
            names = predictor.schema.names
            columns = dict(enumerate(names)) if len(names) <= MOST_COLUMNS else {}
            diagnostics = Diagnostics(predictor.interpolator, columns, cause=cause)
            diagnostics.add(rows)
            if summary := diagnostics.summary():
                found[label] = summary
        return found

    @cached_property
    def _explained(self) -> list[HeldOut]:
        rows, held_out = self.observed.cross_section(_ROWS_EXPLAINED), []
        for predictor, features in zip(self.predictors, self.features, strict=True):
            schema, numbers = predictor.schema, len(predictor.schema.numbers)
            held_out.append(
                HeldOut(
                    predictor.model.predict,
                    schema.encode(features.only(rows[0])),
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

    def _of_cause(self, k: int, scores: Sequence[Scores], resampled: Floats) -> pd.DataFrame:
        """`resampled` is (models, resamples, metrics)."""
        values = [pd.Series(scored.values[0, k, 0], [*self.metrics]) for scored in scores]
        notes = [self._note(s.notes[0], value) for s, value in zip(scores, values, strict=True)]
        if not self.cohort.events_by_cause[k]:
            values, notes = [value * np.nan for value in values], [_NO_EVENTS] * len(scores)
        draws = [pd.DataFrame(draw, columns=WITH_INTERVALS) for draw in resampled]
        tables = {
            label: _with_interval(value, draw.std()).assign(note=note)
            for label, value, draw, note in zip(self.labels, values, draws, notes, strict=True)
        }
        for table in tables.values():
            table[["low", "high"]] = table[["low", "high"]].clip(0, 1)
        if len(tables) == 2:
            difference, error = (values[0] - values[1])[WITH_INTERVALS], (draws[0] - draws[1]).std()
            p = 2 * ndtr(-(difference.abs() / error).mask(difference == 0, 0))
            tables["difference"] = _with_interval(difference, error).assign(p=p)
        table = pd.concat(tables, names=["model", "metric"]).reset_index()
        table["note"] = table.pop("note")
        return table

    def _note(self, of_all_causes: str | None, values: pd.Series) -> str | None:
        """Without the reasons for gaps that only another cause has."""
        others = {f"{name}: {self.metrics[name].why_undefined}" for name in values.dropna().index}
        return "; ".join(p for p in (of_all_causes or "").split("; ") if p not in others) or None

    def _score(self, model: int) -> Scores:
        predictor, features = self.predictors[model], self.features[model]
        interpolators = {predictor.interp: predictor.interpolator}
        return score_rows(
            lambda rows: predictor.curves(features, rows[0]),
            self.observed,
            interpolators,
            self.metrics,
        )

    def _resampled(self) -> Floats:
        """Scores (models, K, resamples, metrics) whose spread is the standard error.

        It is a bootstrap over patients, the same draws for both models. A large cohort is stood
        in for by a random part of it, and the spread is scaled by the root of that part's share.
        """
        cohort, random = self.cohort, np.random.default_rng(0)
        rarest = min(filter(None, cohort.events_by_cause))
        share = min(1, max(_ROWS_RESAMPLED / len(cohort), _EVENTS_RESAMPLED / rarest))
        is_in = random.random(cohort.patient.max() + 1) < share
        rows = np.flatnonzero(is_in[cohort.patient])
        grid = np.append(self.observed.grid[0, :-1:_GRID_STEP], self.observed.grid[0, -1])
        patient = pd.factorize(cohort.patient[rows])[0]
        patients, anchors = patient.max() + 1, np.append(0, grid)[None]
        tables = [self._tabulated(model, rows, anchors) for model in range(len(self.predictors))]

        draws = np.empty((len(tables), cohort.causes, _RESAMPLES, len(WITH_INTERVALS)))
        for draw in range(_RESAMPLES):
            counts = np.bincount(random.integers(patients, size=patients), minlength=patients)
            drawn = np.repeat(np.arange(len(rows)), counts[patient])
            outcomes = self.observed.recorded.since_entry.only(rows[None, drawn])
            observed = Observed.of(outcomes, grid[None], outcomes.censoring)
            populations = outcomes.kaplan_meier, outcomes.aalen_johansen
            for of_model, table in zip(draws, tables, strict=True):
                curves = tabulated(anchors, *populations, table.take(drawn, axis=3))
                scores = score(curves, observed, {"": step}, WITH_INTERVALS)
                of_model[:, draw] = scores.values[0, :, 0]
        return draws * np.sqrt(len(rows) / len(cohort))

    def _tabulated(self, model: int, rows: Ints, times: Floats) -> Floats:
        """Each cause's 1 - F_k (K, 1, T, n) of these rows, at `times` (1, T) since their entry."""
        predictor, entry, parts = self.predictors[model], self.observed.entry, []
        for some in np.array_split(rows, -(-len(rows) // BLOCK_ROWS)):
            curves = predictor.curves(self.features[model], some)
            start = None if entry is None else entry[:, some]
            parts.append(read_from(curves, start, times, predictor.interpolator))
        return np.concatenate(parts, axis=3)


def _with_interval(value: pd.Series, error: pd.Series) -> pd.DataFrame:
    margin = ndtri(0.975) * error.reindex(value.index)
    return pd.DataFrame({"value": value, "low": value - margin, "high": value + margin})
