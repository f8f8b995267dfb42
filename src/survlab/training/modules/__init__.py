"""The LightningModules: one for each family of networks, and one for all other models."""

from survlab.models.base import SurvivalModel
from survlab.models.intervals import IntervalModel
from survlab.models.neural import NeuralModel
from survlab.models.neural.heads.cox import CoxNetwork
from survlab.training.modules.base import SurvivalModule
from survlab.training.modules.classical import ClassicalModule
from survlab.training.modules.families import CoxModule, DiscreteTimeModule, ParametricModule
from survlab.training.modules.network import NetworkModule
from survlab.training.settings import TrainerSettings

__all__ = [
    "ClassicalModule",
    "CoxModule",
    "DiscreteTimeModule",
    "NetworkModule",
    "ParametricModule",
    "SurvivalModule",
    "module_for",
]


def module_for(model: SurvivalModel, training: TrainerSettings) -> SurvivalModule:
    """`training` shows the progress, and fits any networks inside the model."""
    match model:
        case IntervalModel():
            return DiscreteTimeModule(model, training)
        case CoxNetwork():
            return CoxModule(model, training)
        case NeuralModel():
            return ParametricModule(model, training)
    return ClassicalModule(model, training)
