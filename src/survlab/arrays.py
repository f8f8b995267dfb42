"""Arrays whose first axis is the replica.

Shapes in docstrings use R for replicas, n for subjects, d for features, T for times asked,
A for anchors with time zero, B for anchors without it and K for causes.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, update_wrapper
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

# Times this close, relatively, are one time. Otherwise a change of unit could round a computed
# anchor to the other side of an observed time that it equals.
SAME_TIME = 1e-12
_TIED = 1.5e-8  # relatively; R's tolerance for recorded times that differ only by rounding
_CACHED_CELLS = 2**18


def kernel[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    """Compile a loop with numba: once per installation, or in each process if it cannot be kept."""
    return cast(Function, update_wrapper(_Kernel(function, options), function))


def summing_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """A `kernel` whose sums may be reordered, which lets them use vector instructions."""
    return kernel(function, fastmath={"reassoc", "nsz"})


@dataclass(eq=False)
class _Kernel:
    """numba takes half a second to start, so it is not imported until a kernel is called."""

    function: Any
    options: dict[str, Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        import numba

        known = self.function.__globals__
        for name in self.function.__code__.co_names:  # numba can call only what it has compiled
            if isinstance(known.get(name), _Kernel) and known[name] is not self:
                known[name] = known[name].compiled
        jit = partial(numba.njit, self.function, error_model="numpy", **self.options)
        try:
            return jit(cache=True)
        except RuntimeError:  # numba found no folder that it can write to
            return jit()


def as_tensor(array: NDArray) -> torch.Tensor:
    """It shares the array's memory. torch takes a second to import, and only networks need it."""
    import torch

    with torch.inference_mode(False):  # it may be made during a test, and trained on later
        return torch.from_numpy(array)


def is_tensor(value: Any) -> bool:
    """Without importing torch: until that is done there can be no tensor."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


@dataclass(frozen=True, eq=False)
class Stacked:
    """A record whose arrays all have a leading replica axis, so that it can be sliced along it."""

    def __getitem__(self, replicas: slice | Ints) -> Self:
        def sliced(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(sliced, value))
            return value if isinstance(value, int | str | None) else value[replicas]

        return replace(self, **{f.name: sliced(getattr(self, f.name)) for f in fields(self)})


def chunks(replicas: int, cells_each: int) -> Iterator[slice]:
    """Runs of replicas whose working arrays fit the processor's cache; at least one replica."""
    size = max(1, _CACHED_CELLS // max(1, cells_each))
    return (slice(start, start + size) for start in range(0, replicas, size))


def pick(table: NDArray, index: Ints) -> NDArray:
    """`table[r, index[r, k]]` for every replica r: (R, m, ...) and (R, k) give (R, k, ...)."""
    return table[np.arange(len(index))[:, None], index]


def pad(rows: Sequence[NDArray], *, repeat_last: bool = False) -> NDArray:
    """Stack vectors of unequal length, filling with zeros or with each one's last value."""
    stack = np.zeros((len(rows), max(map(len, rows))), rows[0].dtype)
    for padded, row in zip(stack, rows, strict=True):
        padded[: len(row)] = row
        if repeat_last:
            padded[len(row) :] = row[-1]
    return stack


def without_rounding_noise(doubles: Floats) -> Floats:
    """Round to single precision and back.

    Vectorised code rounds an element by its position in the array. Left in, that noise would
    break ties between identical subjects, and scores would depend on the order of the rows.
    """
    return doubles.astype(np.float32).astype(float)


def with_near_ties_tied(time: Floats) -> Floats:
    """Each run of times that rounding alone parts, as in 70.1 - 70 and 60.1 - 60, is its first."""
    distinct, position = np.unique(time, return_inverse=True)
    starts_run = np.diff(distinct, prepend=-np.inf) > _TIED * distinct
    return distinct[starts_run][starts_run.cumsum() - 1][position]


def count_up_to(ascending: Floats, times: Floats) -> Ints:
    """How many of a replica's `ascending` (R, m) are at or before each of its `times` (R, T)."""
    return _count_below(ascending, times * (1 + SAME_TIME) + np.finfo(float).tiny)


def count_before(ascending: Floats, times: Floats) -> Ints:
    """How many of a replica's `ascending` (R, m) are strictly before each of its `times` (R, T)."""
    return _count_below(ascending, times * (1 - SAME_TIME))


def _count_below(ascending: Floats, limits: Floats) -> Ints:
    counts = np.empty(limits.shape, np.intp)
    for r, sought in enumerate(limits):
        counts[r] = ascending[r].searchsorted(sought)
    return counts
