"""The tables that end a sweep and an evaluation. A sweep's has only the metrics that fit."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from survlab.metrics import METRICS
from survlab.report.tables import evaluation_cells, evaluation_notes, summary_cell
from survlab.results.causes import causes_apart, stored_job
from survlab.results.designs import intervals_in_words
from survlab.results.statistics import corrected_means
from survlab.results.store import (
    GROUP,
    JOB_COLUMNS,
    job_table,
    metric_columns,
    setting_text,
    telling_columns,
)
from survlab.terminal import WIDTH, aligned, in_parts, wrapped

MOST_LINES = 250
_WIDEST_NAMES = 56  # with more, a job's name gets a line of its own
_WIDEST_INTERP = 24
_MAIN = ["auc_at_horizon", "brier", "observed_expected", "c_harrell", "ibs", "auc", "ici"]
_GAP = "  "
Cells = dict[str, dict[str, list[str]]]  # by job and interpolator, each column's text


def results_table(results: pd.DataFrame) -> str:
    """Test scores as text: a line per job, cause and interpolator, a column per metric."""
    results = causes_apart(results)
    test, jobs = results[results["subset"] == "test"], job_table(results)
    known = [*JOB_COLUMNS, "cause", "horizon"]
    named = [name for name in known if name in jobs and jobs[name].notna().any()]
    settings = jobs[[*named, *telling_columns(jobs, named)]]
    shared = [n for n in settings if n != "model" and settings[n].nunique(dropna=False) == 1]
    names, metrics = settings.drop(columns=shared), _main_first(metric_columns(results))
    lines, rest = _fitted(names, *_cells(test, metrics))

    counts = " or ".join(map(str, sorted(set(_split_counts(test)))))
    counts += " split" if counts == "1" else " splits"
    heading = f"Test scores over {counts}, with 95% intervals ({intervals_in_words(test)})"
    closing = [*_notes(test, settings.drop(columns={"horizon"} & {*shared}))]
    if rest:
        closing.insert(0, f"Also stored, and in the report: {', '.join(rest)}.")
    return "\n".join(
        [
            *_wrapped(heading),
            *_wrapped(_spelled(settings[shared].iloc[0])),
            "",
            *lines,
            *(line for text in closing for line in ["", *_wrapped(text)]),
        ]
    )


def _main_first(metrics: list[str]) -> list[str]:
    """A user's own lead, since they were asked for by name."""
    users = [name for name in metrics if name not in METRICS]
    return list(dict.fromkeys([*users, *(name for name in _MAIN if name in metrics), *metrics]))


def _cells(test: pd.DataFrame, metrics: list[str]) -> tuple[list[str], Cells]:
    """The headings and the texts. If some splits have no score at all, a count leads."""
    summary = corrected_means(test, ["job", "interp"], metrics)
    summary["most"] = summary.groupby(["job", "interp"])["splits"].transform("max")
    is_counted = (summary["most"] < summary["job"].map(_split_counts(test))).any()
    cells: Cells = defaultdict(dict)
    for row in summary.itertuples():
        text = summary_cell(row._asdict(), row.metric) if row.splits else "-"
        texts = cells[row.job].setdefault(row.interp, [str(row.most)] if is_counted else [])
        texts.append(f"{text} (n={row.splits})" if 0 < row.splits < row.most else text)
    return (["splits", *metrics] if is_counted else metrics), cells


def _fitted(names: pd.DataFrame, headings: list[str], cells: Cells) -> tuple[list[str], list[str]]:
    """The lines of the table with the most columns that fit, and the headings of the others."""
    for count in range(len(headings), 0, -1):
        shown = {job: _merged(by_interp, count) for job, by_interp in cells.items()}
        lines = _lines(names, headings[:count], shown)
        if max(map(len, lines)) <= WIDTH:
            break
    return lines, headings[count:]


def _merged(by_interp: dict[str, list[str]], count: int) -> dict[str, list[str]]:
    """The first `count` cells. Interpolators in which they are equal share a line."""
    alike = defaultdict(list)
    for interp, texts in by_interp.items():
        alike[tuple(texts[:count])].append(interp)
    is_any = len(alike) == 1 < len(by_interp)
    return {"any" if is_any else ",".join(names): [*texts] for texts, names in alike.items()}


def _lines(names: pd.DataFrame, headings: list[str], cells: Cells) -> list[str]:
    """No name is cut short: long ones go above their scores."""
    keys = [(job, interp) for job, by_interp in cells.items() for interp in by_interp]
    texts = names.map(setting_text).T.to_dict("list")
    starts = aligned([[*names, "interp"], *([*texts[job], interp] for job, interp in keys)])
    above: list[list[str]] = [[] for _ in starts]
    if max(map(len, starts)) > _WIDEST_NAMES:
        starts = [_GAP + "interp"]
        for position, (job, interp) in enumerate(keys, 1):
            if interp == next(iter(cells[job])):
                above[position] = _wrapped(_spelled(names.loc[job]))
            if len(interp) > _WIDEST_INTERP:
                above[position] += _wrapped(_GAP + interp)
            starts.append(_GAP + (interp if len(interp) <= _WIDEST_INTERP else ""))
    scores = [headings, *(cells[job][interp] for job, interp in keys)]
    lines = aligned([[start, *row] for start, row in zip(starts, scores, strict=True)])
    return [text for own, line in zip(above, lines, strict=True) for text in [*own, line]]


def _split_counts(test: pd.DataFrame) -> pd.Series:
    return test.groupby("job")["replica"].nunique()


def _notes(test: pd.DataFrame, settings: pd.DataFrame) -> Iterator[str]:
    """Each job's commonest, with the groups that it is about."""
    noted = test.dropna(subset="note")
    noted = noted.assign(stored=noted["job"].map(stored_job))  # causes share their notes
    splits = _split_counts(test)
    for _, rows in noted.drop_duplicates(["stored", "replica"]).groupby("stored", sort=False):
        job, counts = rows["job"].iloc[0], rows["note"].value_counts()
        name = " ".join(
            map(setting_text, settings.loc[job].drop("cause", errors="ignore").dropna())
        )
        groups = rows.loc[rows["note"] == counts.index[0], GROUP].dropna() if GROUP in rows else []
        which = f" ({', '.join(groups)})" if len(groups) else ""
        rest = len(rows) - counts.iloc[0]
        others = f" ({rest} more have other notes)" if rest else ""
        yield f"{name}, {counts.iloc[0]} of {splits[job]} splits{which}: {counts.index[0]}{others}"


def _spelled(settings: pd.Series) -> str:
    return " ".join(f"{name}={setting_text(value)}" for name, value in settings.dropna().items())


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, break_on_hyphens=False)


def evaluation_tables(table: pd.DataFrame, by: str | None) -> Iterator[str]:
    """`survlab.evaluate`'s table as text: for each group and cause, a line per metric."""
    keys = [name for name in ("group", "cause") if name in table]
    for names, rows in table.groupby(keys, sort=False) if keys else [((), table)]:
        pairs = zip(keys, names, strict=True)
        which = ", ".join(f"{by if key == 'group' else key}={name}" for key, name in pairs)
        notes = evaluation_notes(rows)
        if rows["value"].isna().all():
            yield wrapped(": ".join(filter(None, [which, " ".join(notes)])))
            continue
        cells = evaluation_cells(rows)
        heading = f"Scores{f' for {which}' if which else ''}, with 95% intervals"
        lines = in_parts([[*cells.columns], *cells.to_numpy().tolist()])
        yield "\n".join([wrapped(heading), lines, *map(wrapped, notes)])
