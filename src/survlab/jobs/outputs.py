"""A job's outputs beside its scores: kept files, checkpoints and logs.

Each result records them by kind, so that a job can run again for a kind that it lacks.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from survlab.results.store import Record, Store
from survlab.results.tracking.tracker import Tracker
from survlab.training.checkpoints import kept_folders
from survlab.training.job import Job


def wanted_kinds(job: Job, tracker: Tracker | None) -> set[str]:
    """`tracker` is None if the user did not ask for a log."""
    kinds = {*job.keep, *(_log_kinds(job, tracker) if tracker else ())}
    return kinds | {"checkpoints"} if _checkpoint_folders(job) else kinds


def logs_and_checkpoints(job: Job, tracker: Tracker, logs: list[Path]) -> dict[str, list[Path]]:
    """By kind, what a job that has just run has written."""
    written = dict.fromkeys(_log_kinds(job, tracker), logs)
    if folders := _checkpoint_folders(job):
        written["checkpoints"] = [file for folder in folders for file in folder.glob("*.ckpt")]
    return written


def to_record(
    out: Path, record: Record, written: Mapping[str, Sequence[Path]]
) -> dict[str, list[str]]:
    """`written`, beside the outputs of an earlier run whose result this one replaces."""
    store = Store(out)
    earlier = store.outputs([store.path(record)]) if store.path(record).exists() else {}
    return earlier | {
        kind: [os.path.relpath(path, out) for path in paths] for kind, paths in written.items()
    }


def _log_kinds(job: Job, tracker: Tracker) -> list[str]:
    kind, every = tracker.kind, job.training.score_val_every
    if not kind:
        return []
    return [kind, f"{kind} with score_val_every={every}"] if every else [kind]


def _checkpoint_folders(job: Job) -> list[Path]:
    if not job.model.is_network:
        return []
    replicas = job.splitter.replicas(job.seeds)
    return [folder for replica in replicas for folder in kept_folders(job.training, replica)]
