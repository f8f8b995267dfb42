"""A model that is asked about a few times need not work out its curves at all its anchors."""

from dataclasses import replace

import numpy as np

from survlab.arrays import SAME_TIME, Floats
from survlab.curves.brackets import AROUND
from survlab.models.base import CauseSpecificFits, Fitted
from survlab.models.meta.ensemble import Mixture


def narrowed(model: Fitted, times: Floats) -> Fitted:
    """The same curves at `times`, with less work. At other times they mean nothing."""
    if isinstance(model, CauseSpecificFits):
        anchors = _needed(model.combiner.anchors, times, builds_up=True)
        return replace(model, combiner=replace(model.combiner, anchors=anchors))
    if isinstance(model, Mixture):
        anchors = _needed(model.anchor_times, times, builds_up=model.averages_hazards)
        parts = [replace(part, model=narrowed(part.model, anchors.ravel())) for part in model.parts]
        return replace(model, parts=parts, anchor_times=anchors)
    return model


def _needed(anchors: Floats, times: Floats, *, builds_up: bool) -> Floats:
    """Of `anchors` (R, A), those around `times`; and all before, if a curve `builds_up` on them."""
    intervals = np.array(
        [own.searchsorted(times * (1 + SAME_TIME), "right") - 1 for own in anchors]
    )
    around = np.add.outer(np.unique(intervals), AROUND).clip(0, anchors.shape[1] - 1)
    return anchors[:, np.arange(around.max() + 1) if builds_up else np.union1d(0, around)]
