"""Writing files without ever losing one."""

import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from survlab.errors import SurvlabError

PathLike = str | os.PathLike[str]
_LEDGER = ".survlab-written"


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


def report_folder(out: PathLike) -> Path:
    """Where pages go, checked to be writable."""
    folder = Path(out).expanduser() / "report"
    check_writable(folder, f"out={out}")
    return folder


def check_output(name: str, path: Path, inputs: Iterable[PathLike]) -> None:
    """Refuse the setting `name` if its file cannot be written, or is one of the `inputs`."""
    if path.exists() and not path.is_file():
        raise SurvlabError(f"{name}={path} must name a file.")
    for source in (Path(source).expanduser() for source in inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise SurvlabError(f"{name}={path} would overwrite an input. Choose another name.")
    check_writable(path.parent, f"{name}={path}")


@contextmanager
def publishing(folder: Path, group: str | None = None) -> Iterator[Path]:
    """A place for files that move into `folder` together, once all have been written.

    They replace only files that survlab wrote and nobody has changed since. If any other file is
    in the way, nothing moves. Unchanged files from an earlier call with the same `group` are
    removed if this call does not write them again.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        yield Path(name)
        new = {path.name: path for path in Path(name).iterdir()}
        check_replaceable(folder / name for name in new)
        written = _written(folder)
        entries = [[name, _digest(path), group] for name, path in new.items()]
        with (folder / _LEDGER).open("a", encoding="utf-8") as ledger:  # first, in case of a crash
            ledger.writelines(
                f"\n{json.dumps(entry)}" for entry in entries if tuple(entry) not in written
            )
        for name, path in new.items():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
            path.replace(folder / name)
        for name in {name for name, _, owner in written if group and owner == group} - new.keys():
            if (folder / name).is_file() and (name, _digest(folder / name), group) in written:
                (folder / name).unlink()


def check_replaceable(paths: Iterable[Path]) -> None:
    """Refuse, by name, files that exist and are not just as `publishing` left them."""
    existing = sorted(path for path in paths if path.exists())
    folders = {path.parent for path in existing if path.is_file()}
    ours = {(folder / name, digest) for folder in folders for name, digest, _ in _written(folder)}
    clashes = [
        str(path) for path in existing if not (path.is_file() and (path, _digest(path)) in ours)
    ]
    if clashes:
        raise SurvlabError(
            f"Not replacing {', '.join(clashes)}: survlab did not write it, or it has been changed "
            "since. Move it, or choose another name or folder."
        )


def _written(folder: Path) -> set[tuple[str, str, str | None]]:
    """The name, hash and group of each file that was ever published in `folder`."""
    entries = set()
    with suppress(FileNotFoundError):
        for line in (folder / _LEDGER).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a line that a full disk cut short
                name, digest, group = json.loads(line)
                entries.add((Path(name).name, digest, group))
    return entries


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
