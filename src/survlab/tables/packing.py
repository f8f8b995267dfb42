"""Opening a file that may be compressed, or the one table in a zip archive."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO, Any

from survlab import limits
from survlab.errors import SurvlabError, first_few

# By their first bytes, since R compresses its files without saying so in the name.
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_COMPRESSED = (".gz", ".bz2", ".xz")
_BLOCK_BYTES = 2**24


@contextmanager
def unpacked(path: Path, table_suffixes: Collection[str]) -> Iterator[tuple[str, IO[bytes]]]:
    """The suffix that tells the table's format, and its content, once that is known to fit."""
    limits.check(str(path), path.stat().st_size, limits.FILE_BYTES, "bytes")
    with ExitStack() as stack:
        name = PurePath(path.name.lower())
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if name.suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file))
            member = _only_table(path, archive, table_suffixes)
            name = PurePath(member.lower())
            file = _in_memory(path, stack.enter_context(archive.open(member)))
        start = file.read(8)
        file.seek(0)
        opener = next((_OPENERS[mark] for mark in _OPENERS if start.startswith(mark)), None)
        if opener:
            file = _in_memory(path, stack.enter_context(opener(file)))
        yield (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix, file


def _only_table(path: Path, archive: zipfile.ZipFile, table_suffixes: Collection[str]) -> str:
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    # macOS adds hidden files, and people add a README.
    names = [name for name in names if not PurePath(name).name.lower().startswith((".", "readme"))]
    tables = [name for name in names if PurePath(name).suffix.lower() in table_suffixes] or names
    if not tables:
        raise SurvlabError(f"{path} holds no table.")
    if len(tables) > 1:
        raise SurvlabError(
            f"{path} holds {len(tables)} files ({first_few(tables)}). Unpack it, and name one."
        )
    if archive.getinfo(tables[0]).flag_bits & 1:
        raise SurvlabError(f"{path} needs a password. Unpack it first.")
    return tables[0]


def _in_memory(path: Path, stream: IO[bytes]) -> BytesIO:
    """Measure first, so that a small file cannot fill the memory."""
    size = 0
    while block := stream.read(_BLOCK_BYTES):
        size += len(block)
        limits.check(str(path), size, limits.FILE_BYTES, "bytes when unpacked")
    stream.seek(0)
    return BytesIO(stream.read())
