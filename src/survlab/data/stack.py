"""A stack of replicas, each preprocessed from its own training rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from survlab.arrays import Ints, chunks, pick
from survlab.curves import Outcomes
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.screening import Screen, fit_preprocessor
from survlab.data.splits import Split
from survlab.data.training_rows import TrainingRows
from survlab.metrics import Observed, scoring_grid

STACK_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class Subset:
    """The training, validation or test rows of every replica, padded with zeros."""

    features: torch.Tensor  # (R, n, d)
    outcomes: Outcomes

    def features_of(self, rows: Ints) -> torch.Tensor:
        """Each replica's own `rows` (R, m)."""
        return torch.from_numpy(pick(self.features.numpy(), rows))


class Stack:
    """Replicas that train together. `preprocessors` are fitted here unless they are given."""

    def __init__(
        self,
        cohort: Cohort,
        splits: Sequence[Split],
        screen: Screen | None = None,
        preprocessors: Sequence[Preprocessor] = (),
    ) -> None:
        self.cohort, self.splits, self.screen = cohort, splits, screen
        self.replicas = [split.replica for split in splits]
        self.preprocessors = preprocessors or [
            fit_preprocessor(cohort, split.train, screen) for split in splits
        ]
        self.widths = [preprocessor.width for preprocessor in self.preprocessors]
        # Rows that a loss sees go latest first, and batches keep that order: the Cox loss sorts
        # every batch, which is then several times faster.
        self.train = self._subset([self._latest_first(split.train) for split in splits])
        self.val = self._subset([self._latest_first(split.val) for split in splits])
        self.test = self._subset([split.test for split in splits])

    @property
    def scored(self) -> dict[str, Subset]:
        """The test rows, and the validation rows if the split has them for every model."""
        first = self.splits[0]
        subsets = {"test": self.test} if len(first.test) else {}
        return subsets | ({} if first.val_is_inner else {"val": self.val})

    @cached_property
    def observed(self) -> dict[str, Observed]:
        """What `val` and `test` are scored against.

        Under random splits the grid and the censoring weights come from all of a replica's rows,
        and otherwise from the scored rows. So nothing that is learned or chosen may use them.
        """
        if not self.splits[0].is_random:
            known = [split.without_early_stopping.train for split in self.splits]
            limit = np.array([[self.cohort.time[rows].max()] for rows in known])
            return {
                name: Observed.on_its_own(own.outcomes, limit) for name, own in self.scored.items()
            }
        everyone = self.cohort.outcomes([split.rows for split in self.splits])
        grid, censoring = scoring_grid(everyone), everyone.censoring
        return {
            name: Observed.of(own.outcomes, grid, censoring) for name, own in self.scored.items()
        }

    def training_rows(self, r: int) -> TrainingRows:
        """Those of the r-th replica here, in the order of `train`."""
        rows = self._latest_first(self.splits[r].train)
        preprocessor, split = self.preprocessors[r], self.splits[r]
        return TrainingRows(self.cohort, rows, preprocessor, self.screen, split.replica, split.val)

    def _latest_first(self, rows: Ints) -> Ints:
        return rows[np.argsort(-self.cohort.time[rows], kind="stable")]

    def _subset(self, rows: Sequence[Ints]) -> Subset:
        features = np.zeros((len(rows), max(map(len, rows)), max(1, *self.widths)), np.float32)
        for padded, own, preprocessor in zip(features, rows, self.preprocessors, strict=True):
            for part in chunks(len(own), self.cohort.design.width // 16):
                encoded = preprocessor.transform(self.cohort.design, own[part])
                padded[part][: len(encoded), : preprocessor.width] = encoded
        return Subset(torch.from_numpy(features), self.cohort.outcomes(rows))


def group_into_stacks(
    splits: Sequence[Split], batch_size: int | None, bytes_each: int
) -> Iterator[tuple[Split, ...]]:
    """Group splits with equally many batches, as many as fit in `STACK_BYTES`."""
    by_batches = defaultdict(list)
    for split in splits:
        by_batches[-(-len(split.train) // batch_size) if batch_size else 1].append(split)
    most = max(1, STACK_BYTES // bytes_each)
    for group in by_batches.values():
        for start in range(0, len(group), most):
            yield tuple(group[start : start + most])
