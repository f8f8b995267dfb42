"""Finding a number such as 999 or -9 that stands for a gap."""

from collections.abc import Mapping

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Floats
from survlab.data.user.settings import TableSettings

# Runs of 7, 8 or 9; SEER's 95 to 99 and 990 to 999; and the same with a minus.
_HIGH = [int(digit * length) for digit in "789" for length in range(2, 10)]
_HIGH += [
    10**length - below for length in range(2, 8) for below in range(1, 6 if length == 2 else 11)
]
_CODES = np.array([9, *_HIGH, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99])
_CODES = np.concatenate([_CODES, -_CODES, -np.arange(1, 9)])
_MANY_COLUMNS = 200


def refuse_gap_codes(
    columns: Mapping[str, Floats], allowed: list[str], settings: TableSettings
) -> None:
    if not columns:
        return
    names, table = list(columns), np.array(list(columns.values()))
    # Among thousands of genes, some end on a small code, or once on a large one, by chance.
    is_wide = len(names) > _MANY_COLUMNS
    known = _CODES[(_CODES <= -9) | (_CODES >= 99)] if is_wide else _CODES
    could_have_one = np.zeros(len(names), bool)
    for end, sign in [(np.fmin.reduce(table, axis=1), -1), (np.fmax.reduce(table, axis=1), 1)]:
        at_end = np.flatnonzero(np.isin(end, known[sign * known > 0]))
        times = np.count_nonzero(table[at_end] == end[at_end, None], axis=1)
        could_have_one[at_end[times >= (3 if is_wide else 1)]] = True
    found = {names[j]: _codes_in(table[j]) for j in np.flatnonzero(could_have_one)}
    found = {name: codes for name, codes in found.items() if codes and name not in allowed}
    if not found:
        return

    texts = {name: [f"{code:.12g}" for code in codes] for name, codes in found.items()}
    listed = "; ".join(f"'{name}' has {' and '.join(texts[name])}" for name in list(texts)[:10])
    cause = f"Column {listed}, far from all other values, like a code for a gap."
    codes = {code for column_codes in found.values() for code in column_codes}
    elsewhere = (
        np.isin(table[j], [*codes - set(found.get(name, []))]).any() for j, name in enumerate(names)
    )
    if any(elsewhere):
        cause += " data.missing would make a gap of it in other columns too."
        changes = settings.changes | {name: dict.fromkeys(texts[name], "NA") for name in texts}
        as_gap = override("data.recode", changes)
    else:
        every = sorted({text for column_texts in texts.values() for text in column_texts})
        as_gap = override("data.missing", [*settings.missing, *every])
    as_value = override("data.allow", [*allowed, *found])
    raise refusal(cause, {as_gap: "if it means a gap", as_value: "if it is a real value"})


def _spans_apart(code: float, count: int) -> float:
    """How far above a column's other values a code must lie, in multiples of their range.

    A code that occurs once, or is small, is more easily a real value.
    """
    if count == 1:
        return 2
    if code == 9:
        return 1.25
    return 0.5 if code < 100 else 0.25


def _codes_in(values: Floats) -> list[float]:
    """The codes at either end of the column that stand apart from the rest."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_code = np.isin(distinct, _CODES)
    low = int(np.argmin(is_code & (distinct < 0)))
    high = len(distinct) - int(np.argmin((is_code & (distinct > 0))[::-1]))
    if high - low < 2:
        return []
    least, most = distinct[low], distinct[high - 1]
    span, found = most - least, []
    if high < len(distinct):
        code, count = distinct[high], counts[high:].max()
        if code - most >= _spans_apart(code, int(count)) * span and (code > 9 or count >= 3):
            found += distinct[high:].tolist()
    if low:
        code, count = distinct[low - 1], counts[:low].sum()
        is_only_negative = least >= 0 and code < -1 and count > 1
        is_scale = (
            code == -1
            and high - low <= 5
            and (count > 0.15 * counts.sum() or least > 0 or count < 3)
        )
        is_far = least - code > span / (4 if least >= 0 else 1) and not is_scale
        if is_only_negative or (is_far and (least >= 0 or code <= -77)):
            found += distinct[:low].tolist()
    return found
