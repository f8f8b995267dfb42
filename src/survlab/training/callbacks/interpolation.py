"""The interpolation callback: one trained model, scored under every interpolator."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, LightningModule, Trainer

from survlab.arrays import Floats
from survlab.curves import Interpolator
from survlab.metrics.blocks import score_rows
from survlab.metrics.scoring import DIVERGED, Scores
from survlab.training.modules import SurvivalModule

Columns = dict[str, np.ndarray]


class InterpolationCallback(Callback):
    """On `validate` and `test`, score every replica and log keys like `test/km/ibs`.

    Each key holds the mean over replicas, and `test/km/ibs_sd` their standard deviation. One
    callback serves all the stacks of a job, and logs once it has seen `replicas` of them, with
    `chart_axes` alongside. With `every=k` it also logs `val/...` after each k-th training epoch.
    """

    def __init__(
        self,
        interpolators: Mapping[str, Interpolator],
        metrics: Sequence[str],
        replicas: int,
        every: int | None = None,
        chart_axes: Mapping[str, float] | None = None,
    ) -> None:
        self.interpolators, self.metrics = interpolators, metrics
        self.replicas, self.every, self.chart_axes = replicas, every, chart_axes or {}
        self._values: dict[str, list[Floats]] = {"val": [], "test": []}
        self._tables: list[Columns] = []

    @property
    def results(self) -> pd.DataFrame:
        """A row per replica, subset and interpolator, with a column per metric."""
        parts = self._tables
        return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, SurvivalModule)
        epoch = trainer.current_epoch + 1
        if trainer.state.fn == "validate":
            self._record(trainer, pl_module, "val")
        elif self.every and epoch % self.every == 0 and not trainer.sanity_checking:
            if "val" not in pl_module.stack.scored:
                return
            self._log(trainer, "val", self._score(pl_module, "val").values, {"epoch": epoch})

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, SurvivalModule)
        self._record(trainer, pl_module, "test")

    def _score(self, module: SurvivalModule, subset: str) -> Scores:
        own, observed = module.stack.scored[subset], module.stack.observed[subset]
        return score_rows(
            lambda rows: module.predict(own.features_of(rows)),
            observed,
            self.interpolators,
            self.metrics,
        )

    def _record(self, trainer: Trainer, module: SurvivalModule, subset: str) -> None:
        scores, stack, chosen = self._score(module, subset), module.stack, module.model.chosen
        for r, replica in enumerate(stack.replicas):
            # Of no fit at all, the model knows the reason.
            if own := module.model.notes.get(replica):
                other = scores.notes[r]
                scores.notes[r] = own if other in (None, DIVERGED) else f"{other}; {own}"
        self._tables.append(
            score_columns(
                scores,
                self.interpolators,
                self.metrics,
                replica=stack.replicas,
                subset=[subset] * len(stack.replicas),
                train_rows=[split.training_size for split in stack.splits],
                scored_rows=stack.observed[subset].sizes,
                chosen=[json.dumps(chosen[r]) if r in chosen else None for r in stack.replicas],
            )
        )
        self._values[subset].append(scores.values)
        values = np.concatenate(self._values[subset])
        if len(values) == self.replicas and trainer.loggers:
            self._log(trainer, subset, values, self.chart_axes)

    def _log(
        self, trainer: Trainer, subset: str, values: Floats, axes: Mapping[str, float]
    ) -> None:
        logged = dict(axes)
        for i, interp in enumerate(self.interpolators):
            for m, metric in enumerate(self.metrics):
                defined = values[~np.isnan(values[:, i, m]), i, m]
                key = f"{subset}/{interp}/{metric}"
                logged[key] = defined.mean() if len(defined) else np.nan
                logged[f"{key}_sd"] = defined.std(ddof=1) if len(defined) > 1 else np.nan
        for logger in trainer.loggers:
            logger.log_metrics(logged)


def score_columns(
    scores: Scores,
    interpolators: Mapping[str, Interpolator],
    metrics: Sequence[str],
    **per_replica: Sequence | np.ndarray,
) -> Columns:
    """`scores` as a row per replica and interpolator, beside the columns `per_replica`."""
    repeated = {
        name: np.repeat(np.asarray(column), len(interpolators))
        for name, column in {**per_replica, "note": np.array(scores.notes, object)}.items()
    }
    values = dict(zip(metrics, scores.values.reshape(-1, len(metrics)).T, strict=True))
    return {"interp": np.tile([*interpolators], len(scores.values)), **values, **repeated}
