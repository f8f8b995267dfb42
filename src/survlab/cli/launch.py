"""Handing a sweep's jobs to Hydra's launcher: this process, joblib's workers, or Slurm."""

import os
from collections.abc import Sequence
from functools import partial

import joblib
import numpy as np
import torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from hydra_plugins.survlab_sweeper import WholeSweep
from survlab.errors import SurvlabError
from survlab.jobs.progress import SweepProgress
from survlab.jobs.worker import Failure, PlannedJob, Worker
from survlab.results.store import Store

_TASKS_PER_WORKER = 8
_CLUSTER_TASKS = 64


def launch(
    sweep: WholeSweep,
    worker: Worker,
    jobs: Sequence[PlannedJob],
    overrides: Sequence[str],
    progress: SweepProgress,
) -> list[Failure]:
    """Run `jobs`. `overrides` are any one job's, since a launcher composes a config per task."""
    _keep_to_allotted_cores()
    kind = sweep.config.hydra.runtime.choices["hydra/launcher"]
    if kind == "basic":
        return worker.run(jobs, progress)
    most = sweep.max_tasks or _CLUSTER_TASKS
    if kind == "joblib" and not sweep.max_tasks:
        most = _TASKS_PER_WORKER * joblib.effective_n_jobs(sweep.config.hydra.launcher.n_jobs)
    if not isinstance(most, int) or most < 1:
        raise SurvlabError("hydra.sweeper.max_tasks must be a whole number, 1 or more.")
    batches = cut_into_batches(jobs, most)
    launcher = sweep.make_launcher(partial(_run_task, worker, batches))
    try:
        tasks = launcher.launch([overrides] * len(batches), initial_job_idx=0)
        return [failure for task in tasks for failure in task.return_value]
    except Exception as error:  # a worker was killed, or the cluster refused
        stored = Store(worker.out).find([planned.record for planned in jobs])
        cause = f"the launcher stopped: {' '.join(str(error).split())[:300]}"
        return [Failure(p.name, cause) for p in jobs if p.record.name not in stored]


def cut_into_batches(jobs: Sequence[PlannedJob], most: int) -> list[list[PlannedJob]]:
    """Runs of neighbouring jobs, the largest datasets first.

    A task costs more to start than a small job takes, and neighbours share their preprocessing.
    Batches shrink toward the end, so that workers finish together.
    """
    jobs = sorted(jobs, key=lambda planned: -planned.cost)
    costs = np.array([planned.cost for planned in jobs])
    share_left = 1 - (costs.cumsum() - costs) / costs.sum()
    task_numbers = ((1 - np.sqrt(share_left)) * most).astype(int)
    batches: dict[int, list[PlannedJob]] = {}
    for planned, number in zip(jobs, task_numbers, strict=True):
        batches.setdefault(number, []).append(planned)
    return list(batches.values())


def _run_task(worker: Worker, batches: list[list[PlannedJob]], _: DictConfig) -> list[Failure]:
    _keep_to_allotted_cores()
    return worker.run(batches[HydraConfig.get().job.num])


def _keep_to_allotted_cores() -> None:
    if cores := os.environ.get("SLURM_CPUS_PER_TASK"):  # torch would take the whole node's
        torch.set_num_threads(int(cores))
