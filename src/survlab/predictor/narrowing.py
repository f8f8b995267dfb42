"""A model that is asked about a few times need not work out its curves at all its anchors."""

from dataclasses import replace

import numpy as np

from survlab.arrays import SAME_TIME, Floats, Ints
from survlab.curves.brackets import AROUND
from survlab.models.base import CauseSpecificFits, Fitted
from survlab.models.linear.probit_smooth import ProbitCurves
from survlab.models.meta.ensemble import Mixture
from survlab.models.per_replica import CurveFit, CurveFits
from survlab.models.trees.forest import SpannedTrees


def narrowed(model: Fitted, times: Floats) -> Fitted:
    """The same curves at `times`, with less work. At other times they mean nothing."""
    if isinstance(model, CauseSpecificFits):
        anchors = model.combiner.anchors[:, _needed(model.combiner.anchors, times, builds_up=True)]
        return replace(model, combiner=replace(model.combiner, anchors=anchors))
    if isinstance(model, Mixture):
        kept = _needed(model.anchor_times, times, builds_up=model.averages_hazards)
        anchors = model.anchor_times[:, kept]
        parts = [replace(part, model=narrowed(part.model, anchors.ravel())) for part in model.parts]
        return replace(model, parts=parts, anchor_times=anchors)
    if isinstance(model, CurveFits):
        return replace(model, fits=[fit and _narrowed_fit(fit, times) for fit in model.fits])
    return model


def _narrowed_fit(fit: CurveFit, times: Floats) -> CurveFit:
    kept, curves = _needed(fit.anchors[None], times, builds_up=False), fit.survival
    if isinstance(curves, SpannedTrees):
        forest = SpannedTrees(curves.trees, curves.span[kept], curves.share[kept])
        return CurveFit(fit.anchors[kept], forest)
    if isinstance(curves, ProbitCurves):
        return CurveFit(fit.anchors[kept], replace(curves, levels=curves.levels[kept]))
    return fit


def _needed(anchors: Floats, times: Floats, *, builds_up: bool) -> Ints:
    """Which `anchors` (R, A) are around `times`; and all before, if a curve `builds_up`."""
    intervals = np.array(
        [own.searchsorted(times * (1 + SAME_TIME), "right") - 1 for own in anchors]
    )
    around = np.add.outer(np.unique(intervals), AROUND).clip(0, anchors.shape[1] - 1)
    return np.arange(around.max() + 1) if builds_up else np.union1d(0, around)
