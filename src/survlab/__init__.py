"""Survival analysis from a spreadsheet to a saved predictor, and over many splits at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from survlab.errors import SurvlabError

if TYPE_CHECKING:
    from survlab.api import fit, train
    from survlab.estimator import SurvivalEstimator
    from survlab.predictor.evaluation import evaluate
    from survlab.predictor.predictor import Predictor, load
    from survlab.results.store import load_results

__all__ = [
    "Predictor",
    "SurvivalEstimator",
    "SurvlabError",
    "evaluate",
    "fit",
    "load",
    "load_results",
    "train",
]

# Imported on first use, so that each command pays only for what it needs.
_MODULES = {
    "fit": "api",
    "train": "api",
    "SurvivalEstimator": "estimator",
    "evaluate": "predictor.evaluation",
    "Predictor": "predictor.predictor",
    "load": "predictor.predictor",
    "load_results": "results.store",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'survlab' has no attribute {name!r}")
    return getattr(import_module(f"survlab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
