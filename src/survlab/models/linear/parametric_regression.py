"""One cause's parametric fit to training rows, and what is doubtful about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from survlab.arrays import Bools, Floats
from survlab.errors import CannotFitError
from survlab.models.linear.formula import features_of
from survlab.models.linear.gaps import needs_robust_errors
from survlab.models.linear.naming import NamedTerms
from survlab.models.linear.unpenalised import doubts_of
from survlab.regression.distributions import Family, Scale, title_of
from survlab.regression.lifetimes import Lifetimes
from survlab.regression.parametric import ParametricFit, Rows, fit_parametric
from survlab.regression.time_terms import TimeTerms

_STILL_MOVING = 0.02  # what one more step would add to z, across a column's range


@dataclass(frozen=True)
class Form:
    """What a model's settings say of z. An accelerated failure time model has no `scale`."""

    family: Family
    scale: Scale | None = None
    knots: int = 0
    varying: tuple[str, ...] = ()
    varying_knots: int = 0

    @property
    def title(self) -> str:
        return "Royston-Parmar" if self.scale else title_of(self.family)


@dataclass(frozen=True, eq=False)
class ParametricRegression:
    """Masks are (q,), for the terms of `named`."""

    named: NamedTerms
    x: Floats  # (n, q), the design
    cause: int  # from 0
    form: Form
    fit: ParametricFit

    @classmethod
    def of(cls, named: NamedTerms, x: Floats, cause: int, form: Form) -> Self:
        train = named.train
        (event,), (entry,) = train.outcomes.cause == cause + 1, train.outcomes.entry
        if len(np.unique(train.time[event])) < form.knots + 2:
            raise CannotFitError(
                f"it needs events at {form.knots + 2} different times{_of_cause(named, cause)}"
            )
        features = [j for name in form.varying for j in features_of(train, name)]
        varying = np.flatnonzero(np.isin(named.terms.columns, features))
        terms = TimeTerms.of(train.time[event], form.knots, varying, form.varying_knots)
        rows = Rows(terms, x, train.time, event, entry, train.outcomes.weight[0])
        cluster = train.cohort.patient[train.rows] if needs_robust_errors(train.cohort) else None
        return cls(named, x, cause, form, fit_parametric(rows, form.family, cluster))

    @property
    def features(self) -> slice:
        """Where the terms' coefficients are in the fit's parameters."""
        first = self.fit.terms.first_feature
        return slice(first, first + self.x.shape[1])

    @property
    def is_left_out(self) -> Bools:
        return ~self.fit.is_free[self.features]

    @cached_property
    def is_unbounded(self) -> Bools:
        """Where a column separates the events, the gains vanish while the steps do not."""
        steps, varying = np.abs(self.fit.next_step), self.fit.terms.varying
        own = steps[self.features]
        if len(varying):
            own[varying] += steps[self.features.stop :].reshape(len(varying), -1).max(axis=1)
        return (own * np.ptp(self.x, axis=0) > _STILL_MOVING) & self.fit.has_converged

    @property
    def is_sound(self) -> Bools:
        return ~self.is_left_out & ~self.is_unbounded & self.fit.has_converged

    @property
    def has_errors(self) -> bool:
        """The sandwich would give an unbounded coefficient a small error."""
        is_misled = self.is_unbounded.any() and needs_robust_errors(self.named.train.cohort)
        return self.fit.has_converged and not is_misled

    def notes(self) -> list[str]:
        method, fit = f"the {self.form.title} fit", self.fit
        left_out, unbounded = map(np.flatnonzero, (self.is_left_out, self.is_unbounded))
        notes = doubts_of(self.named, method, left_out, unbounded)
        if not fit.has_converged:
            notes.append(
                f"{method} did not converge, so it has no errors or AIC and its curves are not to "
                "be trusted: try fewer terms or another distribution"
            )
        if (inner := fit.terms.first_feature - 2) < self.form.knots:
            notes.append(f"ties leave the spline of time only {inner} inner knots")
        if self.form.scale and (count := Lifetimes.of([fit], self.x).is_levelled.sum()):
            notes.append(
                f"{method}'s hazard would be negative at some time for {count:,} of "
                f"{len(self.x):,} training rows, and counts as zero there: try fewer knots or "
                "varying effects"
            )
        return [note + _of_cause(self.named, self.cause) for note in notes]


def _of_cause(named: NamedTerms, cause: int) -> str:
    names = named.train.cohort.origin.causes
    return f" (cause '{names[cause]}')" if names else ""
