"""A stack of replicas: each one's row numbers, and the preprocessing of its training rows."""

import hashlib
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Ints, chunks, pad
from survlab.curves import Outcomes
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.screening import Screen, fit_preprocessor
from survlab.data.splits import Split
from survlab.data.subjects import Subjects
from survlab.data.training_rows import TrainingRows
from survlab.metrics import Observed, scoring_grid


class Subset(Subjects):
    """The training, validation or test rows of every replica, padded to one length."""

    rows: Ints

    def __init__(
        self, cohort: Cohort, rows: Sequence[Ints], preprocessors: Sequence[Preprocessor]
    ) -> None:
        self._design, self._preprocessors = cohort.design, preprocessors
        self.rows, self.outcomes = pad(rows), cohort.outcomes(rows)
        self.arrays = cohort.arrays and cohort.arrays[self.rows]
        self.stratum = None if cohort.stratum is None else self.outcomes.stratum

    def with_outcomes(self, outcomes: Outcomes) -> Subset:
        """The same rows, which share any features that have been made."""
        other = copy(self)
        other.outcomes = outcomes
        return other

    @property
    def width(self) -> int:
        """Of the widest replica's features. With none there is one column of zeros."""
        return max(1, *(preprocessor.width for preprocessor in self._preprocessors))

    @cached_property
    def x(self) -> NDArray[np.float32]:  # type: ignore[override]
        """(R, n, width), with zeros as padding. It is made only if a model asks for it."""
        features = np.zeros((*self.rows.shape, self.width), np.float32)
        for r, preprocessor in enumerate(self._preprocessors):
            rows = self.rows[r, : self.outcomes.sizes[r]]
            for part in chunks(len(rows), self._design.width // 16):
                encoded = preprocessor.transform(self._design, rows[part])
                features[r, part][: len(encoded), : preprocessor.width] = encoded
        return features


class Stack:
    """Replicas that train together. `preprocessors` are fitted here unless they are given."""

    def __init__(
        self,
        cohort: Cohort,
        splits: Sequence[Split],
        screen: Screen | None = None,
        preprocessors: Sequence[Preprocessor] = (),
        horizon: float | None = None,
    ) -> None:
        self.cohort, self.splits, self.screen, self.horizon = cohort, splits, screen, horizon
        self.replicas = [split.replica for split in splits]
        self.preprocessors = preprocessors or [
            fit_preprocessor(cohort, split.train, screen) for split in splits
        ]
        self.widths = [preprocessor.width for preprocessor in self.preprocessors]
        # Rows that a loss sees go latest first, and batches keep that order, as a Cox loss needs.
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
        """What the reported scores of `val` and `test` are against.

        Under random splits the grid and the censoring weights come from all of a replica's rows,
        and otherwise from the scored rows. So nothing that is learned or chosen may use them.
        """
        outcomes = {name: subset.outcomes for name, subset in self.scored.items()}
        if self.splits[0].is_random:
            everyone = self.cohort.outcomes([split.rows for split in self.splits])
            return {name: self._among(scored, everyone) for name, scored in outcomes.items()}
        if self.horizon:
            return {name: Observed.at_horizon(o, self.horizon) for name, o in outcomes.items()}
        limit = self._known.since_entry.time.max(axis=1, keepdims=True)
        return {name: Observed.on_its_own(scored, limit) for name, scored in outcomes.items()}

    @cached_property
    def observed_for_monitoring(self) -> Observed:
        """`val`, with a grid and censoring weights that owe nothing to the test rows."""
        return self._among(self.val.outcomes, self._known)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data, and of the rows and the columns that each replica learns from."""
        digest = hashlib.sha256(self.cohort.fingerprint.encode())
        for split, preprocessor in zip(self.splits, self.preprocessors, strict=True):
            for numbers in (split.train, split.val, preprocessor.positions(self.cohort.design)):
                digest.update(np.append(numbers, -1).astype(np.int64).data)
        return digest.hexdigest()[:16]

    def by_cause(self) -> Iterator[Stack]:
        """For each cause, the same stack with the other causes as censorings."""
        for cohort in self.cohort.by_cause:
            yield Stack(cohort, self.splits, self.screen, self.preprocessors, self.horizon)

    def training_rows(self, r: int) -> TrainingRows:
        """Those of the r-th replica here, in the order of `train`."""
        split, rows = self.splits[r], self.train.rows[r, : self.train.outcomes.sizes[r]]
        return TrainingRows(
            self.cohort, rows, self.preprocessors[r], self.screen, split.replica, split.val
        )

    @property
    def _known(self) -> Outcomes:
        return self.cohort.outcomes([split.known for split in self.splits])

    def _among(self, scored: Outcomes, cohort: Outcomes) -> Observed:
        if self.horizon:
            return Observed.at_horizon(scored, self.horizon, cohort)
        return Observed.of(scored, scoring_grid(cohort), cohort.censoring)

    def _latest_first(self, rows: Ints) -> Ints:
        """Within each stratum, and the last stratum first."""
        keys = self.cohort.time, self.cohort.stratum
        return rows[np.lexsort([-key[rows] for key in keys if key is not None])]

    def _subset(self, rows: Sequence[Ints]) -> Subset:
        return Subset(self.cohort, rows, self.preprocessors)
