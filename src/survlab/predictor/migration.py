"""Saved models of earlier formats, as today's objects.

In formats 1 and 2 a model's settings and what it had learned were one object, and a network's
weights were one flat row per replica. Format 1 also names survlab's classes by their modules, and
lacks the fields that have defaults.
"""

from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from survlab.curves.baseline import Baseline
from survlab.models.base import Fitted, FittedCopy, SurvivalModel
from survlab.models.kaplan_meier import KaplanMeier, SameForAll
from survlab.models.meta.ensemble import Ensemble, Mixture
from survlab.models.meta.tuning import Tuned, TunedFits
from survlab.models.neural import Inputs, NeuralModel
from survlab.models.neural.network import Layout
from survlab.models.neural.trained import TrainedNetwork
from survlab.models.per_replica import CurveFits, CurveModel, RiskFits, RiskModel
from survlab.saving.codec import Construct, construct

_RENAMED = {"Breslow": "Baseline", "Encoder": "Preprocessor", "Part": "InnerFit"}


def constructor_for(version: int) -> Construct:
    return construct_from_format_3 if version == 3 else construct_from_format_2


def construct_from_format_3(tag: str, state: dict[str, Any]) -> Any:
    """`construct`, for an object of format 3."""
    is_kaplan_meier = tag == "FittedCopy" and isinstance(state["model"], KaplanMeier)
    return _same_for_all(**state) if is_kaplan_meier else construct(tag, state)


def construct_from_format_2(tag: str, state: dict[str, Any]) -> Any:
    """`construct`, for an object of format 2 or earlier."""
    if tag.startswith("survlab."):
        tag = tag.rpartition(":")[2]
    if tag == "Network":
        return SimpleNamespace(**state)
    if tag == "Schema":
        state["preprocessor"] = state.pop("encoder")
    made = construct(_RENAMED.get(tag, tag), state)
    return _as_fitted(made) if isinstance(made, SurvivalModel) else made


def _as_fitted(model: Any) -> Fitted:
    state = vars(model)
    state.pop("status", None)
    shared = {
        "interp": model.interp,
        "notes": state.pop("notes", {}),
        "chosen": state.pop("chosen", {}),
    }
    match model:
        case RiskModel():
            return RiskFits(state["fits"], state["widths"], state["baseline"], **shared)
        case CurveModel():
            return CurveFits(state["fits"], state["widths"], state["population"], **shared)
        case Ensemble():
            learned = (state[name] for name in ("parts", "weights", "anchor_times", "population"))
            return Mixture(*learned, **shared)
        case Tuned():
            return TunedFits(state["parts"], state["population"], **shared)
        case KaplanMeier():
            return _same_for_all(model, **shared)
        case NeuralModel():
            model.network = _by_layer(state["network"], state.pop("weights"))
    return FittedCopy(model, **shared)


def _same_for_all(model: Any, **shared: Any) -> Fitted:
    """Up to format 3, `KaplanMeier` kept its curve in its own attributes."""
    with np.errstate(divide="ignore"):
        hazard = -np.log(model.population.at(model.anchor_times))
    baseline = Baseline(model.anchor_times, model.population, hazard, np.zeros((len(hazard), 1)))
    return SameForAll(baseline, **shared)


def _by_layer(network: SimpleNamespace, weights: torch.Tensor) -> TrainedNetwork:
    """Each row of `weights` (R, P) has every layer's matrix, followed by its bias."""
    width, *hidden, outputs = network.units
    shapes = [*pairwise(network.units)]
    sizes = [size for fan_in, units in shapes for size in (fan_in * units, units)]
    parts = weights.split(sizes, dim=1)
    names = [*(f"encoder.layers.{k}" for k in range(len(hidden))), "output"]
    state: dict[str, torch.Tensor] = {}
    for name, shape, matrix, bias in zip(names, shapes, parts[::2], parts[1::2], strict=True):
        state |= {f"{name}.weight": matrix.unflatten(1, shape).mT, f"{name}.bias": bias[:, :, None]}
    layout = Layout(len(weights), Inputs(width), outputs, hidden, network.activation)
    return TrainedNetwork(layout, state)
