"""Survival trees in numba. scikit-survival's are slower, and hold a whole curve in every node.

Columns are cut into at most 64 bins. A split maximises Peto's form of the log-rank statistic,
(O - E)²·(1/E_left + 1/E_right), where O and E are the left side's observed and expected events
under the node's Nelson-Aalen curve. Unlike the hypergeometric form it is a sum over subjects, so
one pass tries every cut. A leaf keeps only the drops of its Kaplan-Meier curve.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Bools, Floats, Ints, chunks, kernel
from survlab.savable import Savable

BINS = 64
MOST_DRAWS = 100_000  # of a tree's bootstrap sample, or time would grow faster than the rows
_LEAF = -1
# A node gives up after drawing this many times `candidates` columns that are constant within it.
_PATIENCE = 10


@dataclass(frozen=True, eq=False)
class Trees(Savable):
    anchors: int
    edges: NDArray[np.float32]  # (p, BINS - 1), padded with infinity
    roots: Ints
    # (nodes, 3). A fork: its column, its left child (the right is next), its last left bin.
    # A leaf: _LEAF, and the start and end of its drops.
    nodes: NDArray[np.int32]
    drop_anchor: NDArray[np.uint8]
    drop_size: NDArray[np.float32]

    def __post_init__(self) -> None:
        # The kernels check no index, and these may come from a file.
        column, first, last = self.nodes.T
        is_leaf, position = column == _LEAF, np.arange(len(column))
        is_fork = (column >= 0) & (column < len(self.edges)) & (position < first)
        has_drops = (
            (first >= 0) & (last >= 0) & (last <= min(len(self.drop_anchor), len(self.drop_size)))
        )
        sound = [
            np.where(is_leaf, has_drops, is_fork & (first < len(column) - 1)).all(),
            self.edges.shape[1] == BINS - 1,
            0 <= self.roots.min() <= self.roots.max() < len(column),
            self.drop_anchor.dtype == np.uint8 and self.drop_anchor.max(initial=0) < self.anchors,
        ]
        if not all(sound):
            raise ValueError("the nodes are not trees")

    @classmethod
    def grow(
        cls,
        x: Floats,
        time: Floats,
        event: Bools,
        anchor: Ints,
        trees: int,
        candidates: int,
        min_leaf: int,
        seed: int,
    ) -> Self:
        """`anchor` (n,) numbers, below 256, the time at which each subject's event is counted."""
        edges = np.full((x.shape[1], BINS - 1), np.inf, np.float32)
        _find_edges(np.sort(_by_column(x), axis=1), edges)
        latest_first = np.argsort(-time, kind="stable")
        # Room for the largest trees possible; memory that is never written costs nothing.
        draws = min(len(x), MOST_DRAWS)
        nodes = np.empty((trees * (2 * (draws // min_leaf) + 1), 3), np.int32)
        most_drops = trees * min(draws, int(np.count_nonzero(event)))
        roots, columns = np.empty(trees, np.intp), np.arange(x.shape[1])
        drop_anchor, drop_size = np.empty(most_drops, np.uint8), np.empty(most_drops, np.float32)
        bins, used, drops = _binned(x[latest_first], edges), 0, 0
        outcomes = time[latest_first], event[latest_first].astype(float), anchor[latest_first]
        _seed(seed)
        for some in chunks(trees, draws):  # Ctrl-C is heard only between calls
            used, drops = _grow(
                bins,
                *outcomes,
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
        anchors = int(anchor.max()) + 1
        return cls(anchors, edges, roots, nodes[:used], drop_anchor[:drops], drop_size[:drops])

    def __call__(self, x: Floats) -> Floats:
        """The trees' mean survival (anchors, n)."""
        drops, bins = np.zeros((len(x), self.anchors)), _binned(x, self.edges)
        _add_drops(bins, self.roots, self.nodes, self.drop_anchor, self.drop_size, drops)
        return np.maximum(1 - drops.cumsum(axis=1).T / len(self.roots), 0)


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
def _grow(
    bins: NDArray,
    time: Floats,
    event: Floats,
    anchor: Ints,
    draws: int,
    columns: Ints,
    candidates: int,
    min_leaf: int,
    roots: Ints,
    nodes: NDArray,
    drop_anchor: NDArray,
    drop_size: NDArray,
    used_nodes: int,
    used_drops: int,
) -> tuple[int, int]:
    """Grow a tree for each of `roots`, and return how many nodes and drops are then in use.

    Subjects come sorted from the latest time to the earliest, and stay so within each node.
    """
    n = len(time)
    rows, spare, weight = np.empty(n, np.uint32), np.empty(n, np.uint32), np.empty(n)
    jump, observed, expected = np.empty(n), np.empty(n), np.empty(n)
    histogram = np.zeros((BINS, 3))
    node = used_nodes
    for tree in range(len(roots)):
        # Until a node is grown, it holds the start and end of its rows.
        roots[tree], used_nodes = node, node + 1
        nodes[node, 1], nodes[node, 2] = 0, _bootstrap(draws, weight, rows)
        while node < used_nodes:
            start, end = nodes[node, 1], nodes[node, 2]
            node_rows = rows[start:end]
            _nelson_aalen(node_rows, time, event, weight, jump, observed, expected)
            column, cut = _LEAF, 0
            if len(node_rows) >= 2 * min_leaf:
                column, cut = _best_split(
                    bins, node_rows, observed, expected, columns, candidates, min_leaf, histogram
                )
            if column == _LEAF:
                first = used_drops
                last = _store_drops(node_rows, jump, anchor, drop_anchor, drop_size, used_drops)
                used_drops = last
            else:
                middle = start + _partition(node_rows, bins[column], cut, spare)
                first, last, used_nodes = used_nodes, cut, used_nodes + 2
                nodes[first, 1], nodes[first, 2] = start, middle
                nodes[first + 1, 1], nodes[first + 1, 2] = middle, end
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = column, first, last
            node += 1
    return used_nodes, used_drops


@kernel
def _seed(seed: int) -> None:
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator, not NumPy's)


@kernel
def _draw(below: int) -> int:
    return int(np.random.random() * below)  # noqa: NPY002


@kernel
def _bootstrap(draws: int, weight: Floats, rows: NDArray) -> int:
    """Count each subject's draws in `weight`, list the drawn ones in `rows`, and say how many."""
    for j in range(len(weight)):
        weight[j] = 0
    for _ in range(draws):
        weight[_draw(len(weight))] += 1
    drawn = 0
    for j in range(len(weight)):
        rows[drawn] = j
        drawn += weight[j] > 0
    return drawn


@kernel
def _nelson_aalen(
    rows: NDArray,
    time: Floats,
    event: Floats,
    weight: Floats,
    jump: Floats,
    observed: Floats,
    expected: Floats,
) -> None:
    """Fill in, by position in `rows`, the hazard's `jump` and the `observed` and `expected` events.

    Of several rows with one time, only the last holds that time's jump.
    """
    at_risk = deaths = 0.0
    for position, j in enumerate(rows):
        observed[position] = weight[j] * event[j]
        at_risk, deaths = at_risk + weight[j], deaths + observed[position]
        jump[position] = 0
        if position + 1 == len(rows) or time[rows[position + 1]] != time[j]:
            jump[position], deaths = deaths / at_risk, 0.0
    hazard = 0.0
    for position in range(len(rows) - 1, -1, -1):
        hazard += jump[position]
        expected[position] = weight[rows[position]] * hazard


@kernel
def _best_split(
    bins: NDArray,
    rows: NDArray,
    observed: Floats,
    expected: Floats,
    columns: Ints,
    candidates: int,
    min_leaf: int,
    histogram: Floats,
) -> tuple[int, int]:
    """The column and last left bin, or _LEAF. `histogram` is zero before and after."""
    events = 0.0
    for position in range(len(rows)):
        events += observed[position]
    best, best_column, best_cut, tried = 1e-9, _LEAF, 0, 0
    for drawn in range(min(len(columns), _PATIENCE * candidates) if events else 0):
        other = drawn + _draw(len(columns) - drawn)
        columns[drawn], columns[other] = columns[other], columns[drawn]
        row_bins, lowest, highest = bins[columns[drawn]], BINS, 0
        for position, j in enumerate(rows):
            histogram[row_bins[j], 0] += 1
            histogram[row_bins[j], 1] += observed[position] - expected[position]
            histogram[row_bins[j], 2] += expected[position]
            lowest, highest = min(lowest, row_bins[j]), max(highest, row_bins[j])
        count = excess = left = 0.0
        previous = lowest
        for current in range(lowest, highest + 1):
            if histogram[current, 0] == 0:
                continue
            spread = left * (events - left)
            is_allowed = min_leaf <= count <= len(rows) - min_leaf and spread > 1e-9
            if is_allowed and excess * excess * events > best * spread:
                best = excess * excess * events / spread
                best_column, best_cut = columns[drawn], (previous + current) // 2
            count, excess = count + histogram[current, 0], excess + histogram[current, 1]
            left, previous = left + histogram[current, 2], current
            histogram[current, 0] = histogram[current, 1] = histogram[current, 2] = 0
        tried += highest > lowest
        if tried == candidates:
            break
    return best_column, best_cut


@kernel
def _partition(rows: NDArray, bins: NDArray, cut: int, spare: NDArray) -> int:
    """Move the left side to the front, keeping each side's order; return its size."""
    left = right = 0
    for position in range(len(rows)):
        j = rows[position]
        rows[left] = spare[right] = j
        left, right = left + (bins[j] <= cut), right + (bins[j] > cut)
    for position in range(right):
        rows[left + position] = spare[position]
    return left


@kernel
def _store_drops(
    rows: NDArray, jump: Floats, anchor: Ints, drop_anchor: NDArray, drop_size: NDArray, used: int
) -> int:
    survival = 1.0
    for position in range(len(rows) - 1, -1, -1):
        if jump[position] > 0:
            drop_anchor[used], drop_size[used] = anchor[rows[position]], survival * jump[position]
            survival, used = survival * (1 - jump[position]), used + 1
    return used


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
        count = len(out) if nodes[root, 0] != _LEAF else 0
        while count:
            level, count = count, 0
            for j in moving[:level]:
                fork = node[j]
                node[j] = nodes[fork, 1] + (bins[np.uint32(nodes[fork, 0]), j] > nodes[fork, 2])
                moving[count] = j
                count += nodes[node[j], 0] != _LEAF
        for j in range(len(out)):
            for drop in range(np.uint32(nodes[node[j], 1]), np.uint32(nodes[node[j], 2])):
                out[j, drop_anchor[drop]] += drop_size[drop]
