"""Networks: an encoder, and a head that gives its outputs a meaning."""

from survlab.models.neural.model import (
    NeuralModel,
    Tensors,
    mean_over_subjects,
    shares,
    sum_from_here,
)

__all__ = ["NeuralModel", "Tensors", "mean_over_subjects", "shares", "sum_from_here"]
