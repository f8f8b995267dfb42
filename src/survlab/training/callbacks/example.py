"""One subject's predicted curves, for the report's picture of the interpolators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer

from survlab.curves import Interpolator
from survlab.data.description import CURVE_POINTS
from survlab.data.subjects import Subjects
from survlab.models.intervals import IntervalModel


class ExampleCurves(Callback):
    """After the test, reads the first replica's curve for a made-up subject.

    The subject has the training rows' mean features, so that no patient's prediction is stored.
    """

    def __init__(self, interpolators: Mapping[str, Interpolator]) -> None:
        self.interpolators = interpolators
        self.curves: dict[str, Any] | None = None

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        model, stack = pl_module.model, pl_module.stack
        if self.curves or stack.cohort.arrays or not model.predicts_any_row:
            return
        average = torch.zeros(len(stack.splits), 1, stack.train.width)
        average[0, 0, : stack.widths[0]] = torch.from_numpy(stack.training_rows(0).x.mean(axis=0))
        curves = pl_module.fitted.predict(
            Subjects(average, stratum=np.zeros((len(average), 1), np.intp))
        )[:1]
        if curves.has_diverged().any():  # or it could not be fitted
            return
        times = np.linspace(0, curves.anchors[0, -1], CURVE_POINTS)[None]
        brackets = curves.bracket(times)
        self.curves = {
            "follow_up": times[0, -1],
            "population": curves.population.at(times)[0].round(4).tolist(),
            "survival": {
                name: interpolator(brackets).ravel().round(4).tolist()
                for name, interpolator in self.interpolators.items()
            },
        }
        if isinstance(model, IntervalModel):  # other models' anchors are patients' event times
            every = np.arange(curves.anchors.shape[1])[None]
            survival = curves.at_anchors(every).ravel().round(4)
            self.curves["anchors"] = [curves.anchors[0].tolist(), survival.tolist()]
