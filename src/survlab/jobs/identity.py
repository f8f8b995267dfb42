"""Hashes of a user's own code and objects, so that a changed one is another job.

They are of what this process has loaded, and so also serve for a notebook's classes. Comments,
docstrings and line numbers are no part of them.
"""

import dis
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_NEVER_THE_USERS = {"survlab", "builtins", "torch", "pytorch_lightning", "sklearn", "sksurv"}


def code_hash(targets: Iterable[Any]) -> str | None:
    """Of these classes and functions, and of all of the user's own that they use.

    None if none is the user's own.
    """
    own = [target for target in targets if _package(target) not in _NEVER_THE_USERS]
    return _digest(_Walk({_package(target) for target in own}).describe(own)) if own else None


def state_hash(model: object) -> str:
    """Of an object's attributes. If one cannot be read, a hash that nothing else will ever have."""
    walk = _Walk(set())
    description = walk.describe(vars(model))
    return _digest(uuid.uuid4() if walk.met_unreadable else description)


class _Walk:
    """Describes values as nested lists of text. Libraries' classes and functions go by name."""

    def __init__(self, packages: set[str]) -> None:
        self.packages, self.met_unreadable = packages, False  # the user's, wherever they are
        self._seen: dict[int, tuple[int, Any]] = {}

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | complex | range):
            return repr(value)
        if isinstance(value, list | tuple):
            return self._once(value, lambda: [*map(self.describe, value)])
        if isinstance(value, set | frozenset):
            return sorted(map(str, map(self.describe, value)))
        if isinstance(value, Mapping):
            return self._once(value, lambda: [*map(self.describe, value.items())])
        return self._once(value, lambda: self._object(value))

    def _once(self, value: Any, describe: Any) -> Any:
        """A value that was met before is described by its number, which also ends any cycle."""
        if isinstance(value, tuple):
            return describe()
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # held, so that its id is not reused
        return describe()

    def _object(self, value: Any) -> Any:
        match value:
            case ModuleType():
                return value.__name__
            case partial():
                return self.describe([value.func, value.args, value.keywords])
            case MethodType():
                return self.describe([value.__func__, value.__self__])
            case property():
                return self.describe([value.fget, value.fset])
            case cached_property():
                return self.describe(value.func)
            case type() if self._is_own(value):
                members = {k: v for k, v in vars(value).items() if _is_behaviour(k, v)}
                return self.describe([value.__qualname__, value.__bases__, members])
            case FunctionType() if self._is_own_file(value.__code__.co_filename, value):
                return self._function(value)
            case _ if hasattr(value, "__wrapped__") and self._is_own(value):  # under a decorator
                return self.describe(value.__wrapped__)
            case type() | FunctionType():
                return f"{value.__module__}.{value.__qualname__}"
        is_ours = self._is_own(type(value)) or _package(type(value)) == "survlab"
        if is_ours and hasattr(value, "__dict__"):
            return self.describe([type(value), vars(value)])
        try:
            return joblib.hash(value)
        except Exception:  # pickling raises any kind
            self.met_unreadable = True
            return type(value).__qualname__

    def _function(self, function: FunctionType) -> Any:
        names = sorted(_names(function.__code__))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            used[name] = cell.cell_contents
        used |= {f"import {name}": self._source(name) for name in _imports(function.__code__)}
        modules = [
            own for own in used.values() if isinstance(own, ModuleType) and self._is_own(own)
        ]
        for module in modules:  # the list grows, for a name like package.module.function
            found = {name: vars(module)[name] for name in names if name in vars(module)}
            used |= {f"{module.__name__}.{name}": own for name, own in found.items()}
            inner = (own for own in found.values() if isinstance(own, ModuleType))
            modules += [own for own in inner if own not in modules and self._is_own(own)]
        parts = [_instructions(function.__code__), function.__defaults__, function.__kwdefaults__]
        return self.describe([*parts, used])

    def _source(self, module: str) -> bytes | None:
        """Of a module that a function imports only once it runs, if it is the user's own."""
        with suppress(ImportError, ValueError, OSError):
            file = getattr(importlib.util.find_spec(module), "origin", None) or "<frozen"
            if not file.startswith((*_INSTALLED, "<frozen")) and not module.startswith("survlab"):
                return Path(file).read_bytes()
        return None

    def _is_own(self, value: Any) -> bool:
        module = value if isinstance(value, ModuleType) else sys.modules.get(_module_name(value))
        is_built_in = module is not None and _package(value) in sys.stdlib_module_names
        return not is_built_in and self._is_own_file(getattr(module, "__file__", None) or "", value)

    def _is_own_file(self, file: str, value: Any) -> bool:
        if _package(value) in _NEVER_THE_USERS:
            return False
        is_wrapper = isinstance(value, FunctionType) and hasattr(value, "__wrapped__")
        if file.startswith((*_INSTALLED, "<frozen")):
            return _package(value) in self.packages and not is_wrapper
        return True


def _is_behaviour(name: str, member: Any) -> bool:
    """False for what Python notes of a class by itself, such as its first line."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))


def _instructions(code: CodeType) -> list[Any]:
    constants = code.co_consts[1:] if code.co_flags & inspect.CO_HAS_DOCSTRING else code.co_consts
    inner = [_instructions(own) if isinstance(own, CodeType) else own for own in constants]
    return [code.co_code, code.co_names, inner]


def _imports(code: CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]


def _names(code: CodeType) -> set[str]:
    inner = (_names(own) for own in code.co_consts if isinstance(own, CodeType))
    return set(code.co_names).union(*inner)


def _module_name(value: Any) -> str:
    return (
        value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "") or ""
    )


def _package(value: Any) -> str:
    return _module_name(value).partition(".")[0]


def _digest(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:12]
