"""Running a batch of jobs in one process: train, store, log, and go on past a failure."""

import gc
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint

from survlab.data.description import describe
from survlab.errors import SurvlabError
from survlab.jobs.progress import SweepProgress
from survlab.results.failures import FOLDER, write_failure
from survlab.results.store import Record, Store
from survlab.results.tracking.tracker import Tracker
from survlab.training.callbacks.example import ExampleCurves
from survlab.training.callbacks.explanation import Explanation
from survlab.training.job import Job, load_cohort
from survlab.training.running import run_job
from survlab.versions import versions


@dataclass(frozen=True)
class PlannedJob:
    name: str  # for people: the dataset, the model and what the sweep varies
    job: Job
    record: Record
    rows: int

    @property
    def cost(self) -> float:
        """Roughly proportional to the job's time, to share out work and say how much is left."""
        return (self.rows + 1000) * self.record.seeds


@dataclass(frozen=True)
class Failure:
    name: str
    cause: str


@dataclass(frozen=True)
class Worker:
    out: Path
    sweep_folder: Path
    group: str
    tracker: Tracker
    command: str = ""  # that would run the sweep again

    def progress(self, jobs: Sequence[PlannedJob]) -> tuple[int, float]:
        """How many of `jobs` have ended and their share of the work, read off the shared disk."""
        folders = (Store(self.out).folder, self.sweep_folder / FOLDER)
        names = {path.stem for folder in folders if folder.is_dir() for path in folder.iterdir()}
        ended = [planned for planned in jobs if planned.record.name in names]
        return len(ended), sum(p.cost for p in ended) / max(1, sum(p.cost for p in jobs))

    def run(
        self, batch: Sequence[PlannedJob], progress: SweepProgress | None = None
    ) -> list[Failure]:
        if cores := os.environ.get("SLURM_CPUS_PER_TASK"):  # torch would take the whole node's
            torch.set_num_threads(int(cores))
        failures = []
        for planned in batch:
            if Store(self.out).path(planned.record).exists():  # another sweep got there first
                continue
            try:
                self._run_job(planned, [_ShowStatus(progress)] if progress else [])
            except Exception as error:
                failures.append(self._note_failure(planned, error))
            else:
                continue
            gc.collect()  # a Trainer that never came to its end still holds its stack
        return failures

    def _run_job(self, planned: PlannedJob, callbacks: Sequence[Callback]) -> None:
        job, record = planned.job, planned.record
        if job.trainer.get("enable_checkpointing"):
            callbacks = [*callbacks, ModelCheckpoint(self.out / "checkpoints" / record.job)]
        config = {
            **record.settings,
            "seeds": job.seeds,
            "interp": ",".join(record.interps),
            "job": record.job,
        }
        with self.tracker.run(self.out, planned.name, self.group, config) as run:
            cohort = load_cohort(job.source)
            if cohort.fingerprint != record.settings["data_hash"]:
                raise SurvlabError(f"The data of {job.source.name} changed during the sweep.")
            example = ExampleCurves(job.interpolators)
            explanation = Explanation(job.interpolators, record.seeds, job.calibration_times)
            scores = run_job(
                job, run.logger([]), [example, *[explanation] * job.explain, *callbacks]
            )
            extras = {
                "dataset": describe(cohort),
                "example": example.curves,
                "explanation": explanation.summary(),
                "effects": job.effects(cohort) if job.explain else None,
                "command": self.command,
                "versions": versions(),
            }
            Store(self.out).write(record, scores, extras)
            run.log_scores({}, scores)

    def _note_failure(self, planned: PlannedJob, error: Exception) -> Failure:
        kind = "" if isinstance(error, SurvlabError) else f"{type(error).__name__}: "
        cause = kind + str(error).partition("\n")[0]
        write_failure(self.sweep_folder, planned.record, planned.name, cause, error)
        return Failure(planned.name, cause)


class _ShowStatus(Callback):
    """Has the progress bar show the epoch or split of the model that is being fitted."""

    def __init__(self, progress: SweepProgress) -> None:
        self.progress = progress

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.progress.model = pl_module.model

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.progress.model = None
