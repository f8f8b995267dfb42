"""Running a batch of jobs in one process: train, store, log, and go on past a failure."""

import gc
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from survlab.data.description import describe
from survlab.errors import SurvlabError, one_line
from survlab.jobs import outputs
from survlab.jobs.keeping import Keeper
from survlab.jobs.progress import SweepProgress
from survlab.metrics import METRICS
from survlab.predictor.fit import effects_on
from survlab.results.failures import FOLDER, write_failure
from survlab.results.store import Record, Store
from survlab.results.tracking.tracker import Tracker
from survlab.training.callbacks.example import ExampleCurves
from survlab.training.callbacks.explanation import Explanation
from survlab.training.checkpoints import resumed_file
from survlab.training.job import Job, load_cohort
from survlab.training.running import job_summary, run_job
from survlab.versions import git_commit, versions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlannedJob:
    name: str  # for people: the dataset, the model and what the sweep varies
    job: Job
    record: Record
    rows: int
    config: Mapping[str, Any] = field(default_factory=dict)  # resolved
    wants_log: bool = False  # if so, a stored job that was not logged in this way runs again
    causes: int = 1
    effects: dict[str, Any] | None = None  # its hazard ratios, if they are known already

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
    commit: str | None = field(default_factory=git_commit)

    def progress(self, jobs: Sequence[PlannedJob]) -> tuple[int, float]:
        """How many of `jobs` have ended and their share of the work, read off the shared disk."""
        folders = (Store(self.out).folder, self.sweep_folder / FOLDER)
        names = {path.stem for folder in folders if folder.is_dir() for path in folder.iterdir()}
        ended = [planned for planned in jobs if planned.record.name in names]
        return len(ended), sum(p.cost for p in ended) / max(1, sum(p.cost for p in jobs))

    def not_done(self, jobs: Sequence[PlannedJob]) -> list[PlannedJob]:
        """Those that are not stored, or that lack an output which is asked for."""
        store = Store(self.out)
        stored = store.covering(planned.record for planned in jobs)

        def is_done(planned: PlannedJob) -> bool:
            tracker = self.tracker if planned.wants_log else None
            wanted = outputs.wanted_kinds(self._placed(planned), tracker)
            files = stored[planned.record.name]
            return bool(files) and (not wanted or wanted <= store.outputs(files).keys())

        return [planned for planned in jobs if self.tracker.needs_fresh_run or not is_done(planned)]

    def run(
        self, batch: Sequence[PlannedJob], progress: SweepProgress | None = None
    ) -> list[Failure]:
        failures = []
        for planned in batch:
            if Store(self.out).path(planned.record).exists() and not self.not_done([planned]):
                continue  # another sweep got there first
            try:
                self._run_job(planned, progress)
            except Exception as error:
                failures.append(self._note_failure(planned, error))
            else:
                continue
            gc.collect()  # a Trainer that never came to its end still holds its stack
        return failures

    def _run_job(self, planned: PlannedJob, progress: SweepProgress | None) -> None:
        job, record = self._placed(planned), planned.record
        config = {**record.settings, "seeds": job.seeds, "job": record.job}
        config["interp"] = ",".join(record.interps)
        with self.tracker.run(self.out, planned.name, self.group, config) as run:
            cohort = load_cohort(job.source, job.split_by)
            if cohort.fingerprint != record.settings["data_hash"]:
                raise SurvlabError(f"The data of {job.source.name} changed during the sweep.")
            job = job.with_training(logger_of=run.logger, on_status=progress and progress.show)
            _warn_if_not_resumed(job, planned.name)
            example, keeper = ExampleCurves(job.interpolators), Keeper(self.out, job, record)
            explanation = Explanation(job.interpolators, record.seeds, job.calibration_times)
            callbacks = [example, keeper, *([explanation] if job.explain else [])]
            scores = run_job(job, callbacks, with_errors=job.needs_errors)
            keeper.finish()
            run.log_scores(job_summary(job, cohort, scores), scores)

            written = keeper.files | outputs.logs_and_checkpoints(job, self.tracker, run.files)
            has_effects = job.explain and job.censored_share is None
            extras = {
                "dataset": describe(cohort),
                "traits": cohort.traits,
                **_drawn(cohort.origin.causes, example, explanation),
                "effects": planned.effects or effects_on(job, cohort, np.arange(len(cohort)))
                if has_effects
                else None,
                "metrics": {
                    name: {"lower_is_better": metric.lower_is_better}
                    for name, metric in job.metrics.items()
                    if name not in METRICS
                },
                "outputs": outputs.to_record(self.out, record, written),
                "config": planned.config,
                "commit": self.commit,
                "command": self.command,
                "versions": versions(),
            }
            Store(self.out).write(record, scores, extras)

    def _placed(self, planned: PlannedJob) -> Job:
        """The job, knowing where its checkpoints go."""
        return planned.job.with_training(out=self.out, job=planned.record.job)

    def _note_failure(self, planned: PlannedJob, error: Exception) -> Failure:
        cause = one_line(error)
        write_failure(self.sweep_folder, planned.record, planned.name, cause, error)
        return Failure(planned.name, cause)


def _drawn(
    causes: Sequence[str], example: ExampleCurves, explanation: Explanation
) -> dict[str, Any]:
    """What the report draws of the model; if causes compete, under each one's name."""

    def of_cause(k: int) -> dict[str, Any]:
        return {"example": example.summary(k), "explanation": explanation.summary(k)}

    if not causes:
        return of_cause(0)
    return {"by_cause": {name: of_cause(k) for k, name in enumerate(causes)}}


def _warn_if_not_resumed(job: Job, name: str) -> None:
    files = (resumed_file(job.training, replica) for replica in job.splitter.replicas(job.seeds))
    if job.training.ckpt_path and not any(files):
        log.warning("%s has no checkpoint with these settings, and starts afresh.", name)
