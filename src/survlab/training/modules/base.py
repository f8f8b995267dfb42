"""What all the LightningModules share: their data, their checkpoints and `trainer.predict`."""

import json
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule

from survlab.curves.interpolators import BUILT_IN
from survlab.data.stack import Stack, Subset
from survlab.errors import SurvlabError
from survlab.models.base import Fitted, SurvivalModel
from survlab.models.recipe import Recipe
from survlab.savable import plain_attributes
from survlab.saving.codec import flatten, rebuild
from survlab.training.datamodule import StackDataModule
from survlab.training.predictions import curves_of_test_rows, kept_times
from survlab.training.settings import TrainerSettings

CHECKPOINT_FORMAT = 1


class SurvivalModule(LightningModule, ABC):
    """Fits `model` to each split of a DataModule. It is tied to the first that it is given."""

    model: SurvivalModel

    def __init__(
        self,
        model: SurvivalModel | None = None,
        training: TrainerSettings | None = None,
        **others: Any,
    ) -> None:
        """`model` is left out only by `load_from_checkpoint`."""
        super().__init__()
        if others:
            raise SurvlabError(f"{min(others)} cannot be set here. Give it to make_module.")
        if model is not None:
            self.model = model
        self._training = training or TrainerSettings()
        self._stack_fingerprint: str | None = None

    @abstractmethod
    def fitted_to(self, stack: Stack) -> Fitted:
        """What has been learned so far, from the stack that it is bound to."""

    @property
    def fitted(self) -> Fitted:
        return self.fitted_to(self.stack)

    @property
    def is_bound(self) -> bool:
        return self._stack_fingerprint is not None

    def bind(self, data: StackDataModule) -> None:
        """Get both ready for each other. A network has its parameters from then on."""
        data.serve(self.model)
        self._tie_to(data.stack.fingerprint)

    @property
    def data(self) -> StackDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, StackDataModule):
            raise SurvlabError("Give the Trainer a SurvivalDataModule: trainer.fit(module, data).")
        return data

    @property
    def stack(self) -> Stack:
        return self.data.stack

    def prepare_data(self) -> None:
        # The only hook that comes before the callbacks' `setup`, in which weight averaging copies
        # the module. It runs once on each machine, which suffices: a network has one device.
        self.bind(self.data)

    def validation_step(self, rows: Subset, *_: object) -> torch.Tensor | None:
        """Nothing: `InterpolationCallback` does the scoring."""
        return None

    def test_step(self, rows: Subset, *_: object) -> None:
        """Nothing: `InterpolationCallback` does the scoring."""

    def predict_step(self, rows: Subset, *_: object) -> dict[str, torch.Tensor]:
        """The test rows' `survival` (R, n, T) at `time` (R, T), by the model's own interpolator.

        `row_id` (R, n) counts from 1. It is 0 past the end of a replica that has fewer rows.
        With competing risks `incidence` (R, n, K, T) takes the place of `survival`.
        """
        stack, interpolator = self.stack, BUILT_IN[self.model.interp]
        with torch.autocast(self.device.type, enabled=False):
            fitted = self.fitted
            times = kept_times(fitted, stack)
            quantity, curves = curves_of_test_rows(fitted, stack, times, interpolator)
        is_real = rows.outcomes.time > 0
        curves[~is_real] = np.nan
        columns = {
            "replica": stack.replicas,
            "row_id": np.where(is_real, stack.cohort.row_ids[rows.rows], 0),
            "time": times,
            quantity: curves,
        }
        return {name: torch.as_tensor(values) for name, values in columns.items()}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Only text and tensors are added, so it loads with `weights_only=True`."""
        arrays: list[np.ndarray] = []
        content = None
        with suppress(SurvlabError):  # a lambda, say; the Trainer's `ckpt_path` still works
            content = json.dumps(flatten([self.model, self._for_checkpoint()], arrays))
        checkpoint["survlab"] = {
            "format": CHECKPOINT_FORMAT,
            "stack": self._stack_fingerprint,
            "settings": self._settings(),
            "content": content,
            "arrays": [torch.from_numpy(array.copy()) for array in arrays] if content else [],
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint.get("survlab", {})
        if saved.get("format") != CHECKPOINT_FORMAT:
            raise SurvlabError("This checkpoint is not from this version of survlab.")
        if not hasattr(self, "model"):
            self.model, _ = self._content_of(saved)
        settings = self._settings()
        if differing := [
            k for k in settings if saved["settings"].get(k, settings[k]) != settings[k]
        ]:
            name = differing[0]
            raise SurvlabError(
                f"This checkpoint has {name}={saved['settings'][name]}, not {settings[name]}."
            )
        self._tie_to(saved["stack"])

    @abstractmethod
    def _for_checkpoint(self) -> Any:
        """What is needed, beside the model and the weights, to make this module again."""

    def _content_of(self, saved: dict[str, Any]) -> tuple[Any, Any]:
        """A checkpoint's model, and what `_for_checkpoint` gave."""
        if not saved["content"]:
            raise SurvlabError(
                "This checkpoint's model cannot be made again from its name. Make the module as "
                "before, and give the Trainer ckpt_path."
            )
        arrays = saved["arrays"]
        return rebuild(json.loads(saved["content"]), lambda k: bytearray(arrays[k].cpu().numpy()))

    def _tie_to(self, fingerprint: str) -> None:
        if self._stack_fingerprint not in (None, fingerprint):
            raise SurvlabError(
                "These weights were trained on other data or other splits, whose training rows "
                "may be test rows here. Use the same data and split, or a new module."
            )
        self._stack_fingerprint = fingerprint

    def _settings(self) -> dict[str, str]:
        """What a checkpoint must agree with, as text."""
        attributes = vars(self.model)
        recipes = {name: value for name, value in attributes.items() if isinstance(value, Recipe)}
        settings = {"model": type(self.model).__name__, **plain_attributes(attributes), **recipes}
        return {name: str(value) for name, value in settings.items()}
