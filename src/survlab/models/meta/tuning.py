"""Tuning any model inside each replica's training rows, with a study of its own for each."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pydantic

from survlab.arrays import Bools, Floats, Ints, pad
from survlab.curves import Curves, Steps
from survlab.curves.incidences import Incidences
from survlab.curves.interpolators import BUILT_IN
from survlab.curves.traits import Trait
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.screening import Screen, fit_preprocessor
from survlab.data.splits import DrawSplits, Split
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.errors import CannotFitError, SurvlabError, TooFewEventsError
from survlab.metrics import METRICS, score
from survlab.models.base import Fitted, SurvivalModel, Training
from survlab.models.meta.composite import (
    CompositeModel,
    InnerFit,
    held_out_observed,
    inner_splits,
    inner_stacks,
)

if TYPE_CHECKING:
    from survlab.models.neural import NeuralModel

Values = dict[str, Any]
_TRIALS_PER_ROUND = 8


class Span(pydantic.BaseModel, extra="forbid"):
    """One of `choices`; or else from `low` to `high`, a whole number if both are written so."""

    low: int | float = 0
    high: int | float = 0
    log: bool = False
    choices: list[Any] = []

    @property
    def is_valid(self) -> bool:
        return bool(self.choices) or (self.low < self.high and (self.low > 0 or not self.log))

    def draw(self, trial: Any, name: str) -> Any:
        if self.choices:
            return self.choices[trial.suggest_categorical(name, range(len(self.choices)))]
        is_whole = isinstance(self.low, int) and isinstance(self.high, int)
        suggest = trial.suggest_int if is_whole else trial.suggest_float
        return suggest(name, self.low, self.high, log=self.log)


SearchSpace = dict[str, Span]


@dataclass(frozen=True, eq=False)
class _Fit:
    """One replica of an inner stack."""

    owner: int
    values: Values
    split: Split
    preprocessor: Preprocessor
    trial: int = 0


class Tuned(CompositeModel):
    """The model at the best of `trials` settings, by `metric` over inner `folds`.

    The first trial is the model as configured; Optuna's TPE draws the rest in rounds. A round's
    candidates that differ only in what a network's replicas can differ in train as one stack.
    With competing risks, the metric is its mean over the causes. It is cut at any horizon.
    """

    honours = ("causes",)

    def __init__(
        self,
        make: Callable[..., SurvivalModel],
        space: SearchSpace,
        trials: int,
        folds: int,
        metric: str,
    ) -> None:
        self._make, self._space, self._usual = make, space, make()
        self.trials, self.folds, self.metric = trials, folds, metric
        self.stops_early, self.interp = self._usual.stops_early, self._usual.interp
        self.revision = self._usual.revision
        for name, span in space.items():  # so that a bad space is refused before any training
            if not span.is_valid:
                raise SurvlabError(f"model.search_space.{name} needs choices, or low below high.")
            for value in span.choices or [span.low, span.high]:
                make(**{name: value})

    @property
    def networks(self) -> list[NeuralModel]:
        return self._usual.networks

    def needs_validation(self, is_monitored: bool) -> bool:
        return self._usual.needs_validation(is_monitored)

    def unhonoured(self, traits: Collection[Trait]) -> list[Trait]:
        return self._usual.unhonoured(traits)

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        self._usual.check(cohort, draw, screen)

    def check_savable(self) -> None:
        self._usual.check_savable()

    def learn(self, stack: Stack, training: Training) -> Fitted:
        with _quiet_optuna():
            best = self._search(stack, training)
        training.show("the chosen settings")
        splits = [replace(split, test=split.test[:0], val_is_inner=True) for split in stack.splits]
        fits = [_Fit(r, best[r], split, stack.preprocessors[r]) for r, split in enumerate(splits)]
        parts, notes, chosen = [], {}, {}
        for group, model, inner in self._stacks(stack, fits, training):
            fitted = model.learn_causes(inner, training.for_members())
            parts.append(InnerFit(fitted, _owners(group), inner.train.width))
            notes.update(fitted.notes)
            for fit in group:
                chosen[fit.split.replica] = fit.values | fitted.chosen.get(fit.split.replica, {})
        train = stack.train.outcomes
        populations = train.kaplan_meier, train.aalen_johansen if train.causes > 1 else ()
        return TunedFits(parts, *populations, interp=self.interp, notes=notes, chosen=chosen)

    def _search(self, stack: Stack, training: Training) -> list[Values]:
        import optuna

        folds: dict[int, list[tuple[Split, Preprocessor]]] = {}
        for r in range(len(stack.splits)):
            with suppress(CannotFitError):  # with nothing to choose by, the settings stay
                splits = inner_splits(stack, r, self.folds)
                folds[r] = [
                    (s, fit_preprocessor(stack.cohort, s.train, stack.screen)) for s in splits
                ]
        studies = {
            r: optuna.create_study(
                sampler=optuna.samplers.TPESampler(
                    seed=stack.replicas[r], n_startup_trials=_TRIALS_PER_ROUND - 1
                )
            )
            for r in folds
        }
        best: list[tuple[float, Values]] = [(np.inf, {})] * len(stack.splits)
        for first in range(0, self.trials, _TRIALS_PER_ROUND):
            training.show(f"trial {first + 1} of {self.trials}")
            numbers = range(first, min(first + _TRIALS_PER_ROUND, self.trials))
            asked = {(r, k): studies[r].ask() if k else None for r in folds for k in numbers}
            drawn = {key: self._draw(trial) if trial else {} for key, trial in asked.items()}
            fits = [
                _Fit(r, values, replace(split), preprocessor, k)
                for (r, k), values in drawn.items()
                for split, preprocessor in folds[r]
            ]
            losses = self._losses(stack, fits, training)
            for (r, k), trial in asked.items():
                loss = float(np.mean(losses[r, k]))
                if trial and np.isfinite(loss):
                    studies[r].tell(trial, loss)
                elif trial:
                    studies[r].tell(trial, state=optuna.trial.TrialState.FAIL)
                if loss < best[r][0]:
                    best[r] = loss, drawn[r, k]
        return [values for _, values in best]

    def _draw(self, trial: Any) -> Values:
        return {name: span.draw(trial, name) for name, span in self._space.items()}

    def _losses(
        self, stack: Stack, fits: Sequence[_Fit], training: Training
    ) -> dict[tuple[int, int], list[float]]:
        """By owner and trial, each fold's loss: NaN where the candidate could not be fitted."""
        losses, sign = defaultdict(list), 1 if METRICS[self.metric].lower_is_better else -1
        for group, model, inner in self._stacks(stack, fits, training):
            values = np.full(len(group), np.nan)
            with suppress(TooFewEventsError):
                curves = model.learn_causes(inner, training.for_members()).predict(inner.val)
                observed = held_out_observed(stack, inner, _owners(group), stack.horizon)
                scores = score(curves, observed, {"": BUILT_IN[model.interp]}, [self.metric])
                values = scores.values[:, :, 0, 0].mean(axis=1)
            for fit, value in zip(group, values, strict=True):
                losses[fit.owner, fit.trial].append(sign * value)
        return losses

    def _stacks(
        self, outer: Stack, fits: Sequence[_Fit], training: Training
    ) -> Iterator[tuple[list[_Fit], SurvivalModel, Stack]]:
        """The fits in groups that train together, each with its model and its stack."""
        can_vary = self._usual.is_network and not training.needs_stacks_of_one
        stackable = self._usual.networks[0].stackable if can_vary else ()
        by_shape = defaultdict(list)
        for fit in fits:
            shape = {name: value for name, value in fit.values.items() if name not in stackable}
            by_shape[json.dumps(shape)].append(fit)
        for settings, alike in by_shape.items():
            model = self._make(**json.loads(settings))
            splits, preprocessors = [f.split for f in alike], [f.preprocessor for f in alike]
            for positions, inner in inner_stacks(model, outer, splits, preprocessors, training):
                group = [alike[k] for k in positions]
                varied = {
                    name: np.array([fit.values.get(name, getattr(model, name)) for fit in group])
                    for name in stackable
                }
                yield group, model.with_network_settings(varied=varied), inner


@dataclass(frozen=True, eq=False)
class TunedFits(Fitted):
    """Each replica's fit at the settings that were chosen for it."""

    parts: list[InnerFit]
    population: Steps
    populations: tuple[Steps, ...] = ()  # of each cause, if several compete

    def predict(self, subjects: Subjects) -> Curves:
        each = np.empty(len(subjects.x), object)
        for part in self.parts:
            curves = part.predict(subjects)
            for k, r in enumerate(part.owner):
                each[r] = curves[k : k + 1]
        anchors = pad([curves.anchors[0] for curves in each], repeat_last=True)
        if self.populations:
            return _JoinedIncidences(anchors, self.population, self.populations, each)
        return _Joined(anchors, self.population, each)


def import_optuna() -> Any:
    try:
        import optuna
    except ImportError as error:
        raise SurvlabError(
            "Tuning needs Optuna: pip install '.[tune]' in survlab's folder."
        ) from error
    return optuna


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    logging = import_optuna().logging
    level = logging.get_verbosity()
    logging.set_verbosity(logging.WARNING)
    try:
        yield
    finally:
        logging.set_verbosity(level)


def _owners(group: Sequence[_Fit]) -> Ints:
    return np.array([fit.owner for fit in group])


@dataclass(frozen=True, eq=False)
class _Joined(Curves):
    """Replicas whose curves come from different models."""

    each: np.ndarray  # (R,), of curves of one replica

    def at_anchors(self, index: Ints) -> Floats:
        return np.concatenate([curves.at_anchors(part) for curves, part in self._with(index)])

    def at_own_anchors(self, index: Ints) -> Floats:
        return np.concatenate([curves.at_own_anchors(part) for curves, part in self._with(index)])

    def _with(self, index: Ints) -> Iterator[tuple[Curves, Ints]]:
        for curves, part in zip(self.each, index, strict=True):
            yield curves, np.minimum(part, curves.anchors.shape[1] - 1)[None]


@dataclass(frozen=True, eq=False)
class _JoinedIncidences(Incidences):
    each: np.ndarray  # (R,), of incidences of one replica

    @cached_property
    def tables(self) -> Sequence[Floats]:
        anchors = np.arange(self.anchors.shape[1])
        by_replica = [np.take(curves.tables, anchors, axis=2, mode="clip") for curves in self.each]
        return [*np.concatenate(by_replica, axis=1)]

    def restarted(self, start: Floats) -> Curves:
        each = (curves.restarted(own[None]) for curves, own in zip(self.each, start, strict=True))
        return replace(self, each=np.fromiter(each, object))

    def has_diverged(self) -> Bools:
        return np.concatenate([curves.has_diverged() for curves in self.each])
