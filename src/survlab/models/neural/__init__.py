"""Networks: an encoder, and a head that gives its outputs a meaning."""

from survlab.models.neural.inputs import Inputs
from survlab.models.neural.model import NeuralModel
from survlab.models.neural.reductions import Tensors, mean_over_subjects, shares, sum_from_here

__all__ = ["Inputs", "NeuralModel", "Tensors", "mean_over_subjects", "shares", "sum_from_here"]
