"""What the report needs to know of a metric, be it survlab's or a user's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from survlab.metrics import METRICS
from survlab.results.statistics import P_VALUES


@dataclass(frozen=True)
class ShownMetric:
    title: str
    lower_is_better: bool | None  # None if no stored job says
    bounds: tuple[float, float] = (-inf, inf)
    is_p_value: bool = False
    is_built_in: bool = False
    best_at: float | None = None  # if neither lower nor higher is better

    @property
    def can_rank(self) -> bool:
        return self.lower_is_better is not None and self.best_at is None

    @property
    def has_best(self) -> bool:
        """A p-value passes or fails a test; the largest does not mark the best model."""
        return self.can_rank and not self.is_p_value


def shown_metrics(
    names: Iterable[str], extras: Iterable[Mapping[str, Any]] = ()
) -> dict[str, ShownMetric]:
    """An entry for each of `names`. The jobs' `extras` give the direction of a user's metric.

    Where jobs disagree on a direction, the last one counts.
    """
    known = {
        name: ShownMetric(name, declared["lower_is_better"])
        for job_extras in extras
        for name, declared in (job_extras.get("metrics") or {}).items()
    }
    known |= {
        name: ShownMetric(
            metric.title,
            metric.lower_is_better,
            metric.bounds,
            is_p_value=name in P_VALUES,
            is_built_in=True,
            best_at=metric.best_at,
        )
        for name, metric in METRICS.items()
    }
    return {name: known.get(name, ShownMetric(name, None)) for name in names}
