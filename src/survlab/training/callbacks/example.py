"""One subject's predicted curves, for the report's picture of the interpolators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pytorch_lightning import Callback, LightningModule, Trainer

from survlab.curves import Interpolator
from survlab.data.description import CURVE_POINTS
from survlab.metrics.scoring import has_diverged
from survlab.models.intervals import IntervalModel
from survlab.training.modules import SurvivalModule


class ExampleCurves(Callback):
    """After the test, reads the first replica's curve for a made-up subject.

    The subject has the training rows' mean features, so that no patient's prediction is stored.
    """

    def __init__(self, interpolators: Mapping[str, Interpolator]) -> None:
        self.interpolators = interpolators
        self.curves: dict[str, Any] | None = None

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, SurvivalModule)
        if self.curves:
            return
        train = pl_module.stack.train
        average = train.features[0, : train.outcomes.sizes[0]].mean(dim=0)
        curves = pl_module.predict(average.expand(len(train.features), 1, -1))[:1]
        if has_diverged(curves).any():  # or it could not be fitted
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
        if isinstance(
            pl_module.model, IntervalModel
        ):  # other models' anchors are patients' event times
            every = np.arange(curves.anchors.shape[1])[None]
            survival = curves.at_anchors(every).ravel().round(4)
            self.curves["anchors"] = [curves.anchors[0].tolist(), survival.tolist()]
