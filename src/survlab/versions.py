"""The versions that a result was computed with."""

import platform
from functools import cache
from importlib.metadata import version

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
