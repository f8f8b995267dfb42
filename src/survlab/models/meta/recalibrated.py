"""Any fitted model, with another cohort's baseline hazard and perhaps its slope."""

from dataclasses import dataclass

import numpy as np

from survlab.arrays import Floats
from survlab.curves import SMALLEST_SURVIVAL, Curves
from survlab.curves.baseline import Baseline
from survlab.curves.incidences import Combiner
from survlab.curves.interpolators import BUILT_IN
from survlab.data.subjects import Subjects
from survlab.models.base import Fitted

_INTERVALS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class Recalibrated(Fitted):
    """For each cause, a Cox model of one term: the `log_hazards` of the `original` at `time`.

    Its hazards are proportional, whatever those of the original were. It is a stack of one.
    """

    original: Fitted
    original_interp: str
    time: float
    slopes: tuple[float, ...]
    baselines: tuple[Baseline, ...]
    combiner: Combiner | None  # if causes compete

    def predict(self, subjects: Subjects) -> Curves:
        terms = log_hazards(self.original.predict(subjects), self.original_interp, self.time)
        causes = zip(self.baselines, self.slopes, terms, strict=True)
        curves = [baseline.curves(slope * term) for baseline, slope, term in causes]
        return self.combiner(curves, self.interp) if self.combiner else curves[0]


def log_hazards(curves: Curves, interp: str, time: float) -> Floats:
    """The log of each cause's own cumulative hazard at `time`, (K, 1, n).

    With one cause that is log(-log S). Several share each short interval's hazard as they share
    its risk.
    """
    times = np.linspace(0, time, _INTERVALS + 1)[None]
    risks = curves.interval_risks(times, BUILT_IN[interp])
    of_any = risks.sum(axis=0)
    hazard = -np.log1p(-np.minimum(of_any, 1 - SMALLEST_SURVIVAL))
    shares = np.divide(risks, of_any, out=np.zeros(risks.shape), where=of_any != 0)
    return np.log(np.maximum((shares * hazard).sum(axis=2), SMALLEST_SURVIVAL))
