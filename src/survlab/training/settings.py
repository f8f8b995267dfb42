"""How a job's Trainers are set up. Lightning, slow to import, is not needed until one is made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from survlab.curves import Interpolator
from survlab.curves.interpolators import BUILT_IN
from survlab.data.stack import Stack
from survlab.errors import SurvlabError, unknown_name
from survlab.metrics.keys import cause_keys
from survlab.metrics.scoring import ALL_METRICS, Metric
from survlab.models.base import Fitted

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

    from survlab.models.neural import NeuralModel

# With these, what a Trainer does to one replica depends on the others in its stack.
_COUPLING = ("callbacks", "enable_checkpointing", "max_time")
_SHAPING = (
    *("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm", "precision"),
    *("limit_train_batches", "limit_val_batches", "overfit_batches"),
    *("check_val_every_n_epoch", "val_check_interval"),
)


@dataclass(frozen=True)
class TrainerSettings:
    """The `Training` that models are given."""

    arguments: Mapping[str, Any] = field(default_factory=lambda: {"max_epochs": 300})  # Lightning's
    interpolators: Mapping[str, Interpolator] = field(default_factory=BUILT_IN.copy)
    metrics: Mapping[str, Metric] = field(default_factory=ALL_METRICS.copy)
    score_val_every: int | None = None
    ckpt_path: str | None = None
    code: str | None = None  # a hash of the user's own code in the networks
    out: Path | None = None  # for checkpoints; with none they last only as long as the fit
    job: str | None = None  # its hash, if this is a sweep's
    logger_of: Callable[[Sequence[int]], Logger | None] | None = None  # a stack's, by its replicas
    on_status: Callable[[str], None] | None = None

    @property
    def callbacks(self) -> Sequence[Any]:
        """The user's. Each Trainer gets copies of them."""
        return self.arguments.get("callbacks") or []

    @property
    def needs_stacks_of_one(self) -> bool:
        is_scaled = str(self.arguments.get("precision")) in ("16", "16-mixed")
        return bool(is_scaled or self.ckpt_path or any(map(self.arguments.get, _COUPLING)))

    @property
    def history(self) -> dict[str, str]:
        """What shapes the weights beside the model's settings, and so must hold on resuming.

        Otherwise a job would store scores that a fresh run of it does not give.
        """
        if self.out is None:  # the Trainer is the user's own
            return {}
        history = {f"trainer.{name}": str(self.arguments.get(name)) for name in _SHAPING}
        return history | {"code": str(self.code)}

    def fit_network(self, model: NeuralModel, stack: Stack) -> Fitted:
        from survlab.training.trainer import fitted_module

        with fitted_module(model, stack, self) as module:
            return module.fitted

    def for_members(self) -> Self:
        return replace(
            self, score_val_every=None, ckpt_path=None, out=None, logger_of=None, on_status=None
        )

    def __deepcopy__(self, _: object) -> Self:
        return self  # weight averaging copies a module, and must not copy its logger

    def show(self, status: str) -> None:
        if self.on_status:
            self.on_status(status)


def monitored_keys(callbacks: Iterable[Any]) -> list[str]:
    return [key for callback in callbacks if (key := getattr(callback, "monitor", None))]


def check_monitors(
    callbacks: Sequence[Any],
    interpolators: Iterable[str],
    metrics: Mapping[str, Metric],
    causes: Sequence[str] | None = None,
) -> list[tuple[str, str]]:
    """The interpolator and the metric of each score that is monitored, if all can be.

    Until the cohort's `causes` are known, any name passes for one.
    """
    named = [key.rpartition("/")[2] for key in monitored_keys(callbacks) if key.count("/") > 2]
    endings = ["", *(f"/{key}" for key in (named if causes is None else cause_keys(causes)))]
    scores = {
        f"val/{interp}/{name}{ending}": (interp, name)
        for interp in interpolators
        for name in metrics
        for ending in endings
    }
    lower_is_better = {key: metrics[name].lower_is_better for key, (_, name) in scores.items()}
    lower_is_better |= {"loss/val": True, "loss/train": True}
    for callback in callbacks:
        key = getattr(callback, "monitor", None) or ""
        if key.startswith("test/"):
            raise SurvlabError(f"monitor={key} would let the test rows choose. Monitor val/...")
        if key.startswith(("val/", "loss/")) and key not in lower_is_better:
            raise unknown_name("monitor", key, lower_is_better)
        if key in scores and (best := metrics[scores[key][1]].best_at) is not None:
            raise SurvlabError(f"monitor={key} is best at {best:g}, so neither mode suits it.")
        mode = "min" if lower_is_better.get(key) else "max"
        if key in lower_is_better and getattr(callback, "mode", mode) != mode:
            raise SurvlabError(
                f"monitor={key} needs mode={mode}, or it would keep the worst epoch."
            )
    return [scores[key] for key in monitored_keys(callbacks) if key in scores]
