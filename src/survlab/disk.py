"""Writing files without ever losing one."""

import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from survlab.errors import SurvlabError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once it has been written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path, setting: str) -> None:
    """Fail now, naming the `setting`, rather than after the work is done."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise SurvlabError(f"Cannot write to {setting}: {error.strerror}.") from error


def check_output(name: str, path: Path, inputs: Iterable[PathLike]) -> None:
    """Refuse the setting `name` if its file cannot be written, or is one of the `inputs`."""
    if path.exists() and not path.is_file():
        raise SurvlabError(f"{name}={path} must name a file.")
    for source in (Path(source).expanduser() for source in inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise SurvlabError(f"{name}={path} would overwrite an input. Choose another name.")
    check_writable(path.parent, f"{name}={path}")
