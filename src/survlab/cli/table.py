"""The table that ends a sweep."""

import pandas as pd

from survlab.report.tables import evaluation_cells
from survlab.results.statistics import summarise
from survlab.results.store import JOB_COLUMNS, metric_columns, setting_text, telling_settings

MOST_LINES = 250


def results_table(results: pd.DataFrame) -> str:
    """Test scores as text: a line per job and interpolator, a column per metric."""
    test = results[results["subset"] == "test"]
    named = [name for name in JOB_COLUMNS if results[name].notna().any()]
    labels = [*named, *telling_settings(results, named), "interp"]
    summary, splits = summarise(test), test.groupby("job")["replica"].nunique()
    cells = [
        _cell(row.mean, row.margin, row.splits, splits[row.job]) for row in summary.itertuples()
    ]
    metrics = metric_columns(results)
    table = summary.iloc[:: len(metrics)][labels].map(setting_text)
    for position, metric in enumerate(metrics):
        table[metric] = cells[position :: len(metrics)]

    counts = " or ".join(map(str, sorted(set(splits))))
    counts += " split" if counts == "1" else " splits"
    lines = [
        f"Test scores over {counts}: mean ± 95% interval (Nadeau-Bengio)",
        "",
        *_aligned([list(table.columns), *table.to_numpy().tolist()]),
    ]
    noted = test.dropna(subset="note").drop_duplicates(["job", "replica"])
    for job, own in noted.groupby("job", sort=False):
        name = " ".join(setting_text(value) for value in own.iloc[0][labels[:-1]].dropna())
        notes = own["note"].value_counts()
        others = f" ({len(own) - notes.iloc[0]} more have other notes)" * (len(notes) > 1)
        lines += ["", f"{name}, {notes.iloc[0]} of {splits[job]} splits: {notes.index[0]}{others}"]
    return "\n".join(lines)


def evaluation_table(table: pd.DataFrame) -> str:
    """`survlab.evaluate`'s table as text: a line per metric, a column per model."""
    wide = evaluation_cells(table)
    notes = [f"{row.model}: {row.note}" for row in table.dropna(subset="note").itertuples()]
    lines = _aligned([list(wide.columns), *wide.to_numpy().tolist()])
    return "\n".join(["Scores, with 95% bootstrap intervals", "", *lines, *dict.fromkeys(notes)])


def _cell(mean: float, margin: float, defined: int, splits: int) -> str:
    if not defined:
        return "-"
    text = f"{mean:.3f}" if pd.isna(margin) else f"{mean:.3f} ± {margin:.3f}"
    return text if defined == splits else f"{text} (n={defined})"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
