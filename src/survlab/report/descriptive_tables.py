"""A description's tables as text, for the terminal, the page and a manuscript alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from survlab.descriptive.baseline import Line
from survlab.descriptive.description import QUANTILES, Description
from survlab.metrics.logrank import GroupTest
from survlab.report.tables import NO_VALUE, p_value

_LABELS = {
    "patients": "Patients",
    "events": "Events",
    "median_follow_up": "Median follow-up",
    "lower_quartile": "Time to 25% with event",
    "median": "Median time to event",
    "upper_quartile": "Time to 75% with event",
    "survival": "Survival at {time:g}, %",
    "incidence": "Incidence at {time:g}, %",
    "at_risk": "At risk at {time:g}",
    "rmst": "Restricted mean to {time:g}",
    "time_lost": "Time lost to {time:g}",
}
_COUNTS = ("patients", "events", "at_risk")
_TIMES = ("median_follow_up", *QUANTILES)


@dataclass(frozen=True, eq=False)
class TextTable:
    key: str  # for its file's name
    title: str
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)


def baseline_table(description: Description) -> TextTable:
    sizes = [f"{len(rows.firsts):,}" for rows in description.parts.values()]
    rows = [["Number", *sizes, ""], *map(_baseline_row, description.baseline)]
    cells = pd.DataFrame(rows, columns=["Column", *_headings(description), "SMD"])
    notes = ["Shares are of those with a value.", *description.baseline_notes]
    if description.groups:
        largest = ", for the two groups furthest apart" if len(description.groups) > 2 else ""
        notes.insert(0, f"SMD is the absolute standardised difference{largest}.")
    shown = cells if description.groups else cells.iloc[:, :-1]
    return TextTable("baseline", "Baseline", shown, notes)


def outcome_tables(description: Description, cause: str | None) -> Iterator[TextTable]:
    """Each group's estimates; and then, if there are groups, what compares them."""
    table, k = description.table, description.causes[cause]
    title = "Survival"
    if "cause" in table:
        table = table[table["cause"].isna() if cause is None else table["cause"] == cause]
        title = "Event-free survival" if cause is None else f"Incidence of '{cause}'"
    ending = f"_cause_{k}" if k else ""
    rows = []
    for quantity, label in _LABELS.items():
        for time, of_groups in table[table["quantity"] == quantity].groupby("time", dropna=False):
            is_optional = quantity in QUANTILES and (k or quantity != "median")
            if not is_optional or of_groups["value"].notna().any():
                rows.append([label.format(time=time), *map(_cell, of_groups.itertuples())])
    cells = pd.DataFrame(rows, columns=["Estimate (95% limits)", *_headings(description)])
    has_unreached = any("NR" in cell for row in rows for cell in row[1:])
    yield TextTable(
        f"estimates{ending}", title, cells, ["NR: not reached."] if has_unreached else []
    )

    rows = [
        [name_of_test(description, quantity, cause), _statistic(test), p_value(test.p_value)]
        for (of_cause, quantity), test in description.tests.items()
        if of_cause == cause
    ]
    for row in table[table["quantity"].str.endswith(("_difference", "_ratio"))].itertuples():
        quantity, _, contrast = str(row.quantity).rpartition("_")
        label = f"{_LABELS[quantity].format(time=row.time)}, {contrast}, {row.group}"
        rows.append([label, _cell(row), p_value(row.p)])
    if rows:
        cells = pd.DataFrame(rows, columns=["Comparison", "Result (95% limits)", "p"])
        yield TextTable(f"comparisons{ending}", f"{title}: the groups compared", cells)


def name_of_test(description: Description, quantity: str, cause: str | None) -> str:
    name = "Log-rank test" if cause is None else "Log-rank test of the hazard"
    name = "Gray's test" if quantity.startswith("gray") else name
    name += ", robust" if description.whole.is_robust else ""
    if description.cohort.stratum is not None:
        name += ", unstratified" if quantity.endswith("_unstratified") else ", stratified"
    return name


def _statistic(test: GroupTest) -> str:
    return f"chi-squared {test.statistic:.2f} on {test.freedom} df"


def _headings(description: Description) -> list[str]:
    return ["All", *(f"{description.by}={name}" for name in description.groups)]


def _cell(row: Any) -> str:
    values = row.value, row.low, row.high
    if row.quantity in _COUNTS:
        return f"{row.value:,.0f}"
    if row.quantity in _TIMES:
        texts = ["NR" if np.isnan(value) else _digits(value, 3) for value in values]
        return "NR" if np.isnan(values).all() else "{} ({} to {})".format(*texts)
    if np.isnan(row.value):
        return NO_VALUE
    if row.quantity in ("survival", "incidence"):
        texts = [f"{100 * value:.1f}" for value in values]
    else:
        texts = _alike(values, np.nanmax(np.abs(values)))
    return texts[0] if np.isnan(row.low) else "{} ({} to {})".format(*texts)


def _baseline_row(line: Line) -> list[str]:
    label, form = {
        "level": (f"{line.column}={line.level}, n (%)", "{} ({})"),
        "missing": (f"{line.column} missing, n (%)", "{} ({})"),
        "median": (f"{line.column}, median (quartiles)", "{} ({} to {})"),
        "mean": (f"{line.column}, mean (SD)", "{} ({})"),
    }[line.kind]
    cells = []
    for cell in line.cells:
        if cell is None:
            cells.append(NO_VALUE)
        elif line.kind in ("level", "missing"):
            cells.append(form.format(f"{cell[0]:,}", f"{100 * cell[1]:.1f}"))
        elif line.kind == "median":
            cells.append(form.format(*(_digits(value, 4) for value in cell)))
        else:
            cells.append(form.format(*_alike(cell, (line.cells[0] or cell)[1])))
    return [label, *cells, "" if np.isnan(line.difference) else f"{line.difference:.2f}"]


def _digits(value: float, most: int) -> str:
    """With no trailing zeros, and never with a digit less before the point."""
    return f"{value:.0f}" if 10 ** (most - 1) <= abs(value) < 1e12 else f"{value:.{most}g}"


def _alike(values: tuple[float, ...], size: float) -> list[str]:
    """With the decimals that show `size` to three digits or four."""
    decimals = 2 - int(np.floor(np.log10(size))) if 0 < size < np.inf else 1
    decimals = 0 if decimals < 0 else max(decimals, 1)
    return [f"{value:.{decimals}f}" if decimals < 9 else f"{value:.3g}" for value in values]
