"""The saved-model file: a ZIP archive of `model.json` and raw arrays.

Loading runs nothing from the file. JSON names classes, but only survlab's tagged ones, or those
marked `Savable` in a module that the user has already imported; they are given data alone.
A user's encoder must likewise be imported already, and is made anew from its settings.
"""

import json
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from survlab import limits
from survlab.disk import PathLike, check_output, replacing
from survlab.errors import SurvlabError
from survlab.savable import Savable
from survlab.saving.codec import Construct, construct, flatten, rebuild

FORMAT_VERSION = 4
_HEADER = "model.json"
_MOST_HEADER_BYTES = 2**26


def write_archive(content: Savable, path: Path) -> None:
    arrays: list[np.ndarray] = []
    header = json.dumps({"format": FORMAT_VERSION, "content": flatten(content, arrays)})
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


def check_save_path(path: Path, inputs: Sequence[PathLike] = ()) -> None:
    """Only an earlier model may be replaced, so that a slip of the hand costs no table."""
    check_output("save", path, inputs)
    if path.exists() and path.stat().st_size and not is_archive(path):
        raise SurvlabError(f"save={path} exists and is not a model. Choose another name.")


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

        make: Construct = construct
        if header["format"] < FORMAT_VERSION:
            from survlab.predictor.migration import (
                constructor_for,
            )  # it imports every kind of model

            make = constructor_for(header["format"])
        return rebuild(header["content"], array_bytes, make)
