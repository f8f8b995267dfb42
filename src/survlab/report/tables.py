"""Tables as files, in CSV and LaTeX, and numbers as text."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from survlab.metrics.scoring import bounds_of
from survlab.tables.write import as_text

NO_VALUE = "\N{EN DASH}"  # a hyphen would start a formula
_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end it would be read as an option
    "*": "{*}",
    "\n": " ",
    "\r": " ",
}


def write_table(table: pd.DataFrame, stem: Path, *, latex: bool = True, gap: str = "") -> None:
    """Write `<stem>.csv`, and `<stem>.tex` for the booktabs package."""
    as_text(table).to_csv(stem.with_name(f"{stem.name}.csv"), index=False, na_rep=gap)
    if latex:
        stem.with_name(f"{stem.name}.tex").write_bytes(_as_latex(table).encode())


def number(value: float, decimals: int = 3) -> str:
    if pd.isna(value):
        return NO_VALUE
    if abs(value) < 10:
        return f"{value:z.{decimals}f}"
    return f"{value:,.1f}" if abs(value) < 1e6 else f"{value:.3g}"


def with_margin(value: float, margin: float, metric: str = "") -> str:
    """Like 0.658 ± 0.047; or by its ends, if the interval is cut to the `metric`'s range."""
    if pd.isna(margin):
        return number(value)
    least, most = bounds_of(metric)
    if least <= value - margin and value + margin <= most:
        return f"{number(value)} ± {number(margin)}"
    return with_interval(value, max(value - margin, least), min(value + margin, most))


def with_interval(value: float, low: float, high: float) -> str:
    """Like 0.658 (0.601 to 0.702). A narrow interval gets up to two more decimals."""
    if pd.isna(low):
        return number(value)
    decimals = 3 + sum(0 < high - low < width for width in (5e-3, 5e-4))
    return "{} ({} to {})".format(*(number(each, decimals) for each in (value, low, high)))


def summary_cell(row: Mapping[str, float], metric: str) -> str:
    """A row of `corrected_means`: by its margin, or by its ends if it has none."""
    if pd.isna(row["margin"]):
        return with_interval(row["mean"], row["low"], row["high"])
    return with_margin(row["mean"], row["margin"], metric)


def p_value(p: float | None) -> str:
    if p is None or pd.isna(p):
        return NO_VALUE
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def evaluation_cells(table: pd.DataFrame) -> pd.DataFrame:
    """One group's and cause's rows of `survlab.evaluate` as text: a row per metric."""
    cells = []
    for row in table.itertuples():
        cell = with_interval(row.value, row.low, row.high)
        if row.model == "difference":
            cell += f", p: {p_value(getattr(row, 'p', None))}"
        cells.append(cell)
    wide = table.assign(cell=cells).pivot(index="metric", columns="model", values="cell")
    return wide.loc[table["metric"].unique(), table["model"].unique()].fillna("").reset_index()


def evaluation_notes(table: pd.DataFrame) -> list[str]:
    """The notes of those rows. One that is not every model's says whose it is."""
    noted, models = table.dropna(subset="note"), {*table["model"]} - {"difference"}
    return [
        f"{note}." if {*names} >= models else f"{names.iloc[0]}: {note}."
        for note, names in noted.groupby("note", sort=False)["model"]
    ]


def latex_text(text: str) -> str:
    """`text` with everything that LaTeX would take for a command escaped."""
    return "".join(_LATEX.get(letter, letter) for letter in text)


def _as_latex(table: pd.DataFrame) -> str:
    # pandas' own writer renders every cell through a template, and leaves [ and < as they are.
    def cell(value: object) -> str:
        if pd.isna(value):
            return "--"
        return f"{value:.4g}" if isinstance(value, float) else latex_text(str(value))

    header, *rows = (
        " & ".join(map(cell, row)) + r" \\" for row in [table.columns, *table.to_numpy(object)]
    )
    columns = "".join("r" if dtype.kind in "iuf" else "l" for dtype in table.dtypes)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
