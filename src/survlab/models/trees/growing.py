"""The loops that grow survival trees.

A split maximises Peto's form of the log-rank statistic, (O - E)²·(1/E_left + 1/E_right), where O
and E are the left side's observed and expected events under the node's Nelson-Aalen curve. Unlike
the hypergeometric form it is a sum over subjects, so one pass tries every cut.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Floats, Ints, kernel

BINS = 64
LEAF = -1
# A node gives up after drawing this many times `candidates` columns that are constant within it.
_PATIENCE = 10


class Sample(NamedTuple):
    """The n training rows, from the latest time to the earliest."""

    bins: NDArray[np.uint8]  # (p, n)
    event: Floats
    first: Ints  # as in `AtRisk`
    stop: Ints
    marks: Ints  # (n, 1), or under delayed entry (n, 2); see `Trees.grow`
    by_entry: NDArray[np.uint32]  # the rows from the latest entry on; empty without delayed entry
    summed_weight: Floats  # of the rows up to each; empty if all weigh the same


@kernel
def grow_trees(
    sample: Sample,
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

    Within each node, `rows` stay in order of time and `entrants` in order of entry.
    """
    bins, event, first_moment, stop, marks, by_entry, summed_weight = sample
    n, entrants = len(event), by_entry.copy()
    rows, spare, weight = np.empty(n, np.uint32), np.empty(n, np.uint32), np.empty(n)
    jump, observed, expected = np.empty(n), np.empty(n), np.empty(n)
    absent, missed, is_delayed = np.zeros(n), np.empty(n), len(by_entry) > 0
    histogram = np.zeros((BINS, 3))
    node = used_nodes
    for tree in range(len(roots)):
        # Until a node is grown, it holds the start and end of its rows.
        roots[tree], used_nodes = node, node + 1
        nodes[node, 1], nodes[node, 2] = 0, _bootstrap(draws, summed_weight, weight, rows)
        _list_drawn(by_entry, weight, entrants)
        while node < used_nodes:
            start, end = nodes[node, 1], nodes[node, 2]
            node_rows = rows[start:end]
            if is_delayed:
                _count_absent(node_rows, entrants[start:end], first_moment, stop, weight, absent)
            _nelson_aalen(node_rows, stop, event, weight, absent, jump, observed, expected)
            if is_delayed:
                late = entrants[start:end]
                _spare_entrants(node_rows, late, first_moment, stop, weight, jump, missed, expected)
            column, cut = LEAF, 0
            if len(node_rows) >= 2 * min_leaf:
                column, cut = _best_split(
                    bins, node_rows, observed, expected, columns, candidates, min_leaf, histogram
                )
            if column == LEAF:
                first = used_drops
                if is_delayed:
                    last = _store_shares(node_rows, weight, marks, drop_anchor, drop_size, first)
                else:
                    last = _store_drops(node_rows, jump, marks, drop_anchor, drop_size, first)
                used_drops = last
            else:
                middle = start + _partition(node_rows, bins[column], cut, spare)
                if is_delayed:
                    _partition(entrants[start:end], bins[column], cut, spare)
                first, last, used_nodes = used_nodes, cut, used_nodes + 2
                nodes[first, 1], nodes[first, 2] = start, middle
                nodes[first + 1, 1], nodes[first + 1, 2] = middle, end
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = column, first, last
            node += 1
    return used_nodes, used_drops


@kernel
def seed_trees(seed: int) -> None:
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator, not NumPy's)


@kernel
def _draw(below: int) -> int:
    return int(np.random.random() * below)  # noqa: NPY002


@kernel
def _bootstrap(draws: int, summed_weight: Floats, weight: Floats, rows: NDArray) -> int:
    """Count each subject's draws in `weight`, list the drawn ones in `rows`, and say how many."""
    for j in range(len(weight)):
        weight[j] = 0
    for _ in range(draws):
        if len(summed_weight):
            point = np.random.random() * summed_weight[-1]  # noqa: NPY002
            weight[np.searchsorted(summed_weight, point)] += 1
        else:
            weight[_draw(len(weight))] += 1
    drawn = 0
    for j in range(len(weight)):
        rows[drawn] = j
        drawn += weight[j] > 0
    return drawn


@kernel
def _list_drawn(order: NDArray, weight: Floats, rows: NDArray) -> None:
    drawn = 0
    for j in order:
        rows[drawn] = j
        drawn += 1 if weight[j] else 0


@kernel
def _count_absent(
    rows: NDArray, entrants: NDArray, first: Ints, stop: Ints, weight: Floats, absent: Floats
) -> None:
    """By position in `rows`, the weight that has yet to enter at that row's last moment."""
    total, later = 0.0, 0
    for position, j in enumerate(rows):
        while later < len(entrants) and first[entrants[later]] >= stop[j]:
            total, later = total + weight[entrants[later]], later + 1
        absent[position] = total


@kernel
def _nelson_aalen(
    rows: NDArray,
    stop: Ints,
    event: Floats,
    weight: Floats,
    absent: Floats,
    jump: Floats,
    observed: Floats,
    expected: Floats,
) -> None:
    """Fill in, by position in `rows`, the hazard's `jump` and the `observed` and `expected` events.

    Of several rows with one last moment, only the last holds that moment's jump.
    """
    staying = deaths = 0.0
    for position, j in enumerate(rows):
        observed[position] = weight[j] * event[j]
        staying, deaths = staying + weight[j], deaths + observed[position]
        is_last = position + 1 == len(rows) or stop[rows[position + 1]] != stop[j]
        jump[position] = is_last * deaths / max(staying - absent[position], 1.0)
        deaths -= is_last * deaths
    hazard = 0.0
    for position in range(len(rows) - 1, -1, -1):
        hazard += jump[position]
        expected[position] = weight[rows[position]] * hazard


@kernel
def _spare_entrants(
    rows: NDArray,
    entrants: NDArray,
    first: Ints,
    stop: Ints,
    weight: Floats,
    jump: Floats,
    missed: Floats,
    expected: Floats,
) -> None:
    """Take out of `expected` the hazard that each row `missed` before its entry."""
    hazard, position = 0.0, len(rows) - 1
    for j in entrants[::-1]:
        while position >= 0 and stop[rows[position]] <= first[j]:
            hazard, position = hazard + jump[position], position - 1
        missed[j] = hazard
    for position, j in enumerate(rows):
        expected[position] -= weight[j] * missed[j]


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
    """The column and last left bin, or LEAF. `histogram` is zero before and after."""
    events = 0.0
    for position in range(len(rows)):
        events += observed[position]
    best, best_column, best_cut, tried = 1e-9, LEAF, 0, 0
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
    rows: NDArray, jump: Floats, marks: Ints, drop_anchor: NDArray, drop_size: NDArray, used: int
) -> int:
    survival = 1.0
    for position in range(len(rows) - 1, -1, -1):
        if jump[position] > 0:
            drop_anchor[used], drop_size[used] = marks[rows[position], 0], survival * jump[position]
            survival, used = survival * (1 - jump[position]), used + 1
    return used


@kernel
def _store_shares(
    rows: NDArray, weight: Floats, marks: Ints, drop_anchor: NDArray, drop_size: NDArray, used: int
) -> int:
    """For each of its rows' marks, the share of the leaf's draws that have it."""
    total, start = 0.0, used
    for j in rows:
        total += float(weight[j])
        for mark in marks[j]:
            if not mark:
                continue
            drop = start
            while drop < used and drop_anchor[drop] != mark:
                drop += 1
            if drop == used:
                drop_anchor[drop], drop_size[drop], used = mark, 0, used + 1
            drop_size[drop] += weight[j]
    for drop in range(start, used):
        drop_size[drop] /= total
    return used
