"""What is reported of a parametric regression, as plain data to be stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import stdtrit

from survlab.arrays import Bools, Floats
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.completed import Completed
from survlab.models.linear.effects import Pooled, by_cause, tables_of
from survlab.models.linear.gaps import TakesGaps, needs_robust_errors
from survlab.models.linear.parametric_regression import Form, ParametricRegression
from survlab.regression.parametric import ParametricFit
from survlab.regression.pooling import Estimates
from survlab.regression.usual_forms import as_accelerated, flexsurv_contrasts

_KINDS = {None: "time", "hazard": "hazard", "odds": "odds", "normal": "probit"}
_CURVE_POINTS = 41


def parametric_effects(
    train: TrainingRows, model: TakesGaps, form: Form, known: Sequence[ParametricFit]
) -> dict[str, Any] | None:
    """As `effects` has them, with the distribution's own `parameters` and each `likelihood`.

    A cause whose fit did not converge has none. `known` has each cause's fit to these rows, if
    there is one.
    """
    if not (completed := Completed.of(train, model)):
        return None
    causes, named = [_Fits(completed.named) for _ in range(train.cohort.causes)], completed.named
    for x in completed.designs():
        for k, fits in enumerate(causes):
            if known and completed.is_as_fitted:
                fits.add(ParametricRegression(named, x, k, form, known[k]))
            else:
                fits.add(ParametricRegression.of(named, x, k, form))
    names: Sequence[str | None] = train.cohort.origin.causes or [None]
    parts = {n: f.describe() for n, f in zip(names, causes, strict=True) if f.is_sound.any()}
    if not parts:
        return None
    has_other_causes = len(names) > 1 or train.cohort.origin.cause
    return by_cause(parts) | {
        "ph_p": None,
        "robust": needs_robust_errors(train.cohort),
        "kind": "cause-specific"
        if has_other_causes and form.scale == "hazard"
        else _KINDS[form.scale],
        "regression": form.title,
        "gaps": completed.gaps(len(causes[0].coefficients)),
    }


@dataclass(eq=False)
class _Fits(Pooled):
    """One cause's fits to each completed table."""

    parameters: list[Floats] = field(default_factory=list)  # all, in their usual form
    variances: list[Floats] = field(default_factory=list)
    likelihoods: list[tuple[float, float]] = field(default_factory=list)

    def add(self, regression: ParametricRegression) -> None:
        fit, features = regression.fit, regression.features
        if not self.coefficients:
            self.first: ParametricRegression = regression
            self.x, self.left_out = regression.x, np.flatnonzero(regression.is_left_out)
            self.events = int((self.named.train.outcomes.cause == regression.cause + 1).sum())
        values, covariance = fit.parameters, fit.covariance
        if not regression.form.scale:
            values, covariance = as_accelerated(fit)
        self.parameters.append(values)
        self.variances.append(covariance)
        self.likelihoods.append((fit.log_likelihood, fit.aic))
        self.coefficients.append(values[features])
        self.covariances += covariance[features, features]
        self.is_sound &= regression.is_sound

    @property
    def whole(self) -> Estimates:
        """Of all parameters, and not the terms' alone."""
        within = np.mean(self.variances, axis=0)
        return Estimates(np.array(self.parameters), within, self.estimates.complete_freedom)

    def describe(self) -> dict[str, list[dict[str, Any]]]:
        named, fit = self.named, self.first.fit
        tables, varying = tables_of(self), fit.terms.varying
        # A varying effect has no one coefficient, and its test is of its whole curve.
        owners = np.unique(named.owner[named.parts[varying, 0]])
        columns = named.train.cohort.design.columns[owners]
        replaced = {*named.names[varying], *columns}
        for key in ("terms", "tests"):
            tables[key] = [row for row in tables[key] if row["term"] not in replaced]
        for owner, name in zip(owners, columns, strict=True):
            tables["tests"] += self._tests_over_time(name, named.involves(owner) & self.is_sound)
        for j in varying[self.is_sound[varying]]:
            tables["comparisons"] += self._ratios_over_time(j)
            tables["curves"].append(self._curve_over_time(j))
        log_likelihood, aic = np.mean(self.likelihoods, axis=0).tolist()
        knots = np.exp(fit.terms.centre + fit.terms.knots[1:-1])
        likelihood = {
            "log_likelihood": log_likelihood,
            "parameters": int(fit.is_free.sum()),
            "aic": aic,
            "knots": [float(f"{knot:.3g}") for knot in knots],
        }
        return tables | {"parameters": [*self._own_parameters()], "likelihood": [likelihood]}

    def _own_parameters(self) -> Iterator[dict[str, Any]]:
        """At raw features of zero and reference levels, as R prints them."""
        named, fit, features = self.named, self.first.fit, self.first.features
        (matrix, offset), each = named.in_raw_units, np.eye(len(fit.parameters))
        contrasts: dict[str, Floats] = {}
        if self.first.form.scale:
            at_zero = flexsurv_contrasts(fit.terms, offset, fit.terms.knots)
            contrasts |= {f"gamma{k}": row for k, row in enumerate(at_zero)}
            for j in fit.terms.varying[self.is_sound[fit.terms.varying]]:
                at_one, at_zero = (
                    flexsurv_contrasts(fit.terms, x, fit.terms.varying_knots)
                    for x in (offset + matrix[j], offset)
                )
                name = named.names[j]
                contrasts |= {f"gamma{k}({name})": row for k, row in enumerate(at_one - at_zero)}
        else:
            contrasts = {"(Intercept)": each[0] + offset @ each[features], "Log(scale)": each[1]}
            contrasts |= {"Q": each[-1]} if fit.has_shape else {}
        values, errors, _ = self.whole.of(np.array([*contrasts.values()]))
        is_unbounded = ~self.is_sound & ~self.first.is_left_out
        for (name, contrast), value, error in zip(contrasts.items(), values, errors, strict=True):
            leans = np.abs(contrast[features][is_unbounded]).max(initial=0) > 1e-6
            if not (leans or (is_unbounded.any() and name in ("(Intercept)", "gamma0"))):
                yield {"parameter": name, "value": value, "error": error}

    def _tests_over_time(self, name: str, terms: Bools) -> Iterator[dict[str, Any]]:
        if not terms.any():
            return
        fit, features = self.first.fit, self.first.features
        each = (len(fit.parameters) - features.stop) // len(fit.terms.varying)
        change = np.append(np.zeros(features.stop, bool), terms[fit.terms.varying].repeat(each))
        whole = change.copy()
        whole[features] = terms
        for label, columns in {"at any time": whole, "change over time": change}.items():
            statistic, p = self.whole.test(columns)
            test = {"chi_squared": statistic, "p": p, "df": int(columns.sum()), "ph_p": np.nan}
            yield {"term": f"{name}, {label}"} | test

    def _ratios_over_time(self, j: int) -> Iterator[dict[str, Any]]:
        """At about the quartiles of the event times."""
        times, per = self._round_times([0.25, 0.5, 0.75]), self._unit(j)
        for time, value, error, freedom in zip(times, *self._over_time(j, times), strict=True):
            yield {
                "term": self.named.names[j],
                "against": self.named.against[j],
                "at": f"time {time:.12g}",
                "per": per,
                "coefficient": value / per,
                "error": error / per,
                "freedom": freedom if np.isfinite(freedom) else np.nan,
            }

    def _curve_over_time(self, j: int) -> dict[str, Any]:
        named, ends = self.named, self._round_times([0.025, 0.975])
        times = np.linspace(ends[0], ends[-1], _CURVE_POINTS)
        log_ratio, error, freedom = self._over_time(j, times)
        unit = f"vs {named.against[j]}" if named.against[j] else f"per {self._unit(j):,.12g}"
        column = named.train.cohort.design.columns[named.owner[named.parts[j, 0]]]
        return {
            "title": f"{column} over time",
            "label": f"{named.names[j]} {unit}",
            "along": "time",
            "values": times.tolist(),
            "log_ratio": log_ratio.tolist(),
            "margin": (stdtrit(freedom, 0.975) * error).tolist(),
        }

    def _over_time(self, j: int, times: Floats) -> tuple[Floats, Floats, Floats]:
        """The log ratios (T,) of a step in term j, their errors and their degrees of freedom.

        The step is from every number's mean and every reference level. On the hazard scale z is
        the log of the cumulative hazard, so the hazard's ratio also has that of z's slopes.
        """
        named, terms, (matrix, offset) = self.named, self.first.fit.terms, self.named.in_raw_units
        usual = np.where(named.parts[:, 0] < named.numbers, 0, offset)
        one, other = (
            np.tile(x, (len(times), 1)) for x in (usual + self._unit(j) * matrix[j], usual)
        )
        contrasts, parameters = terms(times, one) - terms(times, other), np.mean(self.parameters, 0)
        values = contrasts @ parameters
        if self.first.form.scale == "hazard":
            for sign, x in ((1, one), (-1, other)):
                slopes = terms.slopes(times, x)
                rate = np.where(slopes @ parameters > 0, slopes @ parameters, np.nan)
                values += sign * np.log(rate)
                contrasts += sign * slopes / rate[:, None]
        return values, *self.whole.of(contrasts)[1:]

    def _unit(self, j: int) -> float:
        return float(self.named.units[self.named.parts[j, 0]])

    def _round_times(self, shares: list[float]) -> Floats:
        train = self.named.train
        times = np.quantile(train.time[train.outcomes.cause[0] == self.first.cause + 1], shares)
        return np.unique([float(f"{time:.2g}") for time in times])
