"""The page's sections on whether probabilities can be trusted, and on which features matter."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from survlab.regression.ratios import hazard_ratios
from survlab.report.figures import panels
from survlab.report.pages.page import Picture, Section
from survlab.report.tables import p_value, with_margin
from survlab.results.statistics import corrected_error

_MOST_ROWS_DRAWN = 20


def importance_table(explanation: Mapping[str, Any], overlap: float) -> pd.DataFrame:
    """By original column, the mean loss of Harrell's C and its 95% margin; the largest first."""
    table = pd.DataFrame(explanation["importance"]).astype(
        {"mean": float, "sd": float, "splits": int}
    )
    table["margin"] = stdtrit(table["splits"] - 1, 0.975) * corrected_error(
        table["sd"], table["splits"], overlap
    )
    return table.sort_values("mean", ascending=False).drop(columns="sd")


def ratio_table(effects: Mapping[str, Any]) -> pd.DataFrame:
    """Hazard ratios per unit, with the p-values of the proportional-hazards test."""
    columns = ["term", "against", "sd", "hazard_ratio", "low", "high", "p", "ph_p"]
    return hazard_ratios(effects)[columns]


def explanation_sections(
    explanations: panels.Explanations, overlap: float, is_cause_specific: bool
) -> Iterator[Section]:
    """For up to three models, best first. The first one's risk groups and features are shown."""
    if not explanations:
        return
    survival = "cause-specific survival" if is_cause_specific else "survival"
    model, first = next(iter(explanations.items()))
    pictures = [
        Picture.of(
            panels.calibration(explanations, plot["time"], survival),
            f"Calibration at time {plot['time']:g}, in groups of held-out rows by prediction.",
        )
        for plot in first["calibration"]
        if plot["points"]
    ]
    pictures += [
        Picture.of(
            panels.over_time(explanations, "brier", "Brier score"),
            "The Brier score over time. Lower is better.",
        ),
        Picture.of(
            panels.over_time(explanations, "auc", "AUC"),
            "The AUC over time. Higher is better, and 0.5 is chance.",
        ),
    ]
    if (groups := first["risk_groups"])["groups"]:
        test = _what_was_tested(groups["logrank_p"], groups.get("splits", 2))
        caption = (
            f"Kaplan-Meier curves of held-out rows, in thirds by the risk that {model} "
            f"predicts.{test}"
        )
        pictures.append(Picture.of(panels.risk_groups(groups, survival), caption))
    reading = (
        "On the diagonal, the predicted share of patients survives. Above it, a model is too "
        "gloomy; below it, too hopeful."
    )
    yield Section("Can the probabilities be trusted?", [reading], pictures=pictures)

    table = importance_table(first, overlap).dropna(subset="mean")
    if (table["mean"] != 0).any():
        text = (
            f"How much Harrell's C of {model} falls on held-out rows when one column is shuffled. "
            "That shows what the model leans on, not what causes the event; correlated columns "
            "hide each other."
        )
        caption = f"Permutation importance in {model}"
        if table["margin"].notna().any():
            caption += ", with 95% intervals"
        picture = Picture.of(panels.importance(table[:_MOST_ROWS_DRAWN]), f"{caption}.")
        losses = list(map(with_margin, table["mean"], table["margin"], strict=True))
        cells = pd.DataFrame({"Column": table["column"], "Loss of Harrell's C": losses})
        numbers = Section("As a table", table=cells, is_folded=True)
        yield Section("Which features matter?", [text], pictures=[picture], sections=[numbers])


def _what_was_tested(p: float | None, splits: int) -> str:
    if p is None:
        return ""
    if splits == 1:  # the test is of the groups that are drawn
        return f" Log-rank p: {p_value(p)}."
    return (
        " The curves pool the splits, whose models saw each other's rows, so they are not tested. "
        "Each split's own thirds are: twice the median of those log-rank p-values, a cautious "
        f"test on one split's rows, is {p_value(p)}."
    )


def effects_section(
    effects: Mapping[str, Any], is_cause_specific: bool, *, is_of_another_cohort: bool = False
) -> Section:
    table = ratio_table(effects)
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
            "p of proportional hazards": table["ph_p"].map(p_value),
        }
    )
    verdict = (
        "some ratios change over time, and are averages"
        if effects["ph_p"] < 0.05
        else "no sign that the ratios change over time"
    )
    source = "From a Cox model of the whole cohort."
    if is_of_another_cohort:
        source = "These are the saved model's, from its training cohort, and not this cohort's."
    equals = "= " if effects["ph_p"] >= 0.001 else ""  # a smaller one comes with its own "<"
    text = (
        f"{source} The overall test of proportional hazards has p "
        f"{equals}{p_value(effects['ph_p'])}: {verdict}."
    )
    several_rows = (
        "Intervals allow for a patient's several rows; the test of proportional hazards does not."
    )
    notes = [several_rows] if effects["robust"] else []
    drawn = table.nsmallest(_MOST_ROWS_DRAWN, "p").sort_index()
    caption = "Hazard ratios with 95% intervals"
    if len(drawn) < len(table):
        caption += f", for the {len(drawn)} smallest p"
    title = "Cause-specific hazard ratios" if is_cause_specific else "Hazard ratios"
    if is_of_another_cohort:
        title = f"The model's {title.lower()}, from its training cohort"
    return Section(
        title, [text], cells, notes, pictures=[Picture.of(panels.forest(drawn), f"{caption}.")]
    )
