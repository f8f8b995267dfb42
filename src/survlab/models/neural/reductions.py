"""Sums and means that the losses share."""

import torch

Tensors = tuple[torch.Tensor, ...]


def shares(counted: torch.Tensor) -> torch.Tensor:
    """The weights of a mean over the 0/1 mask `counted` (R, K, b); zero if it marks nobody."""
    return counted / counted.sum(dim=(1, 2), keepdim=True).clamp_min(1)


def mean_over_subjects(losses: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """The sum of `losses` (R, b) over the 0/1 mask `counted`, divided by its size or by 1."""
    return (losses * shares(counted[:, None])[:, 0]).sum(dim=1)


def sum_from_here(values: torch.Tensor, dim: int) -> torch.Tensor:
    """Each value plus all that follow it along `dim`."""
    return values.flip(dim).cumsum(dim).flip(dim)
