"""What every model offers: learning from a stack of replicas, and predicting curves.

A model is its settings and what it has learned. It holds no rows and does not import Lightning,
so that it can be saved as it is and load quickly; `training/` has the loops that fit it.
"""

from abc import ABC, abstractmethod
from typing import Any

import torch

from survlab.curves import Curves
from survlab.data.splits import Split
from survlab.data.stack import Stack
from survlab.savable import Savable


class SurvivalModel(Savable, ABC):
    """R independent models of one kind, one for each replica of a stack."""

    batch_size: int | None = None  # None: all training rows in one step
    stops_early = False  # whether it needs validation rows
    interp = "km"  # the interpolator that its predictions use unless another is asked for
    revision: int | None = None  # raised by a release that changes this model's results alone
    status = ""  # how far the fit is, for the progress bar

    def __init__(self) -> None:
        self.notes: dict[int, str] = {}  # by replica, what the user should know of its fit
        self.chosen: dict[int, dict[str, Any]] = {}  # by replica, tuned values and weights

    @abstractmethod
    def predict(self, features: torch.Tensor) -> Curves:
        """Each replica's curves for its own `features` (R, n, d), on any device."""

    def working_bytes(self, split: Split, features: int) -> int:
        """Roughly the memory that one replica needs beside its data, to decide how many stack."""
        return 0

    def replica_bytes(self, split: Split, features: int) -> int:
        """`working_bytes` and the data."""
        return 4 * len(split.rows) * (features + 1) + self.working_bytes(split, features)

    def check_savable(self) -> None:
        """Raise, before any fitting, if the fitted model could not be saved."""


class DirectModel(SurvivalModel):
    """The family that is fitted in one go, with no epochs and no optimiser."""

    @abstractmethod
    def fit(self, stack: Stack) -> None:
        """Learn from `stack.train`."""
