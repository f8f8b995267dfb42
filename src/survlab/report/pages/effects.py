"""The page's section on a regression's hazard ratios."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from survlab.regression.ratios import hazard_ratios
from survlab.report.figures import panels
from survlab.report.pages.page import Picture, Section
from survlab.report.quantity import cause_name
from survlab.report.tables import p_value

_MOST_ROWS_DRAWN = 20
_RATIOS = {
    "hazard": "hazard ratio",
    "cause-specific": "cause-specific hazard ratio",
    "subdistribution": "subdistribution hazard ratio",
}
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


def ratio_table(effects: Mapping[str, Any], cause: str | None = None) -> pd.DataFrame:
    """Hazard ratios per unit, with the p-values of the proportional-hazards test.

    If causes compete, they are those of `cause`, and a column says of which `kind`.
    """
    columns = ["term", "against", "sd", "hazard_ratio", "low", "high", "p", "ph_p"]
    table = hazard_ratios(effects)
    if cause is None:
        return table.reindex(columns=columns)
    return table[table["cause"] == cause].reindex(columns=columns).assign(kind=effects["kind"])


def effects_section(
    effects: Mapping[str, Any],
    is_cause_specific: bool,
    cause: str | None = None,
    *,
    is_of_another_cohort: bool = False,
) -> Section:
    """If causes compete, it is of `cause`; with none named, it has a part for each."""
    kind = "cause-specific" if is_cause_specific else effects.get("kind", "hazard")
    title = f"{_RATIOS[kind]}s" + ("" if cause is None else f" for {cause_name(cause)}")
    regression = "Fine-Gray" if kind == "subdistribution" else "Cox"
    source = f"From a {regression} model of the whole cohort."
    if is_of_another_cohort:
        title = f"the model's {title}, from its training cohort"
        source = "These are the saved model's, from its training cohort, and not this cohort's."
    title = title[0].upper() + title[1:]

    causes = dict.fromkeys(effects["terms"].get("cause", ()))
    meaning = [_MEANINGS[kind]] if causes else []
    if cause is None and causes:
        parts = [_of_cause(effects, kind, name) for name in causes]
        return Section(title, [source, *meaning], sections=parts)
    section = _of_cause(effects, kind, cause)
    return replace(section, title=title, text=[" ".join([source, *section.text]), *meaning])


def _of_cause(effects: Mapping[str, Any], kind: str, cause: str | None) -> Section:
    table = ratio_table(effects, cause)
    cells = pd.DataFrame(
        {
            "Term": table["term"],
            "Against": table["against"].replace({"": "one unit less", "nan": "missing"}),
            "Hazard ratio": table["hazard_ratio"].map("{:#.4g}".format),
            "95% interval": [
                f"{low:#.4g} to {high:#.4g}"
                for low, high in zip(table["low"], table["high"], strict=True)
            ],
            "p": table["p"].map(p_value),
        }
    )
    by_cause = effects.get("ph_p_by_cause") or {}
    overall: Any = effects["ph_p"] if cause is None else by_cause.get(cause)
    is_tested, notes = pd.notna(overall), []
    if is_tested:
        cells["p of proportional hazards"] = table["ph_p"].map(p_value)
    if effects["robust"] and is_tested:
        notes.append(
            "Intervals are robust, and so allow for weights and for a patient's several rows; the "
            "test of proportional hazards does not."
        )
    drawn = table.nsmallest(_MOST_ROWS_DRAWN, "p").sort_index()
    caption = "Hazard ratios with 95% intervals"
    if len(drawn) < len(table):
        caption += f", for the {len(drawn)} smallest p"
    pictures = [Picture.of(panels.forest(drawn, _RATIOS[kind]), f"{caption}.")]
    text = _proportionality(overall) if is_tested else "Proportional hazards are not tested."
    title = "" if cause is None else f"For {cause_name(cause)}"
    return Section(title, [text], cells, notes, pictures=pictures)


def _proportionality(p: float) -> str:
    verdict = (
        "some ratios change over time, and are averages"
        if p < 0.05
        else "no sign that the ratios change over time"
    )
    equals = "= " if p >= 0.001 else ""  # a smaller one comes with its own "<"
    return f"The overall test of proportional hazards has p {equals}{p_value(p)}: {verdict}."
