"""The page of `survlab extrapolate`, with its table and figures as files beside it."""

from pathlib import Path

from survlab.descriptive.extrapolation import Extrapolation
from survlab.disk import publishing
from survlab.report.extrapolation_tables import (
    difference_tables,
    group_tables,
    title_of_group,
    verdicts,
)
from survlab.report.figures.extrapolation import hazard_figure, survival_figure
from survlab.report.pages.description import cohort_sentences, page_stem, page_title, time_label
from survlab.report.pages.page import Picture, Section, drawing, write_page
from survlab.report.tables import write_table
from survlab.versions import versions

_METHODS = [
    "Each model is fitted to each group apart, by maximum likelihood. The splines are Royston and "
    "Parmar's, with their knots at quantiles of the log event times. Past the last event they go "
    "on as a Weibull, log-logistic or log-normal curve does.",
    "Intervals are 95%, by the delta method: on the log-log scale for survival, on the log scale "
    "for a restricted mean, and on the reciprocal's for a lifetime mean. With weights or dependent "
    "rows they are robust, and AIC and BIC are only rough guides. BIC counts patients.",
    "A mean is the area under the curve, with no discounting and no bound from the general "
    "population's mortality. Its unobserved part is the share of that area which lies past the "
    "group's longest follow-up.",
]


def write_extrapolation_page(extrapolation: Extrapolation, folder: Path, command: str = "") -> Path:
    stem = page_stem("extrapolate", extrapolation)
    with publishing(folder, stem) as files, drawing():
        write_table(extrapolation.table, files / stem, latex=False)
        sections = [_of_group(extrapolation, group) for group in extrapolation.shown]
        sections += [Section(t.title, table=t.cells) for t in difference_tables(extrapolation)]
        sections.append(Section("Methods", _METHODS))
        sections.append(Section("To reproduce", [versions()], code=[command] if command else []))
        answer = [*verdicts(extrapolation), *cohort_sentences(extrapolation), *extrapolation.notes]
        title = f"{page_title(extrapolation)}, past follow-up"
        write_page(files / f"{stem}.html", title, answer, sections)
    return folder / f"{stem}.html"


def _of_group(extrapolation: Extrapolation, group: str) -> Section:
    title, pictures = title_of_group(extrapolation, group), []
    if extrapolation.lifetimes[group]:
        drawn = extrapolation, group, time_label(extrapolation)
        pictures = [
            Picture.of(
                survival_figure(*drawn), "Fitted survival, over Kaplan-Meier with 95% limits."
            ),
            Picture.of(hazard_figure(*drawn), "Fitted hazards, per unit of time."),
        ]
    tables = [
        Section(
            table.title.removeprefix(f"{title}: ").capitalize(),
            table=table.cells,
            notes=table.notes,
        )
        for table in group_tables(extrapolation, group)
    ]
    return Section(title, pictures=pictures, sections=tables)
