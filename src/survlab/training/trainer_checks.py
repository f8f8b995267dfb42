"""Settings of a Trainer under which a network would train wrongly, or not as they say."""

from typing import Any

from pytorch_lightning.callbacks import StochasticWeightAveraging

from survlab.errors import SurvlabError
from survlab.models.neural.encoders.copies import StackedCopies
from survlab.models.neural.network import Network
from survlab.training.settings import monitored_keys

_TOO_COARSE = ("16-true", "bf16-true", "transformer-engine")  # they would round the labels too


def check_trainer(trainer: Any, network: Network | None = None) -> None:
    """Without a `network`, only what does not depend on it is checked."""
    if trainer.world_size > 1:
        raise SurvlabError("A job runs on one device: set trainer.devices=1, or a list of one.")
    if trainer.precision.startswith(_TOO_COARSE):
        raise SurvlabError(
            f"trainer.precision={trainer.precision} would round the times, and merge risk sets. "
            "Use 32-true, 64-true or bf16-mixed."
        )
    if 0 < trainer.limit_val_batches < 1:
        raise SurvlabError(
            "The validation rows are one batch, so limit_val_batches and overfit_batches cannot be "
            "a share. Give a whole number."
        )
    monitored = monitored_keys(trainer.callbacks)
    if network and network.layout.replicas > 1 and monitored:
        raise SurvlabError(
            "A callback that monitors a mean over several splits would let one split's test "
            "rows choose its weights. Use one split at a time: seeds=1, or replica=k. "
            "survlab.train does that by itself."
        )
    if any(isinstance(callback, StochasticWeightAveraging) for callback in trainer.callbacks):
        if monitored or trainer.max_steps > 0:
            raise SurvlabError(
                "StochasticWeightAveraging takes effect only after max_epochs, so with max_steps "
                "or a monitoring callback it would do nothing. WeightAveraging works with those."
            )
        if network and isinstance(network.encoder, StackedCopies):
            _check_batch_norm(network.encoder)


def _check_batch_norm(encoder: StackedCopies) -> None:
    """StochasticWeightAveraging resets every BatchNorm's statistics, and gathers them again."""
    layers = [layer for layer in encoder.modules() if getattr(layer, "track_running_stats", False)]
    if not all(layer.training for layer in layers):
        raise SurvlabError(
            "StochasticWeightAveraging would erase the statistics of a BatchNorm that is in eval "
            "mode. Use WeightAveraging."
        )
    if layers:  # their cumulative mean has no rule under vmap
        encoder.is_vectorised = False
