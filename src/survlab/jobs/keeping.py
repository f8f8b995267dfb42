"""`keep=`: the test curves, the splits and the models of a job. All are of single patients."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer

from survlab.data.split_file import split_table
from survlab.data.stack import Stack
from survlab.disk import publishing
from survlab.models.base import Fitted
from survlab.predictor.fit import as_predictor
from survlab.results.kept import predictions_folder, write_predictions
from survlab.results.store import Record
from survlab.training.job import Job
from survlab.training.predictions import curves_of_test_rows, kept_times


class Keeper(Callback):
    """After each stack's test, writes what the job asks to keep. `files` lists them by kind."""

    def __init__(self, out: Path, job: Job, record: Record) -> None:
        self.out, self.job, self.record = out, job, record
        self.files: dict[str, list[Path]] = {kind: [] for kind in job.keep}
        self._splits: list[pd.DataFrame] = []

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        stack, fitted = pl_module.stack, pl_module.fitted
        if "predictions" in self.files:
            self._write_predictions(stack, fitted)
        if "models" in self.files and not fitted.predict(stack.test).has_diverged().any():
            predictor = as_predictor(self.job, stack, fitted, self.record.settings)
            path = self.out / "models" / self.record.job / f"{stack.replicas[0]}.survlab"
            self._publish("models", path, predictor.save)
        if "splits" in self.files:
            self._splits += [split_table(stack.cohort, split) for split in stack.splits]

    def finish(self) -> None:
        """Call this once all the job's stacks have been tested."""
        if self._splits:
            table = pd.concat(self._splits).sort_values(["iteration", "row_id"])
            path = self.out / "splits" / f"{self.record.job}-{self.record.seeds}.csv"
            self._publish("splits", path, partial(table.to_csv, index=False))

    def _write_predictions(self, stack: Stack, fitted: Fitted) -> None:
        times, observed = kept_times(fitted, stack), stack.observed["test"]
        causes = stack.cohort.origin.causes
        for interp, interpolator in self.job.interpolators.items():
            quantity, curves = curves_of_test_rows(fitted, stack, times, interpolator)
            for r, split in enumerate(stack.splits):
                distinct, columns = np.unique(times[r], return_index=True)
                # Under delayed entry the grid is of times since entry, which these are not.
                on_grid = np.isin(distinct, observed.grid[r]) & (observed.entry is None)
                shape = len(split.test), stack.cohort.causes, len(distinct)
                row, cause, time = np.indices(shape, np.int32).reshape(3, -1)
                table = pd.DataFrame(
                    {
                        "replica": split.replica,
                        "row_id": stack.cohort.row_ids[split.test][row],
                        **({"cause": pd.Categorical.from_codes(cause, causes)} if causes else {}),
                        "time": distinct[time],
                        quantity: curves[r, : len(split.test)].take(columns, axis=-1).ravel(),
                        "on_grid": on_grid[time],
                    }
                )
                table.insert(0, "interp", _constant(interp, len(table)))
                table.insert(0, "job", _constant(self.record.job, len(table)))
                folder = predictions_folder(self.out, self.record.job, interp)
                path = folder / f"{split.replica}.parquet"
                self._publish("predictions", path, partial(write_predictions, table))

    def _publish(self, kind: str, path: Path, write: Callable[[Path], object]) -> None:
        with publishing(path.parent) as staging:
            write(staging / path.name)
        self.files[kind].append(path)


def _constant(text: str, rows: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), [text])
