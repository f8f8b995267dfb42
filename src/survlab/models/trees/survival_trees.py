"""Survival trees in numba. scikit-survival's are slower, and hold a whole curve in every node.

Columns are cut into at most 64 bins, and `growing.py` has the rule for a split. A leaf keeps only
the drops of its Kaplan-Meier curve; or under delayed entry, the share of its rows with each mark.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Floats, Ints, chunks, kernel
from survlab.curves import Outcomes
from survlab.models.trees.growing import BINS, LEAF, Sample, grow_trees, seed_trees
from survlab.regression.at_risk import AtRisk
from survlab.savable import Savable

MOST_DRAWS = 100_000  # of a tree's bootstrap sample, or time would grow faster than the rows


@dataclass(frozen=True, eq=False)
class Trees(Savable):
    anchors: int
    edges: NDArray[np.float32]  # (p, BINS - 1), padded with infinity
    roots: Ints
    # (nodes, 3). A fork: its column, its left child (the right is next), its last left bin.
    # A leaf: LEAF, and the start and end of its drops.
    nodes: NDArray[np.int32]
    drop_anchor: NDArray[np.uint8 | np.uint16]
    drop_size: NDArray[np.float32]

    def __post_init__(self) -> None:
        # The kernels check no index, and these may come from a file.
        column, first, last = self.nodes.T
        is_leaf, position = column == LEAF, np.arange(len(column))
        is_fork = (column >= 0) & (column < len(self.edges)) & (position < first)
        has_drops = (
            (first >= 0) & (last >= 0) & (last <= min(len(self.drop_anchor), len(self.drop_size)))
        )
        sound = [
            np.where(is_leaf, has_drops, is_fork & (first < len(column) - 1)).all(),
            self.edges.shape[1] == BINS - 1,
            0 <= self.roots.min() <= self.roots.max() < len(column),
            self.drop_anchor.dtype in (np.uint8, np.uint16),
            self.drop_anchor.max(initial=0) < self.anchors,
        ]
        if not all(sound):
            raise ValueError("the nodes are not trees")

    @classmethod
    def grow(
        cls,
        x: Floats,
        outcomes: Outcomes,
        marks: Ints,
        trees: int,
        candidates: int,
        min_leaf: int,
        seed: int,
    ) -> Self:
        """`marks` (n, 1) numbers the time at which each row's event is counted.

        Under delayed entry a row has two `marks` (n, 2), of which zero is none. A row is drawn
        into a tree's sample in proportion to its weight, so no leaf holds a row's own weight.
        """
        edges = np.full((x.shape[1], BINS - 1), np.inf, np.float32)
        _find_edges(np.sort(_by_column(x), axis=1), edges)
        sample = _sample(x, edges, outcomes, marks)
        # Room for the largest trees possible; memory that is never written costs nothing.
        draws, anchors = min(len(x), MOST_DRAWS), int(marks.max()) + 1
        nodes = np.empty((trees * (2 * (draws // min_leaf) + 1), 3), np.int32)
        most_drops = trees * draws * marks.shape[1]
        roots, columns = np.empty(trees, np.intp), np.arange(x.shape[1])
        drop_anchor = np.empty(most_drops, np.uint16 if len(sample.by_entry) else np.uint8)
        drop_size, used, drops = np.empty(most_drops, np.float32), 0, 0
        seed_trees(seed)
        for some in chunks(trees, draws):  # Ctrl-C is heard only between calls
            used, drops = grow_trees(
                sample,
                draws,
                columns,
                candidates,
                min_leaf,
                roots[some],
                nodes,
                drop_anchor,
                drop_size,
                used,
                drops,
            )
        return cls(anchors, edges, roots, nodes[:used], drop_anchor[:drops], drop_size[:drops])

    def __call__(self, x: Floats) -> Floats:
        """The trees' mean survival (anchors, n), if their leaves hold drops."""
        return np.maximum(1 - self.sums(x).cumsum(axis=1).T / len(self.roots), 0)

    def sums(self, x: Floats) -> Floats:
        """What each subject's leaves hold, summed over the trees, (n, anchors)."""
        drops, bins = np.zeros((len(x), self.anchors)), _binned(x, self.edges)
        _add_drops(bins, self.roots, self.nodes, self.drop_anchor, self.drop_size, drops)
        return drops


def _sample(x: Floats, edges: NDArray, outcomes: Outcomes, marks: Ints) -> Sample:
    order = np.argsort(-outcomes.time[0], kind="stable")
    rows = outcomes.only(order[None])
    (time,), (event,), (entry,), (weight,) = rows.time, rows.event, rows.entry, rows.weight
    at_risk = AtRisk(time, event, entry)
    return Sample(
        _binned(x[order], edges),
        event.astype(float),
        at_risk.first,
        at_risk.stop,
        marks[order],
        np.argsort(-entry if entry.any() else [], kind="stable").astype(np.uint32),
        weight.cumsum() if np.ptp(weight) else np.empty(0),
    )


def _binned(x: Floats, edges: NDArray) -> NDArray[np.uint8]:
    """The bin of each value of `x` (n, p), as (p, n)."""
    bins = np.empty((len(edges), len(x)), np.uint8)
    _bin(_by_column(x.reshape(len(x), len(edges))), edges, bins)
    return bins


def _by_column(x: Floats) -> NDArray[np.float32]:
    return np.ascontiguousarray(x.T, np.float32)


@kernel
def _find_edges(ascending: NDArray, edges: NDArray) -> None:
    """Midpoints between neighbouring values, at about equal steps of rank."""
    n = ascending.shape[1]
    for column in range(len(edges)):
        values, found = ascending[column], 0
        for rank in range(1, n):
            if values[rank] > values[rank - 1] and rank * (BINS - 1) > found * n:
                edges[column, found] = (values[rank - 1] + values[rank]) / 2
                found += 1


@kernel
def _bin(x: NDArray, edges: NDArray, bins: NDArray) -> None:
    for column in range(len(x)):
        for row in range(x.shape[1]):
            below = 0
            for edge in range(BINS - 1):
                below += edges[column, edge] < x[column, row]
            bins[column, row] = below


@kernel
def _add_drops(
    bins: NDArray,
    roots: Ints,
    nodes: NDArray,
    drop_anchor: NDArray,
    drop_size: NDArray,
    out: Floats,
) -> None:
    # All subjects go down a level at a time, so that none waits for a mispredicted branch.
    node, moving = np.empty(len(out), np.uint32), np.empty(len(out), np.uint32)
    for root in roots:
        for j in range(len(out)):
            node[j], moving[j] = root, j
        count = len(out) if nodes[root, 0] != LEAF else 0
        while count:
            level, count = count, 0
            for j in moving[:level]:
                fork = node[j]
                node[j] = nodes[fork, 1] + (bins[np.uint32(nodes[fork, 0]), j] > nodes[fork, 2])
                moving[count] = j
                count += nodes[node[j], 0] != LEAF
        for j in range(len(out)):
            for drop in range(np.uint32(nodes[node[j], 1]), np.uint32(nodes[node[j], 2])):
                out[j, drop_anchor[drop]] += drop_size[drop]
