"""Tuning any model inside each replica's training rows, with a study of its own for each."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pydantic
import torch

from survlab.arrays import Floats, Ints, pad
from survlab.curves import Curves
from survlab.curves.interpolators import BUILT_IN
from survlab.data.encoding import Preprocessor
from survlab.data.screening import fit_preprocessor
from survlab.data.splits import Split
from survlab.data.stack import Stack
from survlab.errors import CannotFitError, SurvlabError, TooFewEventsError
from survlab.metrics import METRICS, score
from survlab.models.base import SurvivalModel
from survlab.models.meta.composite import (
    CompositeModel,
    InnerFit,
    Train,
    held_out_observed,
    in_stacks,
    inner_splits,
)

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
    """

    def __init__(
        self,
        make: Callable[..., SurvivalModel],
        space: SearchSpace,
        trials: int,
        folds: int,
        metric: str,
    ) -> None:
        super().__init__()
        self._make, self._space, self._usual = make, space, make()
        self.trials, self.folds, self.metric = trials, folds, metric
        self.stops_early, self.interp = self._usual.stops_early, self._usual.interp
        self.revision = self._usual.revision
        for name, span in space.items():  # so that a bad space is refused before any training
            if not span.is_valid:
                raise SurvlabError(f"model.search_space.{name} needs choices, or low below high.")
            for value in span.choices or [span.low, span.high]:
                make(**{name: value})

    def check_savable(self) -> None:
        if usual := vars(self).get("_usual"):
            usual.check_savable()

    def fit(self, stack: Stack, train: Train) -> None:
        self.population, chosen = stack.train.outcomes.kaplan_meier, self._search(stack, train)
        self.status = "the chosen settings"
        fits = [
            _Fit(
                r,
                chosen[r],
                replace(split, test=split.test[:0], val_is_inner=True),
                stack.preprocessors[r],
            )
            for r, split in enumerate(stack.splits)
        ]
        self.parts = []
        for group, model, inner, varied in self._stacks(stack, fits):
            train(model, inner, varied)
            self.parts.append(InnerFit(model, _owners(group), inner.train.features.shape[2]))
            self.notes |= model.notes
            for fit in group:
                self.chosen[fit.split.replica] = fit.values | model.chosen.get(
                    fit.split.replica, {}
                )

    def predict(self, features: torch.Tensor) -> Curves:
        each = np.empty(len(features), object)
        for part in self.parts:
            curves = part.predict(features)
            for k, r in enumerate(part.owner):
                each[r] = curves[k : k + 1]
        anchors = pad([curves.anchors[0] for curves in each], repeat_last=True)
        return _Joined(anchors, self.population, each)

    def _search(self, stack: Stack, train: Train) -> list[Values]:
        optuna = import_optuna()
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
            self.status = f"trial {first + 1} of {self.trials}"
            numbers = range(first, min(first + _TRIALS_PER_ROUND, self.trials))
            asked = {(r, k): studies[r].ask() if k else None for r in folds for k in numbers}
            drawn = {key: self._draw(trial) if trial else {} for key, trial in asked.items()}
            fits = [
                _Fit(r, values, replace(split), preprocessor, k)
                for (r, k), values in drawn.items()
                for split, preprocessor in folds[r]
            ]
            losses = self._losses(stack, fits, train)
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
        self, stack: Stack, fits: Sequence[_Fit], train: Train
    ) -> dict[tuple[int, int], list[float]]:
        """By owner and trial, each fold's loss: NaN where the candidate could not be fitted."""
        losses, sign = defaultdict(list), 1 if METRICS[self.metric].lower_is_better else -1
        for group, model, inner, varied in self._stacks(stack, fits):
            values = np.full(len(group), np.nan)
            with suppress(TooFewEventsError):
                train(model, inner, varied)
                observed = held_out_observed(stack, inner, _owners(group))
                own = {"": BUILT_IN[model.interp]}
                values = score(
                    model.predict(inner.val.features), observed, own, [self.metric]
                ).values[:, 0, 0]
            for fit, value in zip(group, values, strict=True):
                losses[fit.owner, fit.trial].append(sign * value)
        return losses

    def _stacks(
        self, outer: Stack, fits: Sequence[_Fit]
    ) -> Iterator[tuple[list[_Fit], SurvivalModel, Stack, Mapping[str, Floats]]]:
        """The fits in groups that train together, with a model, a stack and varied settings."""
        stackable, by_shape = getattr(self._usual, "STACKABLE", ()), defaultdict(list)
        for fit in fits:
            by_shape[
                json.dumps({k: v for k, v in fit.values.items() if k not in stackable})
            ].append(fit)
        for shape, alike in by_shape.items():
            make = partial(self._make, **json.loads(shape))
            for positions in in_stacks(make(), [fit.split for fit in alike], max(outer.widths)):
                group, model = [alike[k] for k in positions], make()
                splits, preprocessors = (
                    [fit.split for fit in group],
                    [fit.preprocessor for fit in group],
                )
                varied = {
                    name: np.array([fit.values.get(name, getattr(model, name)) for fit in group])
                    for name in stackable
                }
                yield group, model, Stack(outer.cohort, splits, outer.screen, preprocessors), varied


def import_optuna() -> Any:
    try:
        import optuna
    except ImportError as error:
        raise SurvlabError(
            "Tuning needs Optuna: pip install '.[tune]' in survlab's folder."
        ) from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _owners(group: Sequence[_Fit]) -> Ints:
    return np.array([fit.owner for fit in group])


@dataclass(frozen=True, eq=False)
class _Joined(Curves):
    """Replicas whose curves come from different models."""

    each: np.ndarray  # (R,), of curves of one replica

    def at_anchors(self, index: Ints) -> Floats:
        return np.concatenate([curves.at_anchors(own) for curves, own in self._with(index)])

    def at_own_anchors(self, index: Ints) -> Floats:
        return np.concatenate([curves.at_own_anchors(own) for curves, own in self._with(index)])

    def _with(self, index: Ints) -> Iterator[tuple[Curves, Ints]]:
        for curves, own in zip(self.each, index, strict=True):
            yield curves, np.minimum(own, curves.anchors.shape[1] - 1)[None]
