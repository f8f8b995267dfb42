"""The table that ends a sweep."""

from collections import Counter, defaultdict

import pandas as pd

from survlab.report.tables import evaluation_cells, with_margin
from survlab.results.causes import causes_apart, stored_job
from survlab.results.statistics import corrected_means
from survlab.results.store import (
    JOB_COLUMNS,
    job_table,
    metric_columns,
    setting_text,
    telling_columns,
)

MOST_LINES = 250
_SUMMARY = ("job", "interp", "metric", "mean", "margin", "splits")


def results_table(results: pd.DataFrame) -> str:
    """Test scores as text: a line per job, cause and interpolator, a column per metric."""
    results = causes_apart(results)
    test, metrics = results[results["subset"] == "test"], metric_columns(results)
    jobs = job_table(results)
    named = [name for name in [*JOB_COLUMNS, "cause"] if name in jobs and jobs[name].notna().any()]
    shown = [*named, *telling_columns(jobs, named)]
    settings = dict(zip(jobs.index, zip(*(jobs[name] for name in shown), strict=True), strict=True))
    notes: dict[str, dict[int, str | None]] = defaultdict(dict)  # by job and split
    for job, replica, note in zip(test["job"], test["replica"], test["note"], strict=True):
        notes[job][replica] = notes[job].get(replica) or (None if pd.isna(note) else note)

    summary = corrected_means(test, ["job", "interp"], metrics)
    rows: dict[tuple[str, str], list[str]] = {}
    for job, interp, metric, mean, margin, defined in zip(
        *(summary[name] for name in _SUMMARY), strict=True
    ):
        row = rows.setdefault((job, interp), [*map(setting_text, settings[job]), interp])
        row.append(_cell(metric, mean, margin, defined, len(notes[job])))

    counts = " or ".join(map(str, sorted({len(by_split) for by_split in notes.values()})))
    counts += " split" if counts == "1" else " splits"
    lines = [
        f"Test scores over {counts}: mean ± 95% interval (Nadeau-Bengio)",
        "",
        *_aligned([[*shown, "interp", *metrics], *rows.values()]),
    ]
    for job in {stored_job(job): job for job in notes}.values():  # causes share their notes
        by_split = notes[job]
        if counted := Counter(filter(None, by_split.values())):
            name = " ".join(
                map(setting_text, jobs.loc[job, shown].drop("cause", errors="ignore").dropna())
            )
            ((commonest, count),) = counted.most_common(1)
            rest = counted.total() - count
            others = f" ({rest} more have other notes)" if rest else ""
            lines += ["", f"{name}, {count} of {len(by_split)} splits: {commonest}{others}"]
    return "\n".join(lines)


def evaluation_table(table: pd.DataFrame) -> str:
    """`survlab.evaluate`'s table as text: a line per cause and metric, a column per model."""
    wide = evaluation_cells(table)
    noted = table.dropna(subset="note")
    whose = noted["model"] + (", cause " + noted["cause"] if "cause" in table else "")
    notes = [f"{name}: {note}" for name, note in zip(whose, noted["note"], strict=True)]
    lines = _aligned([list(wide.columns), *wide.to_numpy().tolist()])
    return "\n".join(["Scores, with 95% intervals", "", *lines, *dict.fromkeys(notes)])


def _cell(metric: str, mean: float, margin: float, defined: int, splits: int) -> str:
    if not defined:
        return "-"
    text = with_margin(mean, margin, metric)
    return text if defined == splits else f"{text} (n={defined})"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
