"""What a model's curves are of, in the words of the pages and their axes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from survlab.arrays import Floats


@dataclass(frozen=True)
class Quantity:
    cause: str | None = None  # one of several that compete
    is_cause_specific: bool = False  # other kinds of event were counted as censored
    is_since_entry: bool = False

    @property
    def name(self) -> str:
        if self.cause is not None:
            return f"incidence of {cause_name(self.cause)}"
        return "cause-specific survival" if self.is_cause_specific else "survival"

    @property
    def estimator(self) -> str:
        """Of its curve without a model."""
        return "Kaplan-Meier" if self.cause is None else "Aalen-Johansen"

    @property
    def time(self) -> str:
        return "time since entry" if self.is_since_entry else "time"

    def at(self, time: float) -> str:
        return f"{time:g} after entry" if self.is_since_entry else f"{time:g}"

    def drawn(self, stored: ArrayLike) -> Floats:
        """An incidence is stored as one minus itself, so that it falls like survival."""
        values = np.asarray(stored, float)
        return values if self.cause is None else 1 - values


def cause_name(cause: str) -> str:
    """For a sentence, in which a bare code such as 2 would read as a quantity."""
    return cause if cause[:1].isalpha() else f"cause {cause}"
