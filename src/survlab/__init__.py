"""Survival analysis from a spreadsheet to a saved predictor, and over many splits at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from survlab.errors import SurvlabError

if TYPE_CHECKING:
    from survlab.api import describe, extrapolate, fit, train
    from survlab.estimator import SurvivalEstimator
    from survlab.lightning import SurvivalDataModule, make_module
    from survlab.predictor.evaluation import evaluate
    from survlab.predictor.loading import load
    from survlab.predictor.predictor import Predictor
    from survlab.results.kept import load_predictions
    from survlab.results.store import load_provenance, load_results
    from survlab.training.callbacks.interpolation import InterpolationCallback
    from survlab.training.modules import (
        ClassicalModule,
        CoxModule,
        DiscreteTimeModule,
        ParametricModule,
    )

__all__ = [
    "ClassicalModule",
    "CoxModule",
    "DiscreteTimeModule",
    "InterpolationCallback",
    "ParametricModule",
    "Predictor",
    "SurvivalDataModule",
    "SurvivalEstimator",
    "SurvlabError",
    "describe",
    "evaluate",
    "extrapolate",
    "fit",
    "load",
    "load_predictions",
    "load_provenance",
    "load_results",
    "make_module",
    "train",
]

# Imported on first use, so that each command pays only for what it needs.
_NAMES = {
    "api": ["describe", "extrapolate", "fit", "train"],
    "estimator": ["SurvivalEstimator"],
    "lightning": ["SurvivalDataModule", "make_module"],
    "predictor.evaluation": ["evaluate"],
    "predictor.loading": ["load"],
    "predictor.predictor": ["Predictor"],
    "results.kept": ["load_predictions"],
    "results.store": ["load_provenance", "load_results"],
    "training.callbacks.interpolation": ["InterpolationCallback"],
    "training.modules": ["ClassicalModule", "CoxModule", "DiscreteTimeModule", "ParametricModule"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"survlab.{module}"), name)
    raise AttributeError(f"module 'survlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
