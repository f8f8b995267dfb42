"""A weighted mean of bagged models: `auto`, and `bag=`."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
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
from survlab.models.composite import (
    GRID_TIMES,
    CompositeModel,
    Part,
    Train,
    held_out_truth,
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

        fitted = [
            fit for name in self._members for fit in self._fit_member(name, stack, splits, train)
        ]
        self.parts = [part for _, part, _ in fitted]
        self.weights = [np.zeros(len(part.owner)) for part in self.parts]
        for r, replica in enumerate(stack.replicas):
            errors: dict[str, dict[int, Floats]] = defaultdict(dict)
            for name, _, by_fold in fitted:
                errors[name] |= {fold: own for (owner, fold), own in by_fold.items() if owner == r}
            shares = self._shares(errors, int(stack.train.outcomes.event[r].sum()))
            for (name, part, _), weights in zip(fitted, self.weights, strict=True):
                weights[part.owner == r] = shares.get(name, 0) / max(1, len(errors[name]))
            if len(self._members) > 1:
                self.chosen[replica] = {name: round(share, 4) for name, share in shares.items()}
            if failed := [name for name, own in errors.items() if own and name not in shares]:
                self.notes[replica] = f"left out, as a fit failed: {', '.join(failed)}"

    def _fit_member(
        self, name: str, stack: Stack, splits: dict[int, list[Split]], train: Train
    ) -> Iterator[tuple[str, Part, dict[tuple[int, int], Floats]]]:
        """Each of its stacks, with the left-out rows' errors by owner and fold."""
        self.status, rule = name, self._rules.get(name, Rule())
        slots = [
            (r, k) for r in splits if rule.admits(stack.widths[r]) for k in range(len(splits[r]))
        ]
        own = [
            replace(
                split, train=thinned(split.train, rule.most_rows, stack.cohort.event, split.replica)
            )
            for split in (splits[r][k] for r, k in slots)
        ]
        for group in in_stacks(self._members[name], own, max(stack.widths)):
            model, owner = deepcopy(self._members[name]), np.array([slots[i][0] for i in group])
            encoders = [stack.encoders[r] for r in owner]  # so that all read the same features
            inner = Stack(stack.cohort, [own[i] for i in group], stack.screen, encoders)
            train(model, inner)
            truth, curves = held_out_truth(stack, inner, owner), model.predict(inner.val.features)
            errors = weighted_errors(_survival(model, curves, truth.grid), truth)
            by_fold = {
                slots[i]: errors[k, :, : truth.sizes[k]].ravel() for k, i in enumerate(group)
            }
            yield name, Part(model, owner, inner.train.features.shape[2]), by_fold

    def _shares(self, errors: dict[str, dict[int, Floats]], events: int) -> dict[str, float]:
        """The weight of each member that has sound errors on all folds."""
        joined = {
            name: np.concatenate([own[k] for k in sorted(own)])
            for name, own in errors.items()
            if own
        }
        sound = {name: own for name, own in joined.items() if np.isfinite(own).all()}
        if not sound:
            return {}
        stacked = np.array(list(sound.values()))
        # In units of one row's squared error, a choice made on these same rows flatters by 2.
        stacked *= np.sqrt(
            stacked.shape[1] / GRID_TIMES / max(np.square(stacked).sum(axis=1).min(), 1e-9)
        )
        choices = [len(errors[name]) * self._members[name].stops_early for name in sound]
        best = least_squares_weights(stacked, 2.0 * np.array(choices))
        weights = (events * best + self.shrinkage / len(sound)) / (events + self.shrinkage)
        return dict(zip(sound, weights.tolist(), strict=True))

    def predict(self, features: torch.Tensor) -> Curves:
        table = np.zeros((*self.anchor_times.shape, features.shape[1]))
        for part, weights in zip(self.parts, self.weights, strict=True):
            curves = part.predict(features)
            for k in np.flatnonzero(weights):
                r = part.owner[k]
                survival = _survival(part.model, curves[k : k + 1], self.anchor_times[r : r + 1])[0]
                table[r] += np.multiply(survival, weights[k], out=survival)
        with np.errstate(invalid="ignore"):
            table /= table[
                :, :1
            ].copy()  # the weights' sum: 1 but for rounding, or 0 with no member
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
