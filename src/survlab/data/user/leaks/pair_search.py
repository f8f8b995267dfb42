"""Which pairs of columns deserve a close look, found without trying them all."""

import numpy as np
from numpy.typing import NDArray

from survlab.arrays import Floats, Ints
from survlab.data.user.leaks.sample import Sample, largest
from survlab.data.user.leaks.statistics import standardise

FEWEST_ROWS = 15  # in which both are filled in
_MOST_COLUMNS_CROSSED = 1000  # beyond it, comparing each with every other takes too long
_PAIRS_SCREENED = 2000
_ROWS_SCREENED = 64
_PAIRS_LOOKED_AT = 25
_BLOCKS = 6


def likely_pairs(sample: Sample) -> Ints:
    """Positions (k, 2) of numbers that may give the time together."""
    numbers = np.flatnonzero(sample.is_number)
    if len(numbers) < 2 or len(sample.time) < FEWEST_ROWS or not np.ptp(sample.time):
        return np.empty((0, 2), np.intp)
    return _likeliest(sample, _candidates(sample, numbers))


def _candidates(sample: Sample, numbers: Ints) -> Ints:
    """Pairs (k, 2) that are alike once the time is taken out of both, as the two of a leak are."""
    standard = sample.standard[numbers]
    with_time = standard @ _standard_time(sample)
    is_wide = len(numbers) > _MOST_COLUMNS_CROSSED
    seekers = largest(np.abs(with_time), 20 if is_wide else len(numbers))
    likeness = standard[seekers] @ standard.T - np.outer(with_time[seekers], with_time)
    likeness = np.abs(likeness) / np.sqrt(np.maximum(1 - with_time**2, 1e-3))
    likeness[np.arange(len(seekers)), seekers] = -1
    each = min(max(_PAIRS_SCREENED // len(numbers), 1), len(numbers) - 1)
    partners = np.argpartition(-likeness, each - 1, axis=1)[:, :each]
    pairs = np.column_stack([seekers.repeat(each), partners.ravel()])
    if is_wide:
        pairs = np.vstack([pairs, _neighbours(sample, numbers)])
    pairs.sort(axis=1)
    distinct = np.unique(pairs[:, 0] * len(numbers) + pairs[:, 1])
    return numbers[np.column_stack(np.divmod(distinct, len(numbers)))]


def _standard_time(sample: Sample) -> NDArray[np.float32]:
    standard, _, _ = standardise(sample.time[None])
    return standard[0]


def _neighbours(sample: Sample, numbers: Ints) -> Ints:
    """Pair each of `numbers`, by position, with the column most like it at time zero.

    Each column is extrapolated to a follow-up of zero, where the ages at entry and at exit would
    be equal. It is then reduced to the means of a few blocks of rows, so that a k-d tree finds the
    nearest column without comparing all pairs.
    """
    from scipy.spatial import KDTree  # here, as only wide tables need it

    time, centred = sample.time, sample.time - sample.time.mean()
    blocks = np.arange(len(time))[:, None] % _BLOCKS == np.arange(_BLOCKS)
    averaging = blocks / blocks.sum(axis=0)
    at_zero = averaging - np.outer(centred / (centred @ centred), time @ averaging)
    deviations = sample.standard @ at_zero.astype(np.float32)
    varying = np.flatnonzero(sample.length[numbers] > 0)
    points = (sample.mean[:, None] + sample.length[:, None] * deviations)[numbers[varying]]
    if len(varying) < 2:
        return np.empty((0, 2), np.intp)
    _, nearest = KDTree(points, balanced_tree=False).query(points, k=2, eps=2)
    return varying[nearest]


def _likeliest(sample: Sample, pairs: Ints) -> Ints:
    """The pairs that tell the most of the time, beyond what either column tells alone."""
    pairs = pairs[sample.is_in_question[pairs].any(axis=1) & (pairs[:, 0] != pairs[:, 1])]
    if len(pairs) <= _PAIRS_LOOKED_AT:
        return pairs
    rows = slice(max(_ROWS_SCREENED, 500_000 // len(pairs)))
    first, second = (sample.standard[columns, rows] for columns in pairs.T)
    is_known = ~np.isnan(sample.table[:, rows])
    both = (is_known[pairs[:, 0]] & is_known[pairs[:, 1]]).astype(np.float32)
    count = np.maximum(both.sum(axis=1), 1)
    time = np.tile(_standard_time(sample)[rows], (len(pairs), 1))
    for part in (first, second, time):
        part -= (np.einsum("ij,ij->i", part, both) / count)[:, None]
        part *= both
    between, with_first, with_second = (
        _cosines(*parts) for parts in [(first, second), (first, time), (second, time)]
    )
    together = with_first**2 + with_second**2 - 2 * between * with_first * with_second
    left = 1 - together / np.maximum(1 - between**2, 1e-5)
    left_by_one = 1 - np.maximum(with_first**2, with_second**2)
    gain = count * np.log(np.maximum(left_by_one, 1e-3) / np.maximum(left, 1e-3))
    return pairs[largest(np.where(count >= FEWEST_ROWS, gain, 0), _PAIRS_LOOKED_AT)]


def _cosines(first: NDArray, second: NDArray) -> Floats:
    product, *squares = (
        np.einsum("ij,ij->i", x, y).astype(float)
        for x, y in [(first, second), (first, first), (second, second)]
    )
    return product / np.sqrt(np.maximum(squares[0] * squares[1], 1e-60))
