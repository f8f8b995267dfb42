"""`logger=csv` and `logger=tensorboard`: Lightning's own loggers, under `<out>/logs/`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger

from survlab.paths import file_name
from survlab.results.tracking.tracker import Run, Tracker


class FileTracker(Tracker):
    needs_out = True

    def make_logger(self, folder: Path, name: str) -> Logger:
        raise NotImplementedError

    @contextmanager
    def run(self, out: Path, name: str, group: str, config: Mapping[str, Any]) -> Iterator[Run]:
        yield _FileRun(self, out / "logs" / file_name(f"{name} {config['job']}"), config)


class CsvTracker(FileTracker):
    kind = "csv"

    def make_logger(self, folder: Path, name: str) -> Logger:
        return CSVLogger(folder, name)


class TensorBoardTracker(FileTracker):
    kind = "tensorboard"

    def make_logger(self, folder: Path, name: str) -> Logger:
        return TensorBoardLogger(folder, name, default_hp_metric=False)


class _FileRun(Run):
    """Each stack has a log of its own. With several, the scores over all of them have one too."""

    def __init__(self, tracker: FileTracker, folder: Path, config: Mapping[str, Any]) -> None:
        self.tracker, self.folder, self.config = tracker, folder, config
        self.loggers: list[Logger] = []

    @property
    def files(self) -> list[Path]:
        return [Path(logger.log_dir) for logger in self.loggers if logger.log_dir]

    def logger(self, replicas: Sequence[int]) -> Logger:
        first, last = replicas[0], replicas[-1]
        return self._open(f"split_{first}" if first == last else f"splits_{first}_to_{last}")

    def log_scores(self, summary: Mapping[str, float], scores: pd.DataFrame) -> None:
        logger = self.loggers[0] if len(self.loggers) == 1 else self._open("all_splits")
        logger.log_metrics(dict(summary))
        logger.finalize("success")

    def _open(self, name: str) -> Logger:
        self.loggers.append(self.tracker.make_logger(self.folder, name))
        self.loggers[-1].log_hyperparams(dict(self.config))
        return self.loggers[-1]
