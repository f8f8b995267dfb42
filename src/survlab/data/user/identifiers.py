"""Telling an identifier from a feature, by its name or by its values."""

import re

import numpy as np
import pandas as pd

from survlab.arrays import Bools, Floats
from survlab.tables.spelling import words

FEW_LEVELS = 10
FEWEST_ROWS_PER_LEVEL = 4  # on average, in a category of many levels

_PERSON = "patient|patienten|pat|subject|subj|participant|person"
_NUMBER = "id|no|nr|num|number|code|name|#"
# These match a name's words, joined by spaces.
_PATIENT_ID = re.compile(rf"({_PERSON}) ?({_NUMBER})?|(pt|study) ?({_NUMBER})|u?subjid|[ep]?id|mrn")
_OTHER_ID = re.compile(
    r"(id|uid|uuid|mrn|ssn|identifier)( .*)?|(.* )?(ids?|pid|uid|uuid|mrn|ssn|identifier)"
    rf"|(case|(medical ?)?record|sample|chart|nhs) ?({_NUMBER})?|(hospital|registry) ?({_NUMBER})"
    r"|(sur|first|last|full)? ?name|index|row|rownames|unnamed|obs|seqn"
)


def is_named_as_patient(name: str) -> bool:
    return bool(_PATIENT_ID.fullmatch(" ".join(words(name))))


def is_named_as_identifier(name: str) -> bool:
    if name[-1].isdigit():  # ID1 is a gene
        return "unnamed" in name.lower() and words(name) == ["unnamed"]
    spaced = " ".join(words(name))
    return bool(_PATIENT_ID.fullmatch(spaced) or _OTHER_ID.fullmatch(spaced))


def could_be_serial(table: Floats) -> Bools:
    """A quick test of all columns (p, n): False for most that are no serial number.

    An empty column gets True.
    """
    least, most = np.fmin.reduce(table, axis=1), np.fmax.reduce(table, axis=1)
    is_narrow = most + 1 <= least + table.shape[1] / FEWEST_ROWS_PER_LEVEL
    has_fractions = (np.floor(table[:, :20]) < table[:, :20]).any(axis=1)
    return ~((most < 1e6) & (is_narrow | has_fractions))


def is_serial_number(values: Floats) -> bool:
    """Whole numbers that fill their range, or that are all as long, with 7 digits or more.

    Long ones are a measurement if they are rounded, or thin out toward both ends of their range.
    """
    if len(values) < 20 or (values[:20] % 1).any() or (values % 1).any():
        return False
    distinct, span = len(pd.unique(values)), np.ptp(values) + 1
    if values.min() >= 1e6 and len(f"{values.min():.0f}") == len(f"{values.max():.0f}"):
        is_inner = np.abs(values - values.min() - span / 2) < span / 4
        is_measured = not (values % 10).any() or is_inner.mean() > 0.5 + 1.5 / np.sqrt(len(values))
        return not is_measured and distinct > len(values) / FEWEST_ROWS_PER_LEVEL
    if distinct == len(values):
        return bool(span < 1.5 * distinct)
    # With repeats it takes more to tell them from ages or days: no number is skipped.
    return bool(span == distinct > max(150, len(values) / FEWEST_ROWS_PER_LEVEL))
