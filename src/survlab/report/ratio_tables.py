"""Hazard ratios and the tests of terms as tables, alike in files, on pages and in the terminal."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survlab.regression.ratios import gaps_sentence, measure_of, readable_ratios, term_tests
from survlab.report.quantity import cause_name
from survlab.report.tables import p_value
from survlab.terminal import WIDTH, wrapped

RATIOS = {
    "hazard": "hazard ratio",
    "cause-specific": "cause-specific hazard ratio",
    "subdistribution": "subdistribution hazard ratio",
    "time": "time ratio",
    "odds": "odds ratio",
    "probit": "probit difference",
}
_MOST_LINES, _MOST_DECIMALS = 40, 6
_ESTIMATES = {
    "terms": ["term", "coefficient", "error"],
    "parameters": ["parameter", "value", "error"],
}
_COLUMNS = ["term", "against", "at", "sd", "per", "hazard_ratio", "low", "high", "p", "ph_p"]


def causes_in(effects: Mapping[str, Any]) -> list[str]:
    return [*dict.fromkeys(effects.get("likelihood", effects["terms"]).get("cause", ()))]


def ratio_table(effects: Mapping[str, Any], cause: str | None = None) -> pd.DataFrame:
    """Hazard ratios per `per` units, with the p-values of the proportional-hazards test.

    If causes compete, they are those of `cause`, and a column says of which `kind`.
    """
    table = _of_cause(readable_ratios(effects), cause)
    table = table.reindex(columns=[*_COLUMNS, "is_product"])
    if gaps := effects.get("gaps"):
        table["gaps"] = gaps["way"]
    return table if cause is None else table.assign(kind=effects["kind"])


def whole_term_table(effects: Mapping[str, Any], cause: str | None = None) -> pd.DataFrame:
    return _of_cause(term_tests(effects), cause).drop(columns="cause")


def ratio_labels(table: pd.DataFrame) -> list[str]:
    """Like "age per 10", or "arm=B vs A at age=60"."""
    labels = []
    for row in table.itertuples():
        is_in_units = not row.against and (row.per != 1 or not row.is_product)
        words = [
            f"{row.term} vs {'missing' if row.against == 'nan' else row.against}"
            if row.against
            else row.term,
            per_text(row.per) if is_in_units else "",
            f"at {row.at}" if row.at else "",
            "(ratio of ratios)" if row.is_product else "",
        ]
        labels.append(" ".join(filter(None, words)))
    return labels


def per_text(per: float) -> str:
    return f"per {per:,.12g}"


def ratio_cells(table: pd.DataFrame, measure: str = "hazard_ratio") -> pd.DataFrame:
    rows = []
    for label, row in zip(ratio_labels(table), table.itertuples(), strict=True):
        ratio, low, high = _told_apart(row.hazard_ratio, row.low, row.high)
        rows.append((label, ratio, f"{low} to {high}", p_value(row.p)))
    heading = measure.replace("_", " ").capitalize()
    return pd.DataFrame(rows, columns=["Term", heading, "95% interval", "p"])


def parameter_cells(effects: Mapping[str, Any], cause: str | None) -> pd.DataFrame:
    """A parametric model's coefficients per raw unit, and then its distribution's own."""
    rows = [
        (name, f"{value:.5g}", f"{error:.3g}")
        for part, columns in _ESTIMATES.items()
        if effects[part]
        for name, value, error in _of_cause(pd.DataFrame(effects[part]), cause)[columns].to_numpy()
    ]
    return pd.DataFrame(rows, columns=["Parameter", "Estimate", "Standard error"])


def likelihood_sentence(effects: Mapping[str, Any], cause: str | None) -> str:
    (fit,) = _of_cause(pd.DataFrame(effects["likelihood"]), cause).itertuples()
    is_imputed = (effects["gaps"] or {}).get("way") == "impute"
    sentences = [
        f"The {effects['regression']} fit has log likelihood {fit.log_likelihood:.2f}, "
        f"{fit.parameters} parameters and AIC {fit.aic:.2f}"
        + (", as means over the imputations." if is_imputed else ".")
    ]
    if len(fit.knots):
        knots = ", ".join(f"{knot:g}" for knot in fit.knots)
        sentences.append(f"Its knots are at the first and last event, and near time {knots}.")
    if effects["robust"]:
        sentences.append("With weights or dependent rows, AIC is only a rough guide.")
    return " ".join(sentences)


def whole_term_cells(tests: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Whole term": tests["term"],
            "Wald's chi-squared": tests["chi_squared"].map("{:.1f}".format),
            "df": tests["df"].astype(str),
            "p": tests["p"].map(p_value),
        }
    )


def adds_to_ratios(tests: pd.DataFrame) -> bool:
    """Whether some term has more than its one ratio."""
    return bool((tests["df"] > 1).any())


def terminal_ratios(effects: Mapping[str, Any]) -> str:
    """Within 100 columns."""
    blocks = []
    causes: list[str | None] = [*causes_in(effects)]
    for cause in causes or [None]:
        title = f"{RATIOS[effects.get('kind', 'hazard')].capitalize()}s"
        title += "" if cause is None else f" for {cause_name(cause)}"
        title += ", from all rows" if (effects.get("gaps") or {}).get("way") != "complete" else ""
        title += ", with robust errors" if effects["robust"] else ""
        cells = ratio_cells(ratio_table(effects, cause), measure_of(effects))
        blocks.append(f"{wrapped(title)}\n{_aligned(cells)}")
        if adds_to_ratios(tests := whole_term_table(effects, cause)):
            blocks.append(_aligned(whole_term_cells(tests)))
        if "likelihood" in effects:
            blocks.append(_aligned(parameter_cells(effects, cause)))
            blocks.append(wrapped(likelihood_sentence(effects, cause)))
    if sentence := gaps_sentence(effects):
        blocks.append(wrapped(sentence))
    return "\n\n".join(blocks)


def _of_cause(table: pd.DataFrame, cause: str | None) -> pd.DataFrame:
    return table if cause is None else table[table.reindex(columns=["cause"])["cause"] == cause]


def _told_apart(ratio: float, low: float, high: float) -> list[str]:
    """With two decimals, or as many as keep the three apart, and the lowest above zero."""
    if not 1e-4 < low <= high < 1e5:
        return [f"{value:.3g}" for value in (ratio, low, high)]
    finest = max(min(ratio - low, low / 5), 10**-_MOST_DECIMALS)
    decimals = max(2, int(np.ceil(-np.log10(finest / 2))))
    return [f"{value:.{decimals}f}" for value in (ratio, low, high)]


def _aligned(cells: pd.DataFrame) -> str:
    """A name that is too long goes on in the next line."""
    rows = [[*cells.columns], *cells.head(_MOST_LINES).to_numpy().tolist()]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    first = min(first, WIDTH - sum(widths) - 2 * len(widths))
    lines = []
    for name, *values in rows:
        start, *rest = textwrap.wrap(name, first, subsequent_indent="  ") or [""]
        lines += [
            "  ".join([start.ljust(first), *map(str.rjust, values, widths, strict=True)]),
            *rest,
        ]
    if len(cells) > _MOST_LINES:
        lines.append(f"and {len(cells) - _MOST_LINES} more, which the page has")
    return "\n".join(lines)
