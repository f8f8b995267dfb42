"""The rows that a model is asked to predict for."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from survlab.arrays import Ints, as_tensor, pick
from survlab.data.row_arrays import RowArrays

if TYPE_CHECKING:
    import torch


class Subjects:
    """Each replica's own n subjects.

    This is a plain class so that Lightning hands it to a step whole, and does not move it.
    """

    def __init__(
        self,
        x: ArrayLike,
        arrays: RowArrays | None = None,
        rows: Ints | None = None,
        stratum: Ints | None = None,
    ) -> None:
        self.x: NDArray[np.float32] = np.asarray(x)  # (R, n, d), preprocessed
        self.arrays = arrays  # at positions (R, n)
        self.rows = rows  # (R, n) in the cohort; None for new or made-up subjects
        self.stratum = stratum  # (R, n), if the cohort has strata

    @cached_property
    def features(self) -> torch.Tensor:
        """`x`, for a network."""
        return as_tensor(self.x)

    def only(self, chosen: Ints) -> Subjects:
        """Each replica's subjects numbered `chosen` (R, m)."""
        return Subjects(
            pick(self.x, chosen),
            self.arrays and self.arrays[np.arange(len(chosen))[:, None], chosen],
            None if self.rows is None else pick(self.rows, chosen),
            None if self.stratum is None else pick(self.stratum, chosen),
        )

    def of_replicas(self, replicas: Ints, width: int) -> Subjects:
        """Those of these replicas, which may repeat, with their first `width` features."""
        return Subjects(
            self.x[replicas, :, :width],
            self.arrays and self.arrays[replicas],
            None if self.rows is None else self.rows[replicas],
            None if self.stratum is None else self.stratum[replicas],
        )

    def with_features(self, x: NDArray[np.float32]) -> Subjects:
        """The same subjects, had they had these features (R, n, d)."""
        return Subjects(x, self.arrays, self.rows, self.stratum)
