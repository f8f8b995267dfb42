"""The mark of what a saved model may hold."""

from typing import Self


class Savable:
    """An object whose attributes are numbers, text, arrays, lists, dicts and other `Savable`s.

    Attributes that start with an underscore serve only the fit, and are not saved. The other
    names are part of the file format: renaming one needs a migration in `predictor/migration.py`.
    """

    def for_saving(self) -> Self:
        """The same, without what predictions do not need."""
        return self
