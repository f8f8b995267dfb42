"""The versions and the commits that a result was computed with."""

import platform
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGES = (
    "survlab",
    "torch",
    "pytorch-lightning",
    "numpy",
    "scipy",
    "scikit-survival",
    "lightgbm",
)


@cache
def versions() -> str:
    return ", ".join(
        [*(f"{name} {version(name)}" for name in _PACKAGES), f"Python {platform.python_version()}"]
    )


def git_commit() -> str | None:
    """That of the working folder, and survlab's too if it runs from another checkout."""
    here, source = _commit_of(Path.cwd()), Path(__file__).parents[1]
    of_survlab = _commit_of(source) if source.name == "src" else None
    if of_survlab in (None, here):
        return here
    return "; ".join(filter(None, [here, f"survlab {of_survlab}"]))


def _commit_of(folder: Path) -> str | None:
    command = ["git", "--no-optional-locks", "describe", "--always", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(
            [*command, "--dirty= with uncommitted changes"],
            cwd=folder,
            capture_output=True,
            text=True,
        )
    except OSError:  # git is not installed
        return None
    return done.stdout.strip() or None
