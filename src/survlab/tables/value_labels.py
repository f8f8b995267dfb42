"""Columns of codes with labels, as Stata, SPSS and SAS keep them."""

import re
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from survlab.tables.spelling import MISSING, plain
from survlab.tables.table import Table

type ValueLabels = Mapping[Any, str]

_GAP_CODE = re.compile(r"9+[6-9]|77+|88+")


def labelled_table(
    frame: pd.DataFrame, labels: Mapping[str, ValueLabels], missing: Container[str]
) -> Table:
    """`frame` with each column's `labels` applied. Codes listed in `missing` get none."""
    frame = frame.copy(deep=False)
    by_code = {}
    for name, column_labels in labels.items():
        frame[name] = _labelled(frame[name], column_labels, missing)
        by_code[name] = {plain(code): plain(label) for code, label in column_labels.items()}
    return replace(Table.of_frame(frame), value_labels=by_code)


def _labelled(column: pd.Series, labels: ValueLabels, missing: Container[str]) -> pd.Series:
    """A Categorical in the order of the codes, if most codes have a label. Otherwise numbers."""
    codes = sorted(code for code in column.dropna().unique() if code != "")
    named = {code: labels[code] for code in codes if labels.get(code, "").strip()}
    if not named:
        return column
    bare = [code for code in codes if code not in named]
    words = {
        code: label
        for code, label in named.items()
        if plain(code) not in missing and _could_be_gap(code, label, bare)
    }
    is_flag = len(codes) == 2 and not words  # whose one label may say that 1 is alive
    if bare and len(named) - len(words) <= len(bare) and not is_flag:
        # As a word among numbers, 99 "refused" stops the run until the user says what it is.
        return column.map(lambda code: words.get(code, code)) if words else column
    levels = {
        code: named.get(code) or (code if isinstance(code, str) else f"{code:.15g}")
        for code in codes
        if plain(code) not in missing
    }
    return column.map(levels).astype(pd.CategoricalDtype(list(dict.fromkeys(levels.values()))))


def _could_be_gap(code: Any, label: str, bare: list[Any]) -> bool:
    """Whether a labelled code among the `bare` numbers may stand for a gap, like 99 "refused".

    The ends of a scale, such as 0 "none" or 90 "90 or older", are the numbers that they say.
    """
    if not bare or isinstance(code, str):
        return False
    if plain(label) in MISSING or code < 0 <= bare[0]:
        return True
    is_apart = code in (7, 8, 9) and code > bare[-1] + 1
    return (is_apart or bool(_GAP_CODE.fullmatch(plain(code)))) and plain(code) not in label
