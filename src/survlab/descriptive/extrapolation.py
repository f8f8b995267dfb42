"""Every parametric model fitted to each group and followed past its data, as rows of one table."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from survlab.arrays import Floats
from survlab.data.cohort import Source
from survlab.data.follow_up.curve import Curve
from survlab.data.follow_up.rows import Followed
from survlab.descriptive.grouped import Grouped
from survlab.descriptive.question import Question
from survlab.errors import SurvlabError
from survlab.regression.distributions import SCALES, Family, title_of
from survlab.regression.lifetimes import Lifetimes
from survlab.regression.normal import Z_95
from survlab.regression.parametric import ParametricFit, Rows, fit_parametric
from survlab.regression.time_terms import EVENTS_AT_ZERO, TimeTerms

# By name, the distribution and the inner knots.
MODELS: dict[str, tuple[Family, int]] = {
    **{title_of(family): (family, 0) for family in get_args(Family)},
    "spline, hazard, 1 knot": (SCALES["hazard"], 1),
    "spline, hazard, 2 knots": (SCALES["hazard"], 2),
    "spline, odds, 1 knot": (SCALES["odds"], 1),
    "spline, normal, 1 knot": (SCALES["normal"], 1),
}
_EVENTS_PER_PARAMETER = 5
_DEFAULT_REACH = 3  # times the follow-up


class Estimate(NamedTuple):
    group: str
    model: str
    quantity: str
    time: float = np.nan
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


class Extrapolation(Grouped):
    """`table` has the numbers. `lifetimes` has, by group and model, the fits that converged."""

    def __init__(
        self, source: Source, question: Question, models: Collection[str] = MODELS
    ) -> None:
        super().__init__(source, question)
        self._refuse_what_it_cannot_honour()
        self.shown = self.groups or self.parts
        self.curves = {name: Curve(rows) for name, rows in self.shown.items()}
        # As for the Kaplan-Meier curve, nothing is known of the time before the first entry.
        self.start, end = float(self.whole.entry.min()), float(self.whole.time.max())
        if self.start > self.whole.origin:
            self.notes.append(
                "Curves are conditional on no event before the first entry, and means count the "
                "time until then in full. Choose the start with given=."
            )
        if self.cohort.has_events_at_zero and not self.whole.origin:
            self.notes.append(f"{EVENTS_AT_ZERO.capitalize()}.")
        if question.asked and min(question.asked) <= self.start:
            raise SurvlabError(f"Time {min(question.asked):g} is before anyone has entered.")
        reach = max([*question.asked, end]) if question.asked else _DEFAULT_REACH * end
        self.ticks = question.ticks(self.start, reach)
        self.times = np.unique(question.times or question.asked or self.ticks[:0:-2][:3])
        self.horizon = question.horizon or float(self.times[-1])
        self.lifetimes: dict[str, dict[str, Lifetimes]] = {name: {} for name in self.shown}
        estimates = [
            row for name in self.shown for model in models for row in self._of(name, model)
        ]
        if not any(self.lifetimes.values()):
            raise SurvlabError(
                f"No model could be fitted. Each needs {_EVENTS_PER_PARAMETER} events at different "
                "times for each of its parameters, in one group."
            )
        self.table = pd.DataFrame([*estimates, *self._differences(estimates)])
        self.notes = [*dict.fromkeys(self.notes)]

    def _refuse_what_it_cannot_honour(self) -> None:
        origin = self.cohort.origin
        if origin.causes or origin.cause:
            raise SurvlabError(
                "extrapolate cannot honour competing risks. For event-free survival, list every "
                "kind of event in data.event_value. For incidences, fit model=aft or "
                "model=flexible with data.causes, and predict with extrapolate=true."
            )
        if origin.outcome.strata:
            raise SurvlabError("extrapolate cannot honour data.strata. Fit each apart with by=.")

    def _of(self, group: str, model: str) -> Iterator[Estimate]:
        rows, fit = self.shown[group], self._fit(group, model)
        yield Estimate(
            group, model, "converged", value=np.nan if fit is None else float(fit.has_converged)
        )
        if fit is None:
            return
        if not fit.has_converged:
            self.notes.append(f"In group '{group}' the model '{model}' did not converge.")
            return
        lifetimes = self.lifetimes[group][model] = Lifetimes.of([fit], np.empty((1, 0)))
        if lifetimes.is_levelled.any():
            self.notes.append(
                f"In group '{group}' the model '{model}' would have a negative hazard at some "
                "time, which counts as zero."
            )
        bic = len(fit.parameters) * np.log(rows.patients) - 2 * fit.log_likelihood
        for name, value in {
            "log_likelihood": fit.log_likelihood,
            "aic": fit.aic,
            "bic": bic,
        }.items():
            yield Estimate(group, model, name, value=value)
        for time, values in zip(self.times, self._survival(lifetimes).T, strict=True):
            yield Estimate(group, model, "survival", time, *values)
        start, before = np.array([self.start]), self.start - self.whole.origin
        for name, end in {"rmst": self.horizon, "mean": np.inf}.items():
            mean = before + lifetimes.mean_with_limits(start, np.array([end]))[:, 0]
            observed = before + lifetimes.mean(start, np.array([min(end, rows.time.max())]))[0]
            yield Estimate(group, model, name, end, *mean)
            yield Estimate(group, model, f"{name}_share_unobserved", end, 1 - observed / mean[0])
            if np.isinf(mean[0]):
                self.notes.append(
                    f"In group '{group}' the model '{model}' has no finite mean: its curve falls "
                    "too slowly."
                )

    def _fit(self, group: str, model: str) -> ParametricFit | None:
        rows: Followed = self.shown[group]
        (family, knots), event = MODELS[model], rows.marks(None)
        parameters = 2 + knots + (family == "generalised_gamma")
        if len(np.unique(rows.time[event])) <= parameters or (
            event.sum() < _EVENTS_PER_PARAMETER * parameters
        ):
            self.notes.append(
                f"Group '{group}' has too few events, or too few different event times, for some "
                f"or all models: each needs {_EVENTS_PER_PARAMETER} events for each parameter."
            )
            return None
        terms = TimeTerms.of(rows.time[event], knots, np.arange(0), 0)
        if (inner := terms.first_feature - 2) < knots:
            self.notes.append(
                f"In group '{group}' ties leave the model '{model}' only {inner} of its knots."
            )
        x, weight = np.empty((len(rows), 0)), rows.weight / rows.weight.mean()
        cluster = rows.patient if rows.is_robust else None
        return fit_parametric(Rows(terms, x, rows.time, event, rows.entry, weight), family, cluster)

    def _survival(self, lifetimes: Lifetimes) -> Floats:
        """At `times`, with its log-log limits: (3, T)."""

        def log_hazard(moved: Lifetimes) -> Floats:
            return np.log(moved.hazards(self.times[:, None], np.array([self.start]))[0])

        with np.errstate(all="ignore"):
            margin = Z_95 * lifetimes.error(log_hazard)[:, 0]
            # No margin is known where the hazard is too small or too large to compute.
            shifts = np.where(margin > 0, [margin, -margin], np.nan)
            value = log_hazard(lifetimes)[:, 0]
            return np.exp(-np.exp([value, *(value + shifts)]))

    def _differences(self, estimates: list[Estimate]) -> Iterator[Estimate]:
        """Each group's means less the first's, under the same model.

        The limits are Zou and Donner's (2008), which keep the skew of each mean's own.
        """
        means = {row[:3]: row for row in estimates if row.quantity in ("rmst", "mean")}
        first = next(iter(self.shown))
        for (group, model, quantity), one in means.items():
            if group == first or not (other := means.get((first, model, quantity))):
                continue
            values = np.full(3, np.nan)
            if np.isfinite([one.value, other.value]).all():
                below = np.hypot(one.value - one.low, other.high - other.value)
                above = np.hypot(one.high - one.value, other.value - other.low)
                values = one.value - other.value + np.array([0, -below, above])
            if self.groups_overlap:
                self.notes.append("The groups share patients, so their differences have no limits.")
                values[1:] = np.nan
            yield Estimate(
                f"{group} vs {first}", model, f"{quantity}_difference", one.time, *values
            )
