"""Where a fit's checkpoints go, and which one it resumes from."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint

from survlab.errors import SurvlabError
from survlab.training.settings import TrainerSettings

LAST = "last"


def _are_asked_for(settings: TrainerSettings) -> bool:
    return bool(settings.arguments.get("enable_checkpointing")) or settings.ckpt_path == LAST


def savers(settings: TrainerSettings, callbacks: Sequence[Callback]) -> list[ModelCheckpoint]:
    """Those among `callbacks`; or Lightning's default, if checkpoints are asked for."""
    given = [callback for callback in callbacks if isinstance(callback, ModelCheckpoint)]
    return given or ([ModelCheckpoint()] if _are_asked_for(settings) else [])


def folder_of(saver: ModelCheckpoint, settings: TrainerSettings, replica: int) -> Path | None:
    """Each job and split has its own. None if they are not to be kept."""
    if settings.out is None:
        return None
    root = Path(settings.arguments.get("default_root_dir") or settings.out).expanduser()
    folder = Path(saver.dirpath or root / "checkpoints")
    if settings.job:
        return folder / settings.job / str(replica)
    return folder if saver.dirpath else folder / "fit"


def needs_out(settings: TrainerSettings) -> bool:
    """Whether checkpoints are asked for, with no place named, and not only to pick an epoch."""
    homeless = [saver for saver in savers(settings, settings.callbacks) if not saver.dirpath]
    is_lost = any(_are_asked_for(settings) or not saver.monitor for saver in homeless)
    return is_lost and not settings.arguments.get("default_root_dir")


def kept_folders(settings: TrainerSettings, replica: int) -> list[Path]:
    """Those that the fit of this split writes checkpoints to."""
    saving = (saver for saver in savers(settings, settings.callbacks) if saver.save_top_k)
    return [folder for saver in saving if (folder := folder_of(saver, settings, replica))]


def resumed_file(settings: TrainerSettings, replica: int) -> Path | None:
    """The checkpoint that `ckpt_path` means for this split. With none, it starts afresh."""
    if not settings.ckpt_path:
        return None
    path = Path(settings.ckpt_path).expanduser()
    if settings.ckpt_path == LAST:
        folders = kept_folders(settings, replica)
    elif path.is_dir():
        folders = [path, path / str(replica)]
    else:
        return path
    files = [file for folder in folders for file in folder.glob("*.ckpt")]
    return max(files, key=lambda file: file.stat().st_mtime, default=None)


def check_ckpt_path(settings: TrainerSettings, replicas: Sequence[int]) -> None:
    given = settings.ckpt_path
    if given in (None, LAST):
        return
    files = [file for replica in replicas if (file := resumed_file(settings, replica))]
    if not files or not all(file.is_file() for file in files):
        raise SurvlabError(f"ckpt_path={given} has no checkpoint.")
    if len(set(files)) < len(files):
        raise SurvlabError(
            f"ckpt_path={given} is one split's, and there are {len(replicas)}. Give the job's "
            "folder, <out>/checkpoints/<job>, or seeds=1."
        )
    if damaged := [file for file in files if not zipfile.is_zipfile(file)]:
        raise SurvlabError(f"{damaged[0]} is cut short, or is not a checkpoint.")


class KeepBestOnResume(Callback):
    """A `ModelCheckpoint` that resumes in another folder would forget its best score so far."""

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: Any, checkpoint: dict[str, Any]
    ) -> None:
        for saver in trainer.checkpoint_callbacks:
            if state := checkpoint.get("callbacks", {}).get(saver.state_key):
                state["dirpath"] = getattr(saver, "dirpath", None)
