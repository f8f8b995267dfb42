"""For a Trainer of your own: the DataModule, and a model's LightningModule.

data = survlab.SurvivalDataModule(frame, time="days", event="died")
module = survlab.make_module("deephit", anchors=10)
trainer = Trainer(callbacks=[survlab.InterpolationCallback(every=1)])
trainer.fit(module, data)
trainer.test(module, data)
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from survlab.api import Model, log_cohort_warnings
from survlab.data.outside_splits import load_with_column
from survlab.data.scorable import check_horizon
from survlab.data.splits import draw_splits
from survlab.data.stack import Stack
from survlab.disk import PathLike
from survlab.errors import SurvlabError, unknown_name
from survlab.jobs.build import build_job
from survlab.jobs.checks import check_all_are_used
from survlab.jobs.keywords import OF_DATA, config_from, source_from
from survlab.models.base import SurvivalModel
from survlab.models.neural import NeuralModel
from survlab.predictor.fit import as_predictor
from survlab.predictor.predictor import Predictor
from survlab.tables.read import Rows
from survlab.training.datamodule import StackDataModule
from survlab.training.modules import SurvivalModule, module_for

_OF_SPLITS = {"split", "screen", "censored_share", "horizon"}
_NOT_OF_MODULE = {
    *OF_DATA,
    *_OF_SPLITS,
    *("seeds", "interp", "metrics", "score_val_every", "explain", "calibration_times"),
    *("keep", "out", "overwrite", "logger", "ckpt_path", "experiment"),
}


def make_module(
    model: Model = "deephit", config_dir: PathLike | None = None, **settings: Any
) -> SurvivalModule:
    """The LightningModule of a model. `settings` are those keywords of `train` that are its own.

    `trainer` is for the networks inside `auto`, a bag or a tuned model, which have their own.
    """
    config = config_from(model, settings, config_dir)
    job = build_job(config)
    elsewhere = _NOT_OF_MODULE | ({"trainer"} if isinstance(job.model, NeuralModel) else set())
    if misplaced := [name for name in settings if name.partition(".")[0] in elsewhere]:
        raise SurvlabError(
            f"{misplaced[0]}= is not a module's setting. Give it to the SurvivalDataModule, the "
            "InterpolationCallback or the Trainer."
        )
    check_all_are_used([(config, job)])
    return module_for(job.model, job.training)


class SurvivalDataModule(StackDataModule):
    """A cohort's splits, each one's preprocessing, and the batches. They are those of `train`.

    `settings` are the keywords for the data, `split`, `screen`, `censored_share` and `horizon`.
    `replica` picks one of the splits that `seeds` gives; otherwise they all train at once.
    """

    def __init__(
        self,
        frame: Rows,
        *,
        event: str,
        time: str | Sequence[str] | None = None,
        seeds: int = 1,
        replica: int | None = None,
        batch_size: int | None = None,
        config_dir: PathLike | None = None,
        **settings: Any,
    ) -> None:
        valid = OF_DATA | _OF_SPLITS
        if unknown := [name for name in settings if name.partition(".")[0] not in valid]:
            raise unknown_name("setting", unknown[0], valid)
        if batch_size is not None and not (isinstance(batch_size, int) and batch_size >= 2):
            raise SurvlabError("batch_size must be a whole number, 2 or more.")
        source = source_from(frame, {"time": time, "event": event, **settings})
        job = build_job(
            config_from("kaplan_meier", {"seeds": seeds, **settings}, config_dir, source)
        )
        cohort = load_with_column(source, job.split_by)
        check_horizon(cohort, job.horizon)
        log_cohort_warnings(source, cohort)
        drawn = draw_splits(cohort, job.splitter, job.seeds, job.censored_share)
        self.splits = [split for split in drawn if replica in (None, split.replica)]
        if not self.splits:
            raise SurvlabError(f"There is no replica={replica}. They count from 0: raise seeds.")
        super().__init__(Stack(cohort, self.splits, job.screen, horizon=job.horizon))
        self.batch_size, self._job, self._with_validation = batch_size, job, self.stack

    def serve(self, model: SurvivalModel) -> None:
        stack = self._with_validation
        # A later Trainer may monitor it, and must find the same splits.
        if not model.needs_validation(is_monitored=True):
            splits = [split.without_early_stopping for split in self.splits]
            if splits != self.splits:
                stack = Stack(stack.cohort, splits, stack.screen, horizon=stack.horizon)
        if self.batch_size:
            model = self._with_batch_size(model)
        if stack.cohort.arrays and not model.networks:
            raise SurvlabError("arrays would have no effect: only networks read arrays.")
        if model is not self.model:
            model.check_honours(stack.cohort, type(model).__name__)
            model.check(stack.cohort, lambda: stack.splits, stack.screen)
            model.check_reach(stack.cohort, lambda: stack.splits, stack.horizon)
        pairs = zip(stack.splits, stack.preprocessors, strict=True)
        if len({model.stack_key(stack.cohort, *pair) for pair in pairs}) > 1:
            raise SurvlabError(
                "These splits cannot train as one stack: they differ in their rows or columns, or "
                "the scheduler follows each one's loss. Take one at a time, with replica=k."
            )
        self.stack = stack
        super().serve(model)

    def predictor(self, module: SurvivalModule) -> Predictor:
        """What `module` has learned on this one split, ready to predict and to be saved."""
        if len(self.splits) > 1 or not module.is_bound:
            raise SurvlabError("A predictor is of one split, which the module was trained on.")
        module.bind(self)
        job = replace(self._job, model=module.model)
        settings = {"model": type(module.model).__name__}
        return as_predictor(job, self.stack, module.fitted_to(self.stack), settings)

    def _with_batch_size(self, model: SurvivalModel) -> SurvivalModel:
        if not (isinstance(model, NeuralModel) and model.batch_size in ("auto", self.batch_size)):
            raise SurvlabError(
                "The DataModule's batch_size is for a single network that has none of its own."
            )
        return model.with_network_settings(batch_size=self.batch_size)
