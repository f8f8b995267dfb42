"""Finding a number such as 999 or -9 that stands for a gap."""

from collections.abc import Mapping

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Floats
from survlab.data.settings import TableSettings

_LONG = [int(digit * length) for digit in "789" for length in range(2, 10)]
_CODES = np.array(
    [9, *_LONG, *(10**n - k for n in range(2, 8) for k in (2, 3)), 99.9, 99.99, 999.9]
)
_CODES = np.concatenate([_CODES, -_CODES, [-1, -7, -8]])


def refuse_gap_codes(
    columns: Mapping[str, Floats], allowed: list[str], settings: TableSettings
) -> None:
    if not columns:
        return
    names, table = list(columns), np.array(list(columns.values()))
    ends = np.fmin.reduce(table, axis=1), np.fmax.reduce(table, axis=1)
    could_have_one = np.isin(ends[0], _CODES[_CODES < 0]) | np.isin(ends[1], _CODES[_CODES > 0])
    found = {names[j]: _codes_in(table[j]) for j in np.flatnonzero(could_have_one)}
    found = {name: codes for name, codes in found.items() if codes and name not in allowed}
    # Among thousands of columns, some end on such a number by chance.
    if not found or (len(columns) > 200 and len(found) < len(columns) / 100):
        return

    texts = {name: [f"{code:.12g}" for code in codes] for name, codes in found.items()}
    listed = "; ".join(f"'{name}' has {' and '.join(own)}" for name, own in [*texts.items()][:10])
    cause = f"Column {listed}, far from all other values, like a code for a gap."
    codes = {code for own in found.values() for code in own}
    elsewhere = (
        np.isin(table[j], [*codes - set(found.get(name, []))]).any() for j, name in enumerate(names)
    )
    if any(elsewhere):
        cause += " data.missing would make a gap of it in other columns too."
        changes = settings.changes | {name: dict.fromkeys(own, "NA") for name, own in texts.items()}
        as_gap = override("data.recode", changes)
    else:
        every = sorted({text for own in texts.values() for text in own})
        as_gap = override("data.missing", [*settings.missing, *every])
    as_value = override("data.allow", [*allowed, *found])
    raise refusal(cause, {as_gap: "if it means a gap", as_value: "if it is a real value"})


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
        code, count = distinct[high], counts[high:].sum()
        spans = 2 if count == 1 or code == 9 else 0.5 if code < 100 else 0.25
        if code - most >= spans * span and (code > 9 or count >= 3):
            found += distinct[high:].tolist()
    if low:
        code, count = distinct[low - 1], counts[:low].sum()
        is_only_negative = least >= 0 and code < -1 and count > 1
        is_far = least - code > span / (4 if least >= 0 else 1) and (code < -1 or high - low > 5)
        if is_only_negative or (is_far and (least >= 0 or code <= -77)):
            found += distinct[:low].tolist()
    return found
