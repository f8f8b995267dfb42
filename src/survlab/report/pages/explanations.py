"""The page's sections on whether probabilities can be trusted, and on which features matter."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from survlab.report.figures import panels
from survlab.report.pages.horizon import horizon_section
from survlab.report.pages.page import Picture, Section
from survlab.report.quantity import Quantity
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


def explanation_sections(
    explanations: panels.Explanations,
    overlap: float,
    is_cause_specific: bool,
    cause: str | None = None,
) -> Iterator[Section]:
    """For up to three models, best first. The first one's risk groups and features are shown.

    If causes compete, `cause` names the one that the `explanations` are of.
    """
    if not explanations:
        return
    model, first = next(iter(explanations.items()))
    quantity = Quantity(cause, is_cause_specific, first.get("since_entry", False))
    if at_horizon := {name: e["horizon"] for name, e in explanations.items() if "horizon" in e}:
        yield horizon_section(at_horizon, quantity)
    pictures = [
        Picture.of(
            panels.calibration(explanations, plot["time"], quantity),
            f"Calibration at time {quantity.at(plot['time'])}, in groups of held-out rows by "
            "prediction.",
        )
        for plot in first["calibration"]
        if plot["points"]
    ]
    pictures += [
        Picture.of(
            panels.over_time(explanations, "brier", "Brier score", quantity),
            "The Brier score over time. Lower is better.",
        ),
        Picture.of(
            panels.over_time(explanations, "auc", "AUC", quantity),
            "The AUC over time. Higher is better, and 0.5 is chance.",
        ),
    ]
    if (groups := first["risk_groups"])["groups"]:
        test = _what_was_tested(groups["logrank_p"], groups.get("splits", 2))
        caption = (
            f"{quantity.estimator} curves of held-out rows, in thirds by the risk that {model} "
            f"predicts.{test}"
        )
        pictures.append(Picture.of(panels.risk_groups(groups, quantity), caption))
    reading = (
        "On the diagonal, the predicted share of patients survives. Above it, a model is too "
        "gloomy; below it, too hopeful."
    )
    subject = ""
    if cause is not None:
        subject = f" for the {quantity.name}"
        reading = (
            "On the diagonal, the predicted share of patients has this event before any other. "
            "Above it, a model understates the risk; below it, it overstates it."
        )
    yield Section(f"Can the probabilities be trusted{subject}?", [reading], pictures=pictures)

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
        yield Section(
            f"Which features matter{subject}?", [text], pictures=[picture], sections=[numbers]
        )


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
