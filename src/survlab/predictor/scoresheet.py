"""The table of scores, intervals and paired differences for one set of a cohort's rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survlab.arrays import SAME_TIME, Ints
from survlab.data.cohort import Cohort
from survlab.metrics import Observed
from survlab.metrics.blocks import score_rows
from survlab.metrics.bootstrap import FEW_RESAMPLES, RESAMPLES, resampled_scores
from survlab.metrics.estimates import BY_FORMULA, Estimate, estimate_at_horizon
from survlab.metrics.horizon_curves import FEWEST_EVENTS, patients_with_event
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.metrics.scoring import ALL_METRICS, Metric, Scores, metrics_for
from survlab.predictor.judged import RiskColumn, SavedModel

_RESAMPLED = ["c_harrell", "c_uno", "ibs", "auc"]
_NEED_MANY_EVENTS = ("calibration_slope", "ici")


@dataclass(frozen=True, eq=False)
class Scoresheet:
    """The grid and the censoring weights are these rows' own."""

    models: Mapping[str, SavedModel | RiskColumn]  # by label
    cohort: Cohort
    rows: Ints
    horizon: float | None
    limit: float  # without a horizon, the latest end of the grid
    is_subgroup: bool = False

    @cached_property
    def observed(self) -> Observed:
        outcomes = self.cohort.outcomes([self.rows])
        if self.horizon:
            return Observed.at_horizon(outcomes, self.horizon)
        return Observed.on_its_own(outcomes, self.limit)

    @cached_property
    def per_subject(self) -> dict[str, dict[int, InterpolatedCurves]]:
        """By model and cause, what the scores at a horizon need."""
        models = self.models.items() if self.horizon else ()
        return {label: model.per_subject(self.rows, self.observed) for label, model in models}

    @cached_property
    def table(self) -> pd.DataFrame:
        origin, rows = self.cohort.origin, []
        for k in range(self.cohort.causes):
            cause = {"cause": origin.causes[k]} if origin.causes else {}
            rows += [{"model": row["model"]} | cause | row for row in self._of_cause(k)]
        table = pd.DataFrame(rows)
        table["note"] = table.pop("note").astype("str")
        return table.assign(cause_specific=origin.cause) if origin.cause else table

    @cached_property
    def _metrics(self) -> dict[str, Metric]:
        return metrics_for(ALL_METRICS, self.cohort.traits, bool(self.horizon))

    @cached_property
    def _patient(self) -> Ints:
        return pd.factorize(self.cohort.patient[self.rows], sort=True)[0]

    @property
    def _saved(self) -> dict[str, SavedModel]:
        return {name: model for name, model in self.models.items() if isinstance(model, SavedModel)}

    @property
    def _by_formula(self) -> list[str]:
        return [name for name in self._metrics if self.horizon and name in BY_FORMULA]

    @cached_property
    def _scores(self) -> dict[str, tuple[Scores, list[str]]]:
        """By saved model, the scores that need its curves, and their names."""
        metrics = {name: m for name, m in self._metrics.items() if name not in self._by_formula}
        found = {}
        for label, model in self._saved.items():
            curves = model.curves(self.rows, self.observed)
            interpolators = {model.predictor.interp: curves.interpolator}
            found[label] = (
                score_rows(curves.predict, self.observed, interpolators, metrics),
                [*metrics],
            )
        return found

    @cached_property
    def _draws(self) -> dict[str, dict[str, Any]]:
        """By saved model and metric, the bootstrap's scores (K, resamples)."""
        names = [name for name in _RESAMPLED if name not in self._by_formula]
        readers = [model.curves(self.rows, self.observed).read for model in self._saved.values()]
        count = min(FEW_RESAMPLES, RESAMPLES) if self.is_subgroup else RESAMPLES
        draws = resampled_scores(readers, self.observed, self._patient, names, count)
        return {
            label: dict(zip(names, of_model.swapaxes(0, 1), strict=True))
            for label, of_model in zip(self._saved, draws, strict=True)
        }

    def _of_cause(self, k: int) -> list[dict[str, Any]]:
        why_not, rows, by_model = self._why_not_scored(k), [], []
        for label, model in self.models.items():
            if isinstance(model, RiskColumn) and model.cause != k:
                continue
            names = [*self._metrics] if label in self._saved else self._by_formula
            found, note = ({}, why_not) if why_not else self._estimates(label, k)
            by_model.append({n: found.get(n, Estimate.without_interval()) for n in names})
            for name, estimate in by_model[-1].items():
                low, high = np.clip([estimate.low, estimate.high], *self._metrics[name].bounds)
                rows.append(_row(label, name, estimate.value, low, high) | {"note": note})
        if len(by_model) == 2:
            first, second = by_model
            for name in (n for n in first if n in second and n in (*_RESAMPLED, *self._by_formula)):
                gap = first[name].minus(second[name])
                rows.append(_row("difference", name, gap.value, gap.low, gap.high) | {"p": gap.p})
        return rows

    def _estimates(self, label: str, k: int) -> tuple[dict[str, Estimate], str | None]:
        """With a note on those that are missing or sampled."""
        found, notes = {}, []
        if label in self._saved:
            scores, names = self._scores[label]
            for name, value in zip(names, scores.values[0, k, 0], strict=True):
                found[name] = Estimate.without_interval(value)
                if name in self._draws[label]:
                    found[name] = Estimate.resampled(value, self._draws[label][name][k])
            # Without the reasons for gaps that only another cause has.
            others = {self._reason(name) for name in names if not np.isnan(found[name].value)}
            notes += [note for note in (scores.notes[0] or "").split("; ") if note not in others]
        for name in self._by_formula:
            if name in _NEED_MANY_EVENTS and self._events(k) < FEWEST_EVENTS:
                notes.append(f"{name}: fewer than {FEWEST_EVENTS} events by the horizon")
                continue
            found[name] = estimate_at_horizon(name, self.per_subject[label][k], self._patient)
            if np.isnan(found[name].value):
                notes.append(self._reason(name))
        return found, "; ".join(filter(None, notes)) or None

    def _reason(self, name: str) -> str:
        return f"{name}: {self._metrics[name].why_undefined}"

    def _events(self, k: int) -> int:
        return patients_with_event(self.observed.by_cause[k], self._patient)

    def _why_not_scored(self, k: int) -> str | None:
        if not self.cohort.events_by_cause[k]:
            return "no event of this cause"
        if self.horizon and self.observed.time.max() * (1 + SAME_TIME) < self.horizon:
            return "This group's follow-up ends before the horizon, so it has no scores"
        by_then = " by the horizon" if self.horizon else ""
        if self.is_subgroup and self._events(k) < FEWEST_EVENTS:
            return f"Fewer than {FEWEST_EVENTS} patients had the event{by_then}: too few for scores"
        return None if self._events(k) else f"Nobody had the event{by_then}, so there are no scores"


def _row(model: str, metric: str, value: float, low: float, high: float) -> dict[str, Any]:
    return {"model": model, "metric": metric, "value": value, "low": low, "high": high}
