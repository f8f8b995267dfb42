"""The callback that explains a job's model on its test rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer

from survlab.curves import Interpolator
from survlab.data.scorable import past_follow_up
from survlab.data.screening import score_statistics
from survlab.data.stack import Stack
from survlab.metrics.diagnostics import MOST_COLUMNS, Diagnostics, HeldOut

_MOST_ROWS = 10_000  # over all splits; more would not change a picture
_FEWEST_ROWS_EACH = 200


class Explanation(Callback):
    """After the test, gathers each cause's `Diagnostics`, by the model's interpolator if scored."""

    def __init__(
        self, interpolators: Mapping[str, Interpolator], replicas: int, times: Sequence[float]
    ) -> None:
        self.interpolators, self.times = interpolators, times
        self.rows_each, self.rows_seen = max(_FEWEST_ROWS_EACH, _MOST_ROWS // replicas), 0
        self.diagnostics: list[Diagnostics] = []

    def summary(self, k: int) -> dict[str, Any] | None:
        """Of the k-th cause, from 0."""
        summary = self.diagnostics[k].summary() if self.diagnostics else None
        return summary | {"interp": self.interp} if summary else None

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        stack, model, fitted = pl_module.stack, pl_module.model, pl_module.fitted
        if not self.diagnostics:
            is_scored = model.interp in self.interpolators
            self.interp = model.interp if is_scored else [*self.interpolators][-1]
            permuted = _columns(stack) if model.predicts_any_row else {}
            self.diagnostics = [
                Diagnostics(self.interpolators[self.interp], permuted, self.times, cause=k + 1)
                for k in range(stack.cohort.causes)
            ]
        if self.rows_seen >= _MOST_ROWS:
            return
        observed, design = stack.observed["test"], stack.cohort.design
        rows = observed.cross_section(self.rows_each)
        subjects, column = stack.test.only(rows), np.full((len(rows), stack.test.width), -1)
        for padded, preprocessor in zip(column, stack.preprocessors, strict=True):
            padded[: preprocessor.width] = design.column[preprocessor.positions(design)]
        patient = stack.cohort.patient[subjects.rows]
        reaches = np.array([reason is None for reason in past_follow_up(stack, "test")])
        held_out = HeldOut(fitted.predict, subjects, column, observed.only(rows), patient, reaches)
        for of_cause in self.diagnostics:
            of_cause.add(held_out)
        self.rows_seen += rows.size


def _columns(stack: Stack) -> dict[int, str]:
    """All original columns; of many, those that best predict the first split's training rows."""
    design = stack.cohort.design
    chosen = np.arange(len(design.columns))
    if len(chosen) > MOST_COLUMNS:
        train = stack.training_rows(0)
        best_first = np.argsort(-score_statistics(train.x, train.outcomes))
        columns = design.column[train.preprocessor.positions(design)]
        chosen = pd.unique(columns[best_first])[:MOST_COLUMNS]
    return {int(column): design.columns[column] for column in chosen}
