"""The page of `survlab describe`, with its tables and figures as files beside it."""

import re
from collections.abc import Iterator
from pathlib import Path

from survlab.data.description import event_summaries, trait_summaries
from survlab.descriptive.description import Description
from survlab.descriptive.grouped import Grouped
from survlab.disk import publishing
from survlab.report.descriptive_tables import baseline_table, name_of_test, outcome_tables
from survlab.report.figures.groups import curves_figure
from survlab.report.pages.page import Picture, Section, drawing, write_page
from survlab.report.tables import p_value, write_table
from survlab.versions import versions


def write_description_page(description: Description, folder: Path, command: str = "") -> Path:
    stem = page_stem("describe", description)
    baseline = baseline_table(description)
    sections = [Section(baseline.title, table=baseline.cells, notes=baseline.notes)]
    with publishing(folder, stem) as files, drawing():
        write_table(description.table, files / stem, latex=False)
        write_table(baseline.cells, files / f"{stem}_{baseline.key}")
        for cause, k in description.causes.items():
            estimates, *comparisons = outcome_tables(description, cause)
            for table in (estimates, *comparisons):
                write_table(table.cells, files / f"{stem}_{table.key}")
            figure = files / (f"{stem}_curves_cause_{k}" if k else f"{stem}_curves")
            picture = _picture(description, cause, estimates.title, figure)
            inner = [Section("Estimates", table=estimates.cells, notes=estimates.notes)]
            inner += [Section("The groups compared", table=table.cells) for table in comparisons]
            sections.append(Section(estimates.title, pictures=[picture], sections=inner))
        sections.append(Section("Methods", [*_methods(description)]))
        sections.append(Section("To reproduce", [versions()], code=[command] if command else []))
        answer = [*_verdicts(description), *cohort_sentences(description), *description.notes]
        write_page(files / f"{stem}.html", page_title(description), answer, sections)
    return folder / f"{stem}.html"


def page_stem(command: str, grouped: Grouped) -> str:
    name = f"{command}_{grouped.name[:36]}_{(grouped.by or '')[:20]}"
    return re.sub(r"[^\w-]+", "_", name).rstrip("_")


def page_title(grouped: Grouped) -> str:
    return f"{grouped.name} by {grouped.by}" if grouped.by else grouped.name


def time_label(grouped: Grouped) -> str:
    origin = grouped.cohort.origin
    since = " since the landmark" if origin.landmark else ""
    unit = origin.outcome.unit.replace("'", "")
    return f"Time{since}" if unit.lower() == "time" else f"Time{since} ({unit})"


def cohort_sentences(grouped: Grouped) -> list[str]:
    cohort, origin = grouped.cohort, grouped.cohort.origin
    unit = f"Follow-up is in {origin.outcome.unit}{origin.window}"
    return [f"{line}." for line in (*event_summaries(cohort), unit, *trait_summaries(cohort))]


def _verdicts(description: Description) -> Iterator[str]:
    """The test that belongs to each cause's figure."""
    for cause in description.cohort.origin.causes or (None,):
        quantity = "gray" if (cause, "gray") in description.tests else "logrank"
        if test := description.tests.get((cause, quantity)):
            of_cause = "" if cause is None else f" for '{cause}'"
            claim = "differ" if test.p_value < 0.05 else "cannot be told apart"
            name = name_of_test(description, quantity, cause)
            yield f"The groups {claim}{of_cause} ({name}, p: {p_value(test.p_value)})."


def _picture(description: Description, cause: str | None, label: str, stem: Path) -> Picture:
    curves = description.curves[cause]
    shown = {name: curves[name] for name in description.groups or description.parts}
    panel = curves_figure(shown, description.ticks, description.by, time_label(description), label)
    panel.figure.savefig(f"{stem}.pdf")  # type: ignore[union-attr]
    estimator = "Kaplan-Meier" if cause is None else "Aalen-Johansen"
    bands = ", with pointwise 95% limits" if panel.collections else ""
    caption = (
        f"{estimator} estimate{bands}. Ticks mark censorings. Steps and ticks are moved to the "
        "next of 200 even times; the tables use exact ones."
    )
    return Picture.of(panel, caption)


def _methods(description: Description) -> Iterator[str]:
    errors = (
        "Errors are robust, by the infinitesimal jackknife over patients, and the log-rank test is "
        "the robust score test. Counts are unweighted."
        if description.whole.is_robust
        else "Errors are Greenwood's."
    )
    yield (
        f"Limits of curves are on the log-log scale. {errors} A median is the first time at which "
        "the curve reaches a half, and its limits are where the curve's limits do. Median "
        "follow-up is by reverse Kaplan-Meier."
    )
    yield "The restricted mean is the area under the survival curve up to the horizon."
    if description.cohort.origin.causes:
        yield (
            "Time lost is the area under a cause's incidence. Gray's test compares incidences. A "
            "cause's log-rank test compares its hazard, with the other causes as censorings."
        )
    if description.cohort.stratum is not None:
        yield "Strata enter the tests alone. Curves and restricted means pool them."
