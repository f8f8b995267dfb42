"""The saved-model file: a ZIP archive of `model.json` and raw arrays.

Loading runs nothing from the file. JSON names classes, but only survlab's tagged ones, or those
marked `Savable` in a module that the user has already imported; they are given data alone.
"""

import json
import re
import sys
import zipfile
import zlib
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from survlab import limits
from survlab.disk import replacing
from survlab.errors import SurvlabError
from survlab.predictor.tags import tag_of, tagged_class
from survlab.savable import Savable

FORMAT_VERSION = 2  # format 1 has modules in place of tags, and lacks the fields with defaults
_HEADER = "model.json"
_MOST_HEADER_BYTES = 2**26


def write_archive(content: Savable, path: Path) -> None:
    arrays: list[np.ndarray] = []
    header = json.dumps({"format": FORMAT_VERSION, "content": _flatten(content, arrays)})
    size = len(header) + sum(array.nbytes for array in arrays)
    limits.check("The model", size, limits.MODEL_BYTES, "bytes")
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, header)
        for number, array in enumerate(arrays):
            archive.writestr(f"arrays/{number}", array.tobytes())


def is_archive(path: Path) -> bool:
    """Whether the file is one that `write_archive` wrote, with nothing added."""
    with (
        suppress(zipfile.BadZipFile, KeyError, RuntimeError, zlib.error),
        zipfile.ZipFile(path) as archive,
    ):
        with archive.open(_HEADER) as header:
            is_ours = re.match(rb'\{"format": \d+, "content": \{"class"', header.read(64))
        return bool(is_ours) and all(
            n == _HEADER or n.startswith("arrays/") for n in archive.namelist()
        )
    return False


def read_archive(path: Path) -> Any:
    """What was written. A damaged file raises whatever its damage leads to."""
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check(str(path), size, limits.MODEL_BYTES, "bytes when unpacked")
        limits.check(
            str(path), archive.getinfo(_HEADER).file_size, _MOST_HEADER_BYTES, "bytes of JSON"
        )
        header = json.loads(archive.read(_HEADER))
        if header["format"] > FORMAT_VERSION:
            raise SurvlabError(f"{path} was saved by a newer survlab. Upgrade to load it.")
        unread = {name for name in archive.namelist() if name != _HEADER}

        def array_bytes(number: int) -> bytearray:
            unread.remove(f"arrays/{number}")  # once each, or a small file could fill the memory
            return bytearray(archive.read(f"arrays/{number}"))

        return _rebuild(header["content"], array_bytes)


def _flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON in which every object says what it stands for. Arrays are appended to `arrays`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_flatten(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [_flatten(item, arrays) for item in value]}
    if isinstance(value, dict):
        return {"dict": [_flatten([*pair], arrays) for pair in value.items()]}
    if isinstance(value, torch.Tensor):
        return {"tensor": _flatten(value.detach().cpu().numpy(), arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value)
        return {"array": len(arrays) - 1, "type": value.dtype.str, "shape": value.shape}
    if isinstance(value, Savable):
        value = value.for_saving()
        names = [field.name for field in fields(value)] if is_dataclass(value) else vars(value)
        state = {n: _flatten(getattr(value, n), arrays) for n in names if not n.startswith("_")}
        return {"class": tag_of(type(value)), "state": state}
    raise SurvlabError(
        f"This model holds a {type(value).__name__}, which cannot be saved: a saved model has only "
        "numbers, text, arrays and Savable objects. See 'A model' in docs/architecture.md."
    )


def _rebuild(value: Any, array_bytes: Any) -> Any:
    match value:
        case list():
            return [_rebuild(item, array_bytes) for item in value]
        case {"tuple": items}:
            return tuple(_rebuild(items, array_bytes))
        case {"dict": pairs}:
            return dict(_rebuild(pairs, array_bytes))
        case {"tensor": array}:
            return torch.from_numpy(_rebuild(array, array_bytes))
        case {"array": int(number), "type": str(dtype), "shape": shape} if (
            np.dtype(dtype).kind in "biuf"
        ):
            return np.frombuffer(array_bytes(number), dtype).reshape(shape)
        case {"class": str(name), "state": dict(state)}:
            state = {key: _rebuild(item, array_bytes) for key, item in state.items()}
            state = {{"encoder": "preprocessor"}.get(key, key): item for key, item in state.items()}
            kind = _savable_class(name)
            if is_dataclass(kind):
                return kind(**state)
            instance: Savable = object.__new__(kind)
            vars(instance).update(state)
            return instance
        case dict():
            raise ValueError("an object of no known kind")
    return value


def _savable_class(name: str) -> type:
    if ours := tagged_class(name):
        return ours
    module, _, bare = name.partition(":")
    if not (kind := getattr(sys.modules.get(module), "__dict__", {}).get(bare)):
        raise SurvlabError(
            f"This model's class is in the module {module[:80]!r}, and loading imports nothing "
            "that a file names. If you trust it, import it first; in the shell, add import=..."
        )
    if not (isinstance(kind, type) and issubclass(kind, Savable)):
        raise ValueError("not a class that is saved")
    return kind
