"""Shapley values as a weighted sum over sets of columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import comb

from survlab.arrays import Bools, Floats

MOST_EXACT = 7  # columns; all their sets are about as many as the orders below would give
_PAIRS_OF_ORDERS = 4


@dataclass(frozen=True, eq=False)
class Coalitions:
    """C sets of p columns, from the empty one to the whole.

    With v (C,) the value of each set, `v @ weights` are the columns' Shapley values. They add up to
    v[-1] - v[0].
    """

    members: Bools  # (C, p)
    weights: Floats  # (C, p)

    @classmethod
    def of(cls, columns: int) -> Self:
        return cls.exact(columns) if columns <= MOST_EXACT else cls.sampled(columns)

    @classmethod
    def exact(cls, columns: int) -> Self:
        """Σ (v(S + j) - v(S)) / (p·C(p - 1, |S|)), over the sets S without column j."""
        members = (np.arange(2**columns)[:, None] >> np.arange(columns)) % 2 == 1
        others = members.sum(axis=1, keepdims=True) - members
        return cls(members, np.where(members, 1, -1) / (columns * comb(columns - 1, others)))

    @classmethod
    def sampled(cls, columns: int, pairs: int = _PAIRS_OF_ORDERS) -> Self:
        """The mean gain from each column, over seeded orders of adding them and their reverses.

        An order with its reverse is exact for anything that involves only two columns.
        """
        random = np.random.default_rng(0)
        forward = np.array([random.permutation(columns) for _ in range(pairs)])
        turn = np.vstack([forward, columns - 1 - forward])[:, None]
        size = np.arange(columns + 1)[:, None]
        members = (turn < size).reshape(-1, columns)
        signs = (turn == size - 1).astype(float) - (turn == size)
        return cls(members, signs.reshape(-1, columns) / (2 * pairs))
