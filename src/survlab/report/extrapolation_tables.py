"""The tables of `survlab extrapolate`, alike on its page and in the terminal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from survlab.descriptive.extrapolation import Extrapolation
from survlab.report.descriptive_tables import TextTable


def title_of_group(extrapolation: Extrapolation, group: str) -> str:
    return f"{extrapolation.by}={group}" if extrapolation.by else "All patients"


def group_tables(extrapolation: Extrapolation, group: str) -> Iterator[TextTable]:
    """The models' fit and survival, and their means; the lowest AIC first."""
    rows = extrapolation.table[extrapolation.table["group"] == group]
    aic = rows[rows["quantity"] == "aic"].set_index("model")["value"].sort_values()
    fits, means = [], []
    for model in dict.fromkeys([*aic.index, *rows["model"]]):
        own = [*rows[rows["model"] == model].itertuples()]
        fit, mean = {"Model": model}, {"Model": model}
        if model not in aic:
            fits.append(
                fit | {"AIC": "did not converge" if own[0].value == 0 else "too few events"}
            )
            continue
        for row in own:
            if row.quantity in ("aic", "bic"):
                fit[row.quantity.upper()] = f"{row.value:.1f}"
            elif row.quantity == "survival":
                limits = f" ({100 * row.low:.1f} to {100 * row.high:.1f})" if row.low >= 0 else ""
                fit[f"% at {row.time:g}"] = f"{100 * row.value:.1f}{limits}"
            elif row.quantity in ("rmst", "mean"):
                mean[_heading(row)] = _mean(row)
            elif row.quantity.endswith("unobserved"):
                mean[_heading(row)] += f", {row.value:.0%} unobserved" if row.value < 1 else ""
        fits.append(fit)
        means.append(mean)
    title = title_of_group(extrapolation, group)
    yield TextTable("survival", f"{title}: fit and survival", pd.DataFrame(fits).fillna(""))
    if means:
        note = "Intervals are 95%. The unobserved share of a mean is that past follow-up."
        yield TextTable("means", f"{title}: mean survival", pd.DataFrame(means), [note])


def difference_tables(extrapolation: Extrapolation) -> Iterator[TextTable]:
    table = extrapolation.table
    for pair, rows in table[table["quantity"].str.endswith("difference")].groupby(
        "group", sort=False
    ):
        cells = [
            {"Model": model} | {_heading(row): _mean(row) for row in own.itertuples()}
            for model, own in rows.groupby("model", sort=False)
        ]
        title = f"{title_of_group(extrapolation, str(pair))}: difference in mean survival"
        yield TextTable("differences", title, pd.DataFrame(cells))


def verdicts(extrapolation: Extrapolation) -> Iterator[str]:
    """How far the models agree."""
    table = extrapolation.table.set_index(["group", "quantity", "model"])["value"].sort_index()
    ranges, choices = [], []
    for group in filter(extrapolation.lifetimes.get, extrapolation.shown):
        means, best = table[group, "rmst"], table[group, "aic"].idxmin()
        of_group = f" for {title_of_group(extrapolation, group)}" if extrapolation.by else ""
        ranges.append(f"{_number(means.min())} to {_number(means.max())}{of_group}")
        choices.append(
            f"The lowest AIC{of_group} is that of '{best}', which gives {_number(means[best])}."
        )
    yield (
        f"Depending on the model, mean survival up to time {extrapolation.horizon:g} is "
        f"{'; '.join(ranges)}."
    )
    yield from choices
    yield (
        "AIC and BIC judge the observed span alone, and each interval takes its model to be right. "
        "Only outside knowledge can say which curve holds past follow-up."
    )


def _heading(row: Any) -> str:
    return f"Up to {row.time:g}" if np.isfinite(row.time) else "Over a lifetime"


def _mean(row: Any) -> str:
    if not np.isfinite(row.value):
        return "not finite"
    return _number(row.value) + ("" if np.isnan(row.low) else f" ({_limits(row.low, row.high)})")


def _limits(low: float, high: float) -> str:
    if np.isinf(low):
        return "no limits" if np.isinf(high) else f"{_number(high)} or less"
    return f"{_number(low)} or more" if np.isinf(high) else f"{_number(low)} to {_number(high)}"


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
