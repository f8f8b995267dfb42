"""One subject's predicted curves, for the report's picture of the interpolators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer

from survlab.curves import Curves, Interpolator
from survlab.data.description import CURVE_POINTS
from survlab.data.subjects import Subjects
from survlab.models.intervals import IntervalModel


class ExampleCurves(Callback):
    """After the test, reads the first replica's curve for a made-up subject.

    The subject has the training rows' mean features, so that no patient's prediction is stored.
    Under delayed entry there is none: nobody is scored by a curve from time zero.
    """

    def __init__(self, interpolators: Mapping[str, Interpolator]) -> None:
        self.interpolators = interpolators
        self.by_cause: list[dict[str, Any]] = []

    def summary(self, k: int) -> dict[str, Any] | None:
        """Of the k-th cause, from 0. Where causes compete, "survival" is 1 - its incidence."""
        return self.by_cause[k] if self.by_cause else None

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        model, stack = pl_module.model, pl_module.stack
        has_none = stack.cohort.arrays or "entry" in stack.cohort.traits
        if self.by_cause or has_none or not model.predicts_any_row:
            return
        average = np.zeros((len(stack.splits), 1, stack.train.width), np.float32)
        average[0, 0, : stack.widths[0]] = stack.training_rows(0).x.mean(axis=0)
        curves = pl_module.fitted.predict(
            Subjects(average, stratum=np.zeros((len(average), 1), np.intp))
        )[:1]
        if curves.has_diverged().any():  # or it could not be fitted
            return
        # Other models' anchors are patients' event times.
        has_own_anchors = isinstance(model, IntervalModel) and (
            stack.cohort.causes == 1 or "causes" in model.honours
        )
        self.by_cause = [self._read(of_cause, has_own_anchors) for of_cause in curves.by_cause]

    def _read(self, curves: Curves, with_anchors: bool) -> dict[str, Any]:
        times = np.linspace(0, curves.anchors[0, -1], CURVE_POINTS)[None]
        brackets = curves.bracket(times)
        example = {
            "follow_up": times[0, -1],
            "population": curves.population.at(times)[0].round(4).tolist(),
            "survival": {
                name: interpolator(brackets).ravel().round(4).tolist()
                for name, interpolator in self.interpolators.items()
            },
        }
        if with_anchors:
            every = np.arange(curves.anchors.shape[1])[None]
            survival = curves.at_anchors(every).ravel().round(4)
            example["anchors"] = [curves.anchors[0].tolist(), survival.tolist()]
        return example
