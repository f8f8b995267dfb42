"""A weighted mean of bagged models: `auto`, and `bag=`."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pydantic

from survlab.arrays import Floats
from survlab.curves import Curves, Steps, TabulatedCurves
from survlab.curves.conditional import read_from
from survlab.curves.incidences import Combiner, tabulated
from survlab.curves.interpolators import BUILT_IN
from survlab.curves.outcomes import LEAST_LEFT
from survlab.curves.placement import MOST_QUANTILE_ANCHORS, event_time_anchors
from survlab.curves.traits import TRAITS, Trait
from survlab.data.cohort import Cohort
from survlab.data.screening import Screen
from survlab.data.splits import DrawSplits, Split
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.errors import CannotFitError, SurvlabError, unknown_name
from survlab.metrics.brier import weighted_errors
from survlab.models.base import Fitted, SurvivalModel, Training
from survlab.models.meta.composite import (
    GRID_TIMES,
    CompositeModel,
    InnerFit,
    held_out_observed,
    inner_splits,
    inner_stacks,
    thinned,
)
from survlab.models.ranges import Count, Finite

if TYPE_CHECKING:
    from survlab.models.neural import NeuralModel

Folds = Annotated[Count, pydantic.Field(ge=2, le=100)]


class Rule(pydantic.BaseModel, extra="forbid"):
    """How a member adapts to the table."""

    most_rows: Count | None = None  # each of its folds is fitted to a sample of so many
    most_columns: Count | None = None  # with more, it sits out
    fewest_columns: Count | None = None  # and with fewer
    fewest_causes: Count = 1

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

    With competing risks the Brier scores of the causes are summed, and incidences are averaged.
    """

    honours = ("causes",)

    @pydantic.validate_call(config=pydantic.ConfigDict(arbitrary_types_allowed=True))
    def __init__(
        self,
        members: dict[str, SurvivalModel | None],
        folds: Folds = 5,
        shrinkage: Annotated[Finite, pydantic.Field(ge=0)] = 300,
        rules: dict[str, Rule] | None = None,
    ) -> None:
        self._members = {name: model for name, model in members.items() if model is not None}
        self._rules, self.folds, self.shrinkage = rules or {}, folds, shrinkage
        self.revision = sum(model.revision or 0 for model in self._members.values()) or None
        if unknown := self._rules.keys() - members.keys():
            raise unknown_name("member", min(unknown), members)
        if not self._members:
            raise SurvlabError("An ensemble needs a member.")

    @property
    def networks(self) -> list[NeuralModel]:
        return [network for model in self._members.values() for network in model.networks]

    def with_network_settings(self, **settings: Any) -> Self:
        changed = copy(self)
        changed._members = {
            name: model.with_network_settings(**settings) for name, model in self._members.items()
        }
        return changed

    def unhonoured(self, traits: Collection[Trait]) -> list[Trait]:
        """One member that honours them all is enough. The others sit out."""
        return min((model.unhonoured(traits) for model in self._members.values()), key=len)

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        for model in self._members.values():
            model.check(cohort, draw, screen)

    def check_savable(self) -> None:
        for model in self._members.values():
            model.check_savable()

    def learn(self, stack: Stack, training: Training) -> Fitted:
        splits: dict[int, list[Split]] = {}
        notes, chosen = {}, {}
        for r, replica in enumerate(stack.replicas):
            try:
                splits[r] = inner_splits(stack, r, self.folds)
            except CannotFitError as error:
                notes[replica] = f"cannot run: {error}"

        outcomes, traits = stack.train.outcomes, stack.cohort.traits
        ignored = {
            name: model.unhonoured(traits)
            for name, model in self._members.items()
            if self._rules.get(name, Rule()).fewest_causes <= outcomes.causes
        }
        able = [name for name in ignored if not ignored[name]]
        fits = [fit for name in able for fit in self._fit_member(name, stack, splits, training)]
        unable = [
            f"{name} sits out, as it cannot honour {TRAITS[of[0]]}"
            for name, of in ignored.items()
            if of
        ]
        for r, replica in enumerate(stack.replicas):
            shares, failed = self._weigh(fits, r, int(outcomes.event[r].sum()), outcomes.causes)
            of_failed = [f"left out, as a fit failed: {', '.join(failed)}"] if failed else []
            if unable or failed:
                notes.setdefault(replica, "; ".join([*unable, *of_failed]))
            if shares and len(self._members) > 1:
                chosen[replica] = {name: round(share, 4) for name, share in shares.items()}
        return Mixture(
            [fit.part for fit in fits],
            [fit.weights for fit in fits],
            event_time_anchors(outcomes, MOST_QUANTILE_ANCHORS),
            outcomes.kaplan_meier,
            outcomes.aalen_johansen if outcomes.causes > 1 else (),
            "entry" in traits,
            interp=self.interp,
            notes=notes,
            chosen=chosen,
        )

    def _fit_member(
        self, name: str, stack: Stack, splits: dict[int, list[Split]], training: Training
    ) -> Iterator[_MemberFit]:
        """One for each stack that the member's folds need."""
        training.show(name)
        model, rule = self._members[name], self._rules.get(name, Rule())
        owners, folds = [], []
        for r in (r for r in splits if rule.admits(stack.widths[r])):
            for split in splits[r]:
                rows = thinned(split.train, rule.most_rows, stack.cohort.cause, split.replica)
                owners.append(r)
                folds.append(replace(split, train=rows))
        preprocessors = [stack.preprocessors[r] for r in owners]  # so all read the same features
        for group, inner in inner_stacks(model, stack, folds, preprocessors, training):
            fitted = model.learn_causes(inner, training.for_members())
            owner = np.take(owners, group)
            observed = held_out_observed(stack, inner, owner)
            by_cause = _read(fitted, fitted.predict(inner.val), observed.grid, observed.entry)
            padded = np.hstack([*map(weighted_errors, by_cause, observed.by_cause, strict=True)])
            errors = [
                each[:, :size].ravel() for each, size in zip(padded, observed.sizes, strict=True)
            ]
            part = InnerFit(fitted, owner, inner.train.width)
            yield _MemberFit(name, part, inner.replicas, errors, np.zeros(len(owner)))

    def _weigh(
        self, fits: list[_MemberFit], owner: int, events: int, causes: int
    ) -> tuple[dict[str, float], list[str]]:
        """Set the weights of one replica's fits. Give the members' shares, and who failed."""
        by_fold: dict[str, dict[int, Floats]] = defaultdict(dict)
        for fit in fits:
            for k in np.flatnonzero(fit.part.owner == owner):
                by_fold[fit.name][fit.folds[k]] = fit.errors[k]
        errors = {
            name: np.concatenate([folds[k] for k in sorted(folds)])
            for name, folds in by_fold.items()
        }
        sound = {name: values for name, values in errors.items() if np.isfinite(values).all()}
        failed = sorted(errors.keys() - sound.keys())
        if not sound:
            return {}, failed

        stacked = np.array(list(sound.values()))
        # In units of one row's squared error, each choice made on these rows flatters by 2.
        per_row = np.square(stacked).sum(axis=1).min() / (stacked.shape[1] / GRID_TIMES / causes)
        choices = [len(by_fold[name]) if self._members[name].stops_early else 0 for name in sound]
        best = least_squares_weights(stacked / np.sqrt(per_row + 1e-12), 2.0 * np.array(choices))
        shrunk = (events * best + self.shrinkage / len(sound)) / (events + self.shrinkage)
        shares = dict(zip(sound, shrunk.tolist(), strict=True))
        for fit in (fit for fit in fits if fit.name in shares):
            fit.weights[fit.part.owner == owner] = shares[fit.name] / len(by_fold[fit.name])
        return shares, failed


@dataclass(frozen=True, eq=False)
class Mixture(Fitted):
    """The weighted mean of some fits' curves.

    Under delayed entry it is the mean of their hazards. Otherwise what each fit makes of the
    earliest times, when few were at risk, would set its weight for all who enter later.
    """

    parts: list[InnerFit]
    weights: list[Floats]  # for each part, one for each of its replicas
    anchor_times: Floats
    population: Steps
    populations: tuple[Steps, ...] = ()  # of each cause, if several compete
    averages_hazards: bool = False

    def predict(self, subjects: Subjects) -> Curves:
        anchors, populations = self.anchor_times, self.populations or (self.population,)
        tables = np.zeros((len(populations), *anchors.shape, subjects.x.shape[1]))
        for part, weights in zip(self.parts, self.weights, strict=True):
            curves = part.predict(subjects)
            for k in np.flatnonzero(weights):
                r = part.owner[k]
                read = _shares_left if self.averages_hazards else _read
                values = read(part.model, curves[k : k + 1], anchors[r : r + 1])
                tables[:, r] += np.multiply(values, weights[k], out=values)[:, 0]
        total = tables[:, :, :1].copy()  # of the weights: 1 but for rounding, or 0 with no member
        with np.errstate(invalid="ignore"):
            tables /= total
        if not self.averages_hazards:
            return tabulated(anchors, self.population, populations, tables)
        first, *others = (TabulatedCurves(anchors, self.population, t) for t in tables.cumprod(2))
        combine = Combiner(anchors, self.population, populations)
        return combine([first, *others], "step") if others else first


def least_squares_weights(errors: Floats, cost: Floats) -> Floats:
    """The w (M,), at least zero and with sum 1, that minimise |w·errors|² + w·cost."""
    from scipy.optimize import LinearConstraint, minimize  # here, as predicting does without it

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


def _shares_left(model: Fitted, curves: Curves, times: Floats) -> Floats:
    """One at the first of `times`, and then one minus each interval's risk, (K, R, T, n)."""
    within = np.minimum(times, curves.anchors[:, -1:])
    risks = curves.interval_risks(within, BUILT_IN[model.interp])
    return np.insert(np.maximum(1 - risks, LEAST_LEFT), 0, 1, axis=2)


def _read(model: Fitted, curves: Curves, times: Floats, start: Floats | None = None) -> Floats:
    """`read_from` by the model's own interpolator, and flat past its last anchor, (K, R, T, n)."""
    return read_from(
        curves, start, np.minimum(times, curves.anchors[:, -1:]), BUILT_IN[model.interp]
    )
