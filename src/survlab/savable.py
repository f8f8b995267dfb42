"""The mark of what a saved model may hold, and the values that need no such mark."""

from collections.abc import Mapping
from typing import Any, Self


class Savable:
    """An object whose attributes are numbers, text, arrays, lists, dicts and other `Savable`s.

    Attributes that start with an underscore serve only the fit, and are not saved. The other
    names are part of the file format: renaming one needs a migration in `predictor/migration.py`.
    """

    def for_saving(self) -> Self:
        """The same, without what predictions do not need."""
        return self


def is_plain(value: Any) -> bool:
    """Whether it is None, text, a number, or a list of those."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, str | int | float)


def plain_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The public ones that are plain."""
    return {k: v for k, v in attributes.items() if is_plain(v) and not k.startswith("_")}
