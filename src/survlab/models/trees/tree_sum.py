"""LightGBM's trees as plain arrays, so that a saved model loads without LightGBM's own parser."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survlab.arrays import Floats, Ints, kernel
from survlab.savable import Savable

_LEAF = -1


@dataclass(frozen=True, eq=False)
class TreeSum(Savable):
    """The sum of one leaf from each tree. The first `trees` nodes are the roots."""

    trees: int
    column: Ints  # (nodes,), or _LEAF
    left: Ints  # (nodes,); the right child is the next node
    value: Floats  # (nodes,): a fork's largest value that goes left, or a leaf's score

    def __post_init__(self) -> None:
        # The kernel checks no index, and these may come from a file.
        count, forks = len(self.value), np.flatnonzero(self.column != _LEAF)
        fits = len(self.column) == len(self.left) == count >= self.trees
        children = self.left[forks]
        if not (fits and (forks < children).all() and (children < count - 1).all()):
            raise ValueError("the nodes are not trees")

    @classmethod
    def of(cls, dump: dict[str, Any]) -> Self:
        """From `Booster.dump_model()`, for columns that are numbers with no gaps."""
        nodes = [tree["tree_structure"] for tree in dump["tree_info"]]
        trees, rows = len(nodes), []
        for node in nodes:  # breadth first: the list grows as it is read
            if "leaf_value" in node:
                rows.append((_LEAF, 0, node["leaf_value"]))
            else:
                rows.append((node["split_feature"], len(nodes), node["threshold"]))
                nodes += [node["left_child"], node["right_child"]]
        column, left, value = np.array(rows).T
        return cls(trees, column.astype(np.intp), left.astype(np.intp), value.copy())

    def __call__(self, x: Floats) -> Floats:
        used, column = np.unique(self.column.clip(0), return_inverse=True)
        column[self.column == _LEAF] = _LEAF
        total = np.zeros(len(x))
        _add_leaves(x.take(used, axis=1), self.trees, column, self.left, self.value, total)
        return total


@kernel
def _add_leaves(
    x: Floats, trees: int, column: Ints, left: Ints, value: Floats, out: Floats
) -> None:
    for j in range(len(x)):
        for root in range(trees):
            node = root
            while column[node] != _LEAF:
                node = left[node] + (x[j, column[node]] > value[node])
            out[j] += value[node]
