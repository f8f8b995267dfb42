"""Sums and means that the losses share."""

import torch

Tensors = tuple[torch.Tensor, ...]


def shares(counted: torch.Tensor) -> torch.Tensor:
    """The weights of a mean by `counted` (R, K, b), a mask or weights; zero if it has nobody."""
    return counted / counted.sum(dim=(1, 2), keepdim=True).clamp_min(1e-12)


def mean_over_subjects(losses: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """The mean of `losses` (R, b) by `counted`, a mask or weights; zero if it has nobody."""
    return (losses * shares(counted[:, None])[:, 0]).sum(dim=1)


def sum_from_here(values: torch.Tensor, dim: int) -> torch.Tensor:
    """Each value plus all that follow it along `dim`."""
    return values.flip(dim).cumsum(dim).flip(dim)
