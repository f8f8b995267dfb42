"""The page's section on a regression's hazard ratios."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from survlab.regression.ratios import gaps_sentence, measure_of
from survlab.report.figures import effects as figures
from survlab.report.pages.page import Picture, Section
from survlab.report.quantity import cause_name
from survlab.report.ratio_tables import (
    RATIOS,
    adds_to_ratios,
    causes_in,
    likelihood_sentence,
    parameter_cells,
    ratio_cells,
    ratio_table,
    whole_term_cells,
    whole_term_table,
)
from survlab.report.tables import p_value

_MOST_ROWS_DRAWN = 20
_PROPORTIONALITY = "p of proportional hazards"
_MEANINGS = {
    "cause-specific": (
        "A ratio compares the rates of this event among those who have had none yet. It does not "
        "say how the incidence changes, which also depends on the other causes."
    ),
    "subdistribution": (
        "A ratio above one means a higher incidence of this event. That may come from a lower "
        "rate of the other causes, so it is not a ratio of rates."
    ),
}
_PARAMETRIC_MEANINGS = {
    "time": (
        "A time ratio multiplies the time to the event, and so its median: above one, the event "
        "comes later."
    ),
    "odds": "An odds ratio multiplies the odds of having had the event by any given time.",
    "probit": (
        "A difference is added to the normal quantile of the risk by any given time: above zero, "
        "the event comes earlier."
    ),
}
_OF_ONE_CAUSE = (
    "The other causes count as censorings, so this describes the cause's own hazard. It does not "
    "say how its incidence changes."
)


def effects_section(
    effects: Mapping[str, Any],
    is_cause_specific: bool,
    cause: str | None = None,
    *,
    is_of_another_cohort: bool = False,
) -> Section:
    """If causes compete, it is of `cause`; with none named, it has a part for each."""
    kind = effects.get("kind", "hazard")
    if is_cause_specific and kind not in _PARAMETRIC_MEANINGS:
        kind = "cause-specific"
    title = f"{RATIOS[kind]}s" + ("" if cause is None else f" for {cause_name(cause)}")
    regression = effects.get("regression", "Fine-Gray" if kind == "subdistribution" else "Cox")
    source = f"From a {regression} model of the whole cohort."
    if is_of_another_cohort:
        title = f"the model's {title}, from its training cohort"
        source = "These are the saved model's, from its training cohort, and not this cohort's."
    title = title[0].upper() + title[1:]

    causes = causes_in(effects)
    if kind in _PARAMETRIC_MEANINGS:
        meaning = [_PARAMETRIC_MEANINGS[kind]]
        meaning += [_OF_ONE_CAUSE] if causes or is_cause_specific else []
    else:
        meaning = [_MEANINGS[kind]] if causes else []
    meaning += filter(None, [gaps_sentence(effects)])
    if cause is None and causes:
        parts = [_of_cause(effects, kind, name) for name in causes]
        return Section(title, [source, *meaning], sections=parts)
    section = _of_cause(effects, kind, cause)
    return replace(section, title=title, text=[" ".join([source, *section.text]), *meaning])


def _of_cause(effects: Mapping[str, Any], kind: str, cause: str | None) -> Section:
    table, tests = ratio_table(effects, cause), whole_term_table(effects, cause)
    cells, whole = ratio_cells(table, measure_of(effects)), whole_term_cells(tests)
    by_cause = effects.get("ph_p_by_cause") or {}
    overall: Any = effects["ph_p"] if cause is None else by_cause.get(cause)
    is_tested, notes = pd.notna(overall), []
    if is_tested:
        cells[_PROPORTIONALITY] = table["ph_p"].map(p_value).to_numpy()
        whole[_PROPORTIONALITY] = tests["ph_p"].map(p_value)
    at = (effects.get("comparisons") or {}).get("at", ())
    if any(label.startswith("time ") for label in at):
        notes.append(
            "An effect that varies in time has no one ratio, so it is given at round times, and "
            "plotted. It is that of a patient with each number's mean and each reference level."
        )
    if not all(label.startswith("time ") for label in at):
        notes.append(
            "A column in a spline or an interaction has no one ratio, so it is compared at round "
            "values. A ratio of ratios is the factor by which one column changes the other's ratio."
        )
    if effects["robust"] and is_tested:
        notes.append(
            "Intervals are robust, and so allow for weights and for a patient's several rows; the "
            "test and the plots of proportional hazards do not."
        )
    if is_tested and (effects.get("gaps") or {}).get("way") == "impute":
        notes.append("Proportional hazards are tested and plotted on the first imputation.")
    text = _proportionality(overall) if is_tested else "Proportional hazards are not tested."
    title = "" if cause is None else f"For {cause_name(cause)}"
    pictures = [*_pictures(effects, table, RATIOS[kind], cause)]
    meaning = "Each test asks whether all of a term's coefficients are zero."
    sections = [Section("Tests of whole terms", [meaning], whole)] if adds_to_ratios(tests) else []
    if "likelihood" in effects:
        text = likelihood_sentence(effects, cause)
        form = "Coefficients are per raw unit. All are as R's survreg and flexsurv print them."
        sections.append(Section("Parameters", [form], parameter_cells(effects, cause)))
        if effects["robust"]:
            notes.append(
                "Errors are robust, and so allow for weights and a patient's several rows."
            )
    return Section(title, [text], cells, notes, pictures=pictures, sections=sections)


def _pictures(
    effects: Mapping[str, Any], table: pd.DataFrame, label: str, cause: str | None
) -> Iterator[Picture]:
    drawn = table.nsmallest(_MOST_ROWS_DRAWN, "p").sort_index()
    is_ratio = effects.get("kind") != "probit"
    caption = f"{measure_of(effects).replace('_', ' ').capitalize()}s with 95% intervals"
    if len(drawn) < len(table):
        caption += f", for the {len(drawn)} smallest p"
    if len(drawn):
        yield Picture.of(figures.forest(drawn, label, is_ratio), f"{caption}.")
    if len(curves := _stored(effects, "curves", cause)):
        for title, together in curves.groupby("title", sort=False):
            caption = f"The effect of {title}, with 95% bands."
            yield Picture.of(figures.effect_curves(together, label, is_ratio), caption)
    if len(terms := _stored(effects, "schoenfeld", cause)):
        caption = (
            "Schoenfeld plots, for up to six terms with the smallest p of proportional hazards: "
            "the ratio in each span of time, from its events' mean scaled residual, with a 95% "
            "band. The dashed line is the ratio over all time."
        )
        if terms["per"].isna().any():
            caption += " A spline or an interaction is shown as a multiple of its fitted effect."
        yield Picture.of(figures.schoenfeld(terms), caption)


def _stored(effects: Mapping[str, Any], part: str, cause: str | None) -> pd.DataFrame:
    table = pd.DataFrame(effects.get(part))
    return table[table["cause"] == cause] if "cause" in table else table


def _proportionality(p: float) -> str:
    verdict = (
        "some ratios change over time, and are averages"
        if p < 0.05
        else "no sign that the ratios change over time"
    )
    equals = "= " if p >= 0.001 else ""  # a smaller one comes with its own "<"
    return f"The overall test of proportional hazards has p {equals}{p_value(p)}: {verdict}."
