"""What was asked of `describe` or `extrapolate`, and round times where nothing was."""

from typing import Annotated, Any

import numpy as np
import pydantic

from survlab.arrays import Floats
from survlab.data.outcome import Moment
from survlab.errors import SurvlabError

_MOST_TIMES, _MOST_STEPS = 100, 8


def _as_times(value: Any) -> list[Any]:
    return [] if value is None else np.ravel(value).tolist()


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(coerce_numbers_to_str=True))
class Question:
    by: str | None = None
    times: Annotated[
        list[Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]],
        pydantic.Field(max_length=_MOST_TIMES),
        pydantic.BeforeValidator(_as_times),
    ] = pydantic.Field(default_factory=list)
    horizon: Moment = None
    given: Moment = None

    def __post_init__(self) -> None:
        if self.asked and min(self.asked) <= (self.given or 0):
            least = f"given={self.given:g}, on the same scale" if self.given else "zero"
            raise SurvlabError(f"times and horizon must be after {least}.")

    @property
    def asked(self) -> list[float]:
        return [*self.times, *([] if self.horizon is None else [self.horizon])]

    def ticks(self, start: float, end: float) -> Floats:
        """Even, round times that cover `start` to `end`.

        Where it suits, they count in the last time that was asked for, such as 365 or 12.
        """
        least = (end - start) / _MOST_STEPS
        steps = [10 ** np.floor(np.log10(least)) * factor for factor in (1, 2, 2.5, 5, 10)]
        if self.asked and not start:
            units = max(self.asked), min(self.asked)
            own = [unit * factor for factor in (1, 2, 5, 1 / 2, 1 / 5) for unit in units]
            steps = [step for step in own if least <= step <= 2.5 * least] + steps
        step = next(step for step in steps if step >= least)
        counts = np.arange(np.floor(start / step + 1e-9), np.ceil(end / step - 1e-9) + 1)
        return np.array([float(f"{count * step:.12g}") for count in counts])
