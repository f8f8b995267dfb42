"""Pooling the levels that so few patients have that their names could identify them."""

import numpy as np

from survlab.arrays import Ints
from survlab.tables.cells import Labels

FEWEST_PATIENTS = 5
POOL = "(other)"


def pooled(labels: Labels, patient: Ints) -> tuple[Labels, list[str]]:
    """Merge the levels that fewer than five patients have. Give the result, and those levels.

    If the merged level would itself have fewer than five patients, its rows become gaps.
    """
    counts = patients_by_code(labels.codes, patient, len(labels.levels))[:-1]
    rare = [level for level, n in zip(labels.levels, counts, strict=True) if n < FEWEST_PATIENTS]
    if not rare:
        return labels, []
    in_pool = len(np.unique(patient[labels.is_one_of(set(rare))]))
    merged = labels.merged(set(rare), POOL if in_pool >= FEWEST_PATIENTS else None)
    return merged, [*map(labels.spelled, rare)]


def patients_by_code(codes: Ints, patient: Ints, levels: int) -> Ints:
    """How many patients have each level, and last how many have a gap."""
    slots = codes % (levels + 1)
    if patient.max() + 1 < len(patient):
        slots = np.unique(patient * (levels + 1) + slots) % (levels + 1)
    return np.bincount(slots, minlength=levels + 1)
