"""The interpolation callback: one trained model, scored under every interpolator."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer

from survlab.arrays import Floats
from survlab.curves import Interpolator
from survlab.curves.checking import check_interpolator
from survlab.curves.interpolators import BUILT_IN
from survlab.data.scorable import past_follow_up, why_unscored
from survlab.data.stack import Stack
from survlab.errors import SurvlabError, unknown_name
from survlab.metrics import Observed
from survlab.metrics.blocks import score_rows
from survlab.metrics.custom import chosen_metrics
from survlab.metrics.keys import cause_keys
from survlab.metrics.scoring import DIVERGED, Metric, Scores, metrics_for
from survlab.training.settings import check_monitors
from survlab.training.split_errors import errors_of_test_scores

Columns = dict[str, np.ndarray]
_NEW_STRATUM = "a stratum has no training row, so it gets the baseline of all strata together"


class InterpolationCallback(Callback):
    """On `validate` and `test`, score every split and log keys like `test/km/ibs`.

    Each key holds the mean over the splits, and with several `test/km/ibs_sd` has their standard
    deviation. With `every=k` it also logs `val/...` after each k-th training epoch. Those can be
    monitored: their grid and censoring weights owe nothing to the test rows.

    With competing risks those keys are means over the causes, and `test/km/ibs/<cause>` has each.
    """

    logs = True
    with_errors = False  # whether `results` has the test scores' standard errors

    def __init__(
        self,
        interp: str | Iterable[str | Interpolator] | Mapping[str, Interpolator] = "all",
        metrics: str | Iterable[str | Callable[..., float]] | Mapping[str, Metric] = "all",
        every: int | None = None,
    ) -> None:
        if every is not None and not (isinstance(every, int) and every >= 1):
            raise SurvlabError("every must be a whole number of epochs, 1 or more.")
        self.interpolators, self.every = _chosen_interpolators(interp), every
        self.metrics = dict(metrics) if isinstance(metrics, Mapping) else chosen_metrics(metrics)
        self._tables: dict[tuple[str, int], Columns] = {}

    @property
    def results(self) -> pd.DataFrame:
        """A row per split, subset, cause and interpolator, with a column per metric."""
        parts = [*self._tables.values()]
        names = parts[0] if parts else ()
        return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in names})

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        stack = pl_module.stack
        self.metrics = metrics_for(self.metrics, stack.cohort.traits, bool(stack.horizon))
        if stage == "fit":
            callbacks = trainer.callbacks  # type: ignore[attr-defined]
            causes = pl_module.stack.cohort.origin.causes
            monitored = check_monitors(callbacks, self.interpolators, self.metrics, causes)
            if monitored and not self.every:
                self.every = 1
            if monitored and (reason := next(filter(None, past_follow_up(stack, "val")), None)):
                raise SurvlabError(f"No score can be monitored: {reason}.")

    # Scoring is in the batch's hook, since weight averaging swaps its weights out in the epoch's.
    def on_validation_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        is_due = self.every and (trainer.current_epoch + 1) % self.every == 0
        if trainer.state.fn == "validate":
            self._record(pl_module, "val")
        elif is_due and not trainer.sanity_checking:
            self._score(pl_module, "val")

    def on_test_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        self._record(pl_module, "test")

    def observed(self, stack: Stack, subset: str) -> Observed:
        """What the subset is scored against."""
        return stack.observed_for_monitoring if subset == "val" else stack.observed[subset]

    def _score(self, module: Any, subset: str) -> Scores:
        fitted, subjects = module.fitted, getattr(module.stack, subset)
        scores = score_rows(
            lambda rows: fitted.predict(subjects.only(rows)),
            self.observed(module.stack, subset),
            self.interpolators,
            self.metrics,
        )
        scores = scores.without(why_unscored(module.stack, subset))
        if self.logs:
            causes = module.stack.cohort.origin.causes
            summary = summarised(subset, scores.values, causes, self.interpolators, self.metrics)
            module.log_dict(summary, batch_size=1)
        return scores

    def _record(self, module: Any, subset: str) -> None:
        scores, stack, fitted = self._score(module, subset), module.stack, module.fitted
        is_new = stack.scored[subset].outcomes.has_stratum & ~stack.train.outcomes.has_stratum
        for r, replica in enumerate(stack.replicas):
            # Of no fit at all, the model knows the reason.
            if of_fit := fitted.notes.get(replica):
                other = scores.notes[r]
                scores.notes[r] = of_fit if other in (None, DIVERGED) else f"{other}; {of_fit}"
            if is_new[r].any():
                scores.notes[r] = "; ".join(filter(None, [scores.notes[r], _NEW_STRATUM]))
        chosen = [fitted.chosen.get(replica) for replica in stack.replicas]
        columns = self._tables[subset, stack.replicas[0]] = score_columns(
            scores,
            stack.cohort.origin.causes,
            self.interpolators,
            self.metrics,
            replica=stack.replicas,
            subset=[subset] * len(stack.replicas),
            train_rows=[split.training_size for split in stack.splits],
            scored_rows=getattr(stack, subset).outcomes.sizes,
            chosen=np.array([None if c is None else json.dumps(c) for c in chosen], object),
        )
        if groups := [split.group for split in stack.splits if split.group is not None]:
            columns["group"] = np.array(groups, object).repeat(scores.values[0, ..., 0].size)
        if self.with_errors:
            errors = np.full(scores.values.shape, np.nan)
            if subset == "test":
                errors = errors_of_test_scores(
                    fitted, stack, scores.values, self.interpolators, [*self.metrics]
                )
            columns |= {f"error_{n}": errors[..., m].ravel() for m, n in enumerate(self.metrics)}


class JobScores(InterpolationCallback):
    """For a job's results, by which nothing is chosen: `val` is on the test rows' grid."""

    def observed(self, stack: Stack, subset: str) -> Observed:
        return stack.observed[subset]


def summarised(
    subset: str,
    values: Floats,
    causes: Sequence[str],
    interpolators: Iterable[str],
    metrics: Iterable[str],
) -> dict[str, float]:
    """By key, the mean and the deviation of `values` (R, K, interpolators, metrics) if defined."""
    keys = [f"{subset}/{interp}/{metric}" for interp in interpolators for metric in metrics]
    parts = {"": values.mean(axis=1)} | {
        f"/{name}": values[:, k] for k, name in enumerate(cause_keys(causes))
    }
    table = pd.DataFrame(
        np.hstack([part.reshape(len(values), -1) for part in parts.values()]),
        columns=[key + ending for ending in parts for key in keys],
    )
    deviations = table.std().add_suffix("_sd").to_dict() if len(values) > 1 else {}
    return table.mean().to_dict() | deviations


def score_columns(
    scores: Scores,
    causes: Sequence[str],
    interpolators: Mapping[str, Interpolator],
    metrics: Mapping[str, Metric],
    **per_replica: Sequence | np.ndarray,
) -> Columns:
    """`scores` as a row per replica, cause and interpolator, beside the columns `per_replica`.

    With one cause, there is no column for it.
    """
    replica, cause, interp = np.indices(scores.values.shape[:3]).reshape(3, -1)
    per_replica["note"] = np.array(scores.notes, object)
    return {
        **({"cause": np.array(causes, object)[cause]} if causes else {}),
        "interp": np.array([*interpolators])[interp],
        **dict(zip(metrics, scores.values.reshape(-1, len(metrics)).T, strict=True)),
        **{name: np.asarray(column)[replica] for name, column in per_replica.items()},
    }


def _chosen_interpolators(chosen: Any) -> dict[str, Interpolator]:
    if isinstance(chosen, Mapping):
        return dict(chosen)
    interpolators = {}
    for item in BUILT_IN if chosen == "all" else [chosen] if isinstance(chosen, str) else chosen:
        if callable(item):
            check_interpolator(item.__name__, item)
            interpolators[item.__name__] = item
        elif item in BUILT_IN:
            interpolators[item] = BUILT_IN[item]
        else:
            raise unknown_name("interp", item, BUILT_IN)
    return interpolators
