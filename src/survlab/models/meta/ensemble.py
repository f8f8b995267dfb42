"""A weighted mean of bagged models: `auto`, and `bag=`."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pydantic
import torch
from scipy.optimize import LinearConstraint, minimize

from survlab.arrays import Floats
from survlab.curves import Curves, TabulatedCurves
from survlab.curves.interpolators import BUILT_IN
from survlab.curves.placement import MOST_QUANTILE_ANCHORS, event_time_anchors
from survlab.data.splits import Split
from survlab.data.stack import Stack
from survlab.errors import CannotFitError, SurvlabError, unknown_name
from survlab.metrics.brier import weighted_errors
from survlab.models.base import SurvivalModel
from survlab.models.meta.composite import (
    GRID_TIMES,
    CompositeModel,
    InnerFit,
    Train,
    held_out_observed,
    in_stacks,
    inner_splits,
    thinned,
)
from survlab.models.ranges import Count, Finite

Folds = Annotated[Count, pydantic.Field(ge=2, le=100)]


class Rule(pydantic.BaseModel, extra="forbid"):
    """How a member adapts to the table."""

    most_rows: Count | None = None  # each of its folds is fitted to a sample of so many
    most_columns: Count | None = None  # with more, it sits out
    fewest_columns: Count | None = None  # and with fewer

    def admits(self, columns: int) -> bool:
        return (self.fewest_columns or 0) <= columns <= (self.most_columns or columns)


@dataclass(frozen=True, eq=False)
class _MemberFit:
    """One stack of a member's fits. The last three have an entry for each of its replicas."""

    name: str
    part: InnerFit
    folds: list[int]
    errors: list[Floats]  # on the fold's own rows
    weights: Floats


class Ensemble(CompositeModel):
    """Each member is fitted once per inner fold, to the other folds, and those fits are averaged.

    A network stops on the fold that it leaves out, so every training row trains some of its fits.
    The members' weights minimise the Brier score of the left-out rows, with Mallows' charge of one
    parameter per fold for a member that stopped on them. They are then moved toward equal by the
    share shrinkage / (shrinkage + events). A member that fails on a fold sits out.
    """

    @pydantic.validate_call(config=pydantic.ConfigDict(arbitrary_types_allowed=True))
    def __init__(
        self,
        members: dict[str, SurvivalModel | None],
        folds: Folds = 5,
        shrinkage: Annotated[Finite, pydantic.Field(ge=0)] = 300,
        rules: dict[str, Rule] | None = None,
    ) -> None:
        super().__init__()
        self._members = {name: model for name, model in members.items() if model is not None}
        self._rules, self.folds, self.shrinkage = rules or {}, folds, shrinkage
        self.revision = sum(model.revision or 0 for model in self._members.values()) or None
        for name in self._rules.keys() - members.keys():
            raise unknown_name("member", name, members)
        if not self._members:
            raise SurvlabError("An ensemble needs a member.")

    def check_savable(self) -> None:
        for model in vars(self).get("_members", {}).values():
            model.check_savable()

    def fit(self, stack: Stack, train: Train) -> None:
        self.population = stack.train.outcomes.kaplan_meier
        self.anchor_times = event_time_anchors(stack.train.outcomes, MOST_QUANTILE_ANCHORS)
        splits: dict[int, list[Split]] = {}
        for r, replica in enumerate(stack.replicas):
            try:
                splits[r] = inner_splits(stack, r, self.folds)
            except CannotFitError as error:
                self.notes[replica] = f"cannot run: {error}"

        fits = [
            fit for name in self._members for fit in self._fit_member(name, stack, splits, train)
        ]
        for r, replica in enumerate(stack.replicas):
            self._weigh(fits, r, replica, int(stack.train.outcomes.event[r].sum()))
        self.parts, self.weights = [fit.part for fit in fits], [fit.weights for fit in fits]

    def _fit_member(
        self, name: str, stack: Stack, splits: dict[int, list[Split]], train: Train
    ) -> Iterator[_MemberFit]:
        """One for each stack that the member's folds need."""
        self.status, rule = name, self._rules.get(name, Rule())
        owners, own = [], []
        for r in (r for r in splits if rule.admits(stack.widths[r])):
            for split in splits[r]:
                rows = thinned(split.train, rule.most_rows, stack.cohort.event, split.replica)
                owners.append(r)
                own.append(replace(split, train=rows))
        for group in in_stacks(self._members[name], own, max(stack.widths)):
            model, owner = deepcopy(self._members[name]), np.take(owners, group)
            preprocessors = [
                stack.preprocessors[r] for r in owner
            ]  # so that all read the same features
            inner = Stack(stack.cohort, [own[k] for k in group], stack.screen, preprocessors)
            train(model, inner)
            observed, curves = (
                held_out_observed(stack, inner, owner),
                model.predict(inner.val.features),
            )
            padded = weighted_errors(_survival(model, curves, observed.grid), observed)
            errors = [
                each[:, :size].ravel() for each, size in zip(padded, observed.sizes, strict=True)
            ]
            part = InnerFit(model, owner, inner.train.features.shape[2])
            yield _MemberFit(name, part, inner.replicas, errors, np.zeros(len(owner)))

    def _weigh(self, fits: list[_MemberFit], owner: int, replica: int, events: int) -> None:
        """Set the weights of one replica's fits."""
        by_fold: dict[str, dict[int, Floats]] = defaultdict(dict)
        for fit in fits:
            for k in np.flatnonzero(fit.part.owner == owner):
                by_fold[fit.name][fit.folds[k]] = fit.errors[k]
        errors = {
            name: np.concatenate([own[k] for k in sorted(own)]) for name, own in by_fold.items()
        }
        sound = {name: own for name, own in errors.items() if np.isfinite(own).all()}
        if failed := errors.keys() - sound.keys():
            self.notes[replica] = f"left out, as a fit failed: {', '.join(sorted(failed))}"
        if not sound:
            return

        stacked = np.array(list(sound.values()))
        # In units of one row's squared error, each choice made on these rows flatters by 2.
        per_row = np.square(stacked).sum(axis=1).min() / (stacked.shape[1] / GRID_TIMES)
        choices = [len(by_fold[name]) * self._members[name].stops_early for name in sound]
        best = least_squares_weights(stacked / np.sqrt(per_row + 1e-12), 2.0 * np.array(choices))
        shrunk = (events * best + self.shrinkage / len(sound)) / (events + self.shrinkage)
        shares = dict(zip(sound, shrunk.tolist(), strict=True))
        for fit in (fit for fit in fits if fit.name in shares):
            fit.weights[fit.part.owner == owner] = shares[fit.name] / len(by_fold[fit.name])
        if len(self._members) > 1:
            self.chosen[replica] = {name: round(share, 4) for name, share in shares.items()}

    def predict(self, features: torch.Tensor) -> Curves:
        table = np.zeros((*self.anchor_times.shape, features.shape[1]))
        for part, weights in zip(self.parts, self.weights, strict=True):
            curves = part.predict(features)
            for k in np.flatnonzero(weights):
                r = part.owner[k]
                survival = _survival(part.model, curves[k : k + 1], self.anchor_times[r : r + 1])[0]
                table[r] += np.multiply(survival, weights[k], out=survival)
        total = table[:, :1].copy()  # of the weights: 1 but for rounding, or 0 with no member
        with np.errstate(invalid="ignore"):
            table /= total
        return TabulatedCurves(self.anchor_times, self.population, table)


def least_squares_weights(errors: Floats, cost: Floats) -> Floats:
    """The w (M,), at least zero and with sum 1, that minimise |w·errors|² + w·cost."""
    products, equal = errors @ errors.T, np.full(len(cost), 1 / len(cost))
    return minimize(
        lambda w: (w @ products @ w + w @ cost, 2 * products @ w + cost),
        equal,
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(cost),
        constraints=LinearConstraint(np.ones(len(cost)), 1, 1),
        tol=1e-10,
    ).x.clip(0)


def _survival(model: SurvivalModel, curves: Curves, times: Floats) -> Floats:
    """By the model's own interpolator, and flat past its last anchor, (R, T, n)."""
    return curves.at(np.minimum(times, curves.anchors[:, -1:]), BUILT_IN[model.interp])
