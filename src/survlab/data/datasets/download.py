"""Files that are fetched once from a pinned address and checked by hash."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from survlab.errors import SurvlabError

log = logging.getLogger(__name__)

GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class RemoteFile:
    url: str
    checksum: str  # sha256:<hex>, or git:<hex> for the id that `git hash-object` gives
    terms: str | None = None  # shown before a download

    def fetch(self) -> Path:
        """The file in the folder `SURVLAB_DATA`, else in the user's cache, downloaded once."""
        name = self.url.rpartition("/")[2]
        cache = pooch.os_cache("survlab")
        folder = os.environ.get("SURVLAB_DATA")
        preferred = Path(folder or cache).expanduser() / name
        for path in (preferred, cache / name):
            if path.is_file():
                if not self._matches(path):
                    raise SurvlabError(f"{path} is not the expected file: delete or replace it.")
                return path

        def download(url: str, partial: str, _: object) -> None:
            pooch.HTTPDownloader()(url, partial, None)
            if not self._matches(Path(partial)):  # pooch itself knows no git ids
                raise ValueError

        log.info("Downloading %s%s", self.url, f"\n{self.terms}" if self.terms else "")
        pooch.get_logger().setLevel(logging.WARNING)
        try:
            return Path(pooch.retrieve(self.url, None, name, cache, downloader=download))
        except (OSError, ValueError) as error:
            cause = "its hash is wrong" if type(error) is ValueError else type(error).__name__
            raise SurvlabError(
                f"Could not download {name} ({cause}). Get it from {self.url} and put it in "
                f"{cache}, or in a folder that the variable SURVLAB_DATA names."
            ) from error

    def _matches(self, path: Path) -> bool:
        content = path.read_bytes()
        sha256, git = hashlib.sha256(content), hashlib.sha1(b"blob %d\0" % len(content) + content)
        return self.checksum in (f"sha256:{sha256.hexdigest()}", f"git:{git.hexdigest()}")
