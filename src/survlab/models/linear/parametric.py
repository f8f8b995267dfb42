"""Accelerated failure time models, and Royston and Parmar's splines."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import Field, validate_call

from survlab.advice import parse_list
from survlab.data.cohort import Cohort
from survlab.data.screening import Screen
from survlab.data.splits import DrawSplits
from survlab.data.stack import Stack
from survlab.data.training_rows import TrainingRows
from survlab.errors import SurvlabError
from survlab.models.base import Fitted, Training
from survlab.models.linear.formula import features_of
from survlab.models.linear.gaps import Gaps, TakesGaps
from survlab.models.linear.naming import NamedTerms
from survlab.models.linear.parametric_curves import CauseFits, ParametricFits
from survlab.models.linear.parametric_effects import parametric_effects
from survlab.models.linear.parametric_regression import Form, ParametricRegression
from survlab.models.linear.unpenalised import checked_terms
from survlab.models.per_replica import PerReplicaModel
from survlab.regression.distributions import SCALES, Family, Scale
from survlab.regression.time_terms import EVENTS_AT_ZERO

Knots = Annotated[int, Field(ge=0, le=10, strict=True)]


class ParametricModel(PerReplicaModel[CauseFits], TakesGaps):
    """Maximum likelihood for each cause's hazard, with the other causes as censorings."""

    interp = "spline"

    @property
    @abstractmethod
    def form(self) -> Form: ...

    def learn(self, stack: Stack, training: Training) -> Fitted:
        fits, notes = self.fit_each(stack, training)
        train = stack.train.outcomes
        return ParametricFits(
            fits,
            stack.widths,
            train.time.max(axis=1),
            train.kaplan_meier,
            train.aalen_johansen if train.causes > 1 else (),
            interp=self.interp,
            notes=notes,
        )

    def fit_replica(self, train: TrainingRows) -> CauseFits:
        named = NamedTerms(train, checked_terms(train, self.formula))
        x, causes = named.terms(train.x), range(train.cohort.causes)
        regressions = [ParametricRegression.of(named, x, k, self.form) for k in causes]
        train.notes.extend(note for regression in regressions for note in regression.notes())
        if train.cohort.has_events_at_zero:
            train.notes.append(EVENTS_AT_ZERO)
        has_errors = not train.screen and all(each.has_errors for each in regressions)
        return CauseFits(named.terms, [each.fit for each in regressions], has_errors)

    def effects(self, train: TrainingRows, fitted: Fitted | None = None) -> dict[str, Any] | None:
        known = fitted.replicas[0] if isinstance(fitted, ParametricFits) else None
        return parametric_effects(train, self, self.form, known.fits if known else [])


class AcceleratedFailure(ParametricModel):
    """log T = μ + x·β + σ·W, as R's `survreg`; or with the generalised gamma, as `flexsurv`."""

    honours = ("causes", "entry", "weights")

    @validate_call
    def __init__(
        self,
        distribution: Family = "weibull",
        interactions: Any = None,
        splines: Any = None,
        gaps: Gaps | None = None,
    ) -> None:
        self.distribution = distribution
        self.set_formula(interactions, splines)
        self.set_gaps(gaps)

    @property
    def form(self) -> Form:
        return Form(self.distribution)


class RoystonParmar(ParametricModel):
    """g(S(t|x)) = s(log t) + x·b, with a natural spline s, as R's `flexsurvspline`.

    g is the log cumulative hazard, the log odds of an event or its probit. The coefficient of a
    `varying` column is itself a spline of log time.
    """

    honours = ("causes", "entry", "weights")

    @validate_call
    def __init__(
        self,
        knots: Knots = 2,
        scale: Scale = "hazard",
        varying: Any = None,
        varying_knots: Knots = 0,
        interactions: Any = None,
        splines: Any = None,
        gaps: Gaps | None = None,
    ) -> None:
        names = parse_list(varying) if isinstance(varying, str) else varying or []
        if not isinstance(names, list | tuple):
            raise SurvlabError(f"model.varying={varying} is not valid: list columns, as in [arm].")
        if varying_knots and not names:
            raise SurvlabError("model.varying_knots would have no effect without model.varying.")
        if varying_knots > knots:
            raise SurvlabError(f"model.varying_knots can be at most model.knots, which is {knots}.")
        self.knots, self.scale = knots, scale
        self.varying, self.varying_knots = [*map(str, names)], varying_knots
        self.set_formula(interactions, splines)
        self.set_gaps(gaps)

    @property
    def form(self) -> Form:
        varying = tuple(self.varying)
        return Form(SCALES[self.scale], self.scale, self.knots, varying, self.varying_knots)

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        super().check(cohort, draw, screen)
        if not self.varying:
            return
        if screen:
            raise SurvlabError("model.varying cannot go with screen, which may drop its columns.")
        train = TrainingRows.of_all(cohort)
        named = NamedTerms(train, self.formula.terms(train, train.contrasts))
        for name in self.varying:
            if not len(features := features_of(train, name, "model.varying takes")):
                raise SurvlabError(f"Column '{name}' has one value, so it can be in no term.")
            if not named.is_plain[np.isin(named.parts[:, 0], features)].all():
                raise SurvlabError(
                    f"model.varying: '{name}' is in a spline or an interaction, and cannot also "
                    "vary in time."
                )
