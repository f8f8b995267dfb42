"""What `logger=` builds: a tracker, which opens a run for each job."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


class Run:
    """One job's log. This one records nothing."""

    @property
    def files(self) -> list[Path]:
        """What it wrote, such that the job would lack its log without them."""
        return []

    def logger(self, replicas: Sequence[int]) -> Logger | None:
        """For the Trainer of the stack that has these replicas."""
        return None

    def log_scores(self, summary: Mapping[str, float], scores: pd.DataFrame) -> None:
        """Called once, at the end: the means over all splits, and each split's own scores."""


class Tracker:
    """Logs nowhere; `logger=none`."""

    kind: str | None = None  # stored with a job, to know which logs it has
    needs_out = False  # whether its logs would be lost with a temporary folder
    needs_fresh_run = False  # whether a job must run although it is stored and was logged

    def check_job_count(self, jobs: int) -> None:
        """Raise, before any job starts, if so many cannot be logged."""

    @contextmanager
    def run(self, out: Path, name: str, group: str, config: Mapping[str, Any]) -> Iterator[Run]:
        """One job's run, which is closed however the job ends."""
        yield Run()

    def use_own_folder(self) -> None:
        """Keep runs outside `out`, for when that is temporary."""

    def close(self) -> None:
        """Release what logging held, once the last job has ended."""

    def closing_advice(self, out: Path) -> str | None:
        """A line for the user once jobs have been logged."""
        return None
