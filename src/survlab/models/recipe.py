"""How to make an encoder or a scheduler: a class or function, and its settings."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from survlab.errors import SurvlabError
from survlab.savable import Savable, plain_attributes
from survlab.saving.tags import find_tagged, tag_of


@dataclass(frozen=True, eq=False)
class Recipe(Savable):
    """Called with the `Inputs`, or with the optimiser, it makes a new one."""

    tag: str
    settings: dict[str, Any] = field(default_factory=dict)
    _target: Callable[..., Any] | None = None  # None once it has been saved and loaded

    @classmethod
    def of(cls, given: Any) -> Recipe | None:
        """From a class, a function, a `partial` of either, or a module to be copied."""
        if given is None or isinstance(given, Recipe):
            return given
        from torch import nn  # not before it is needed: a job without a network has no recipe

        if isinstance(given, nn.Module):
            return cls(tag_of(type(given)), {}, partial(_copy_of, given))
        if not callable(given):
            raise SurvlabError(f"{given!r} is neither a name, a class nor a function.")
        target, settings = given, {}
        if isinstance(given, partial) and not given.args:
            target, settings = given.func, given.keywords
        named = target if hasattr(target, "__qualname__") else type(target)
        return cls(tag_of(named), dict(settings), target)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2].rpartition(".")[2]

    @property
    def has_own_name(self) -> bool:
        """False for a lambda, a nested function or an object, whose name does not tell it apart."""
        return "<" not in getattr(self.target, "__qualname__", "<")

    @property
    def target(self) -> Callable[..., Any]:
        if self._target is not None:
            return self._target
        if not _may_be_named_by_a_file(found := find_tagged(self.tag)):
            raise ValueError("not an encoder or a scheduler")
        return found

    def __call__(self, first: Any, **more: Any) -> Any:
        return self.target(first, **deepcopy(self.settings), **more)

    def changed(self, **settings: Any) -> Recipe:
        return replace(self, settings=self.settings | settings)

    def for_saving(self) -> Recipe:
        try:
            is_found = replace(self, _target=None).target is self.target
        except ValueError:
            is_found = False
        if not is_found:
            raise SurvlabError(
                f"A saved model holds its encoder's name, and {self.name} cannot be made again "
                "from that. Give a class, or a function whose first argument is `inputs`, that "
                "is defined at the top level of a module."
            )
        return self

    def __deepcopy__(self, _: object) -> Recipe:
        return self  # it never changes, and may hold a large pretrained module

    def __repr__(self) -> str:
        return f"{self.name}({plain_attributes(self.settings) or ''})"


def _copy_of(module: Any, _: object) -> Any:
    return deepcopy(module)


def _may_be_named_by_a_file(target: Any) -> bool:
    """A file must not be able to have just any function called."""
    from torch import nn
    from torch.optim.lr_scheduler import LRScheduler

    if isinstance(target, type):
        is_of_torch = target.__module__.partition(".")[0] == "torch"
        return issubclass(target, LRScheduler) or (
            issubclass(target, nn.Module) and not is_of_torch
        )
    return inspect.isfunction(target) and [*inspect.signature(target).parameters][:1] == ["inputs"]
