"""A user's own metric: a plain function of one split's curves and outcomes."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from survlab.arrays import Floats
from survlab.curves.traits import Trait
from survlab.errors import SurvlabError, one_line, unknown_name
from survlab.metrics.interpolated import InterpolatedCurves
from survlab.metrics.scoring import ALL_METRICS, METRICS, Metric

# Results have columns of these names.
_TAKEN = {*METRICS, "dataset", "model", "replica", "subset", "interp", "note", "job", "chosen"}
_TAKEN |= {"cause"}
# A function that has such an argument is given it, and can score a cohort with that trait.
_ARGUMENTS: dict[Trait, str] = {"weights": "weight", "causes": "competing"}


def chosen_metrics(chosen: str | Iterable[str | Callable[..., float]]) -> dict[str, Metric]:
    """By name: the built-in ones among `chosen`, in their usual order, and then its functions."""
    items = [chosen] if isinstance(chosen, str) else [*chosen]
    names = [item for item in items if not callable(item)]
    unknown = [name for name in names if name not in [*METRICS, "all"]]
    if unknown or not items:
        raise unknown_name("metric", unknown[0] if items else "", METRICS)
    metrics = {
        name: METRICS[name] if name in names else optional
        for name, optional in ALL_METRICS.items()
        if {name, "all"} & {*names}
    }
    for function in (item for item in items if callable(item)):
        name = _name(function)
        if name in _TAKEN or name in metrics:
            raise SurvlabError(f"The results already have a column {name}. Rename the metric.")
        metrics[name] = _as_metric(function, name)
    return metrics


def _name(function: Any) -> str:
    if isinstance(function, partial):
        return name_with_arguments(_name(function.func), function.keywords)
    return getattr(function, "__name__", type(function).__name__)


def name_with_arguments(name: str, arguments: Mapping[str, Any]) -> str:
    """Like `brier(at=365)`, which keeps the results of different arguments apart."""
    listed = ",".join(f"{key}={value}" for key, value in arguments.items())
    return f"{name}({listed})" if listed else name


def _as_metric(function: Callable[..., float], name: str) -> Metric:
    bare = function.func if isinstance(function, partial) else function
    taken = [a for a in _ARGUMENTS.values() if a in inspect.signature(function).parameters]
    _check_signature(function, name, taken)
    return Metric(
        partial(_for_each_replica, function, name, taken),
        "it gave NaN",
        name,
        lower_is_better=getattr(bare, "lower_is_better", False),
        bounds=(-np.inf, np.inf),
        is_sampled_in_blocks=True,
        excludes=tuple(trait for trait, argument in _ARGUMENTS.items() if argument not in taken),
    )


def _for_each_replica(
    function: Callable[..., float], name: str, taken: list[str], curves: InterpolatedCurves
) -> Floats:
    observed, values = curves.observed, []
    for r, is_real in enumerate(observed.time > 0):
        survival = curves.survival[r].T[is_real]
        time, event = observed.time[r, is_real], observed.event[r, is_real]
        if np.isnan(survival).any():  # training diverged
            values.append(np.nan)
            continue
        keywords = {argument: getattr(observed, argument)[r, is_real] for argument in taken}
        try:
            value = function(survival, observed.grid[r].copy(), time, event, **keywords)
            values.append(np.asarray(value, float).item())
        except Exception as error:  # the user's own code can raise anything
            raise SurvlabError(f"The metric {name} gives no number: {one_line(error)}") from error
    return np.array(values, float)


def _check_signature(function: Callable[..., float], name: str, taken: list[str]) -> None:
    try:
        inspect.signature(function).bind(
            "survival", "grid", "time", "event", **dict.fromkeys(taken)
        )
    except TypeError as error:
        raise SurvlabError(
            f"The metric {name} must take (survival, grid, time, event), and return a number."
        ) from error
