"""Hashes of a user's own code and objects, so that a changed one is another job.

A hash covers the objects as this process has loaded them, so it works for a notebook's classes
too. It also covers the source of the user's modules that they reach, but no comment or line number.
"""

import ast
import dis
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from survlab.arrays import is_tensor

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_NEVER_THE_USERS = {"survlab", "torch", "pytorch_lightning", "sklearn", "sksurv"}
_NEVER_THE_USERS |= sys.stdlib_module_names - {"__main__"}


def code_hash(targets: Iterable[Any]) -> str | None:
    """A hash of the user's classes and functions among `targets`, and of the user's code they use.

    It is None if all of them come from survlab or from the libraries that it builds on.
    """
    users_targets = [target for target in targets if _package(target) not in _NEVER_THE_USERS]
    if not users_targets:
        return None
    walk = _Walk({_package(target) for target in users_targets})
    return _digest([walk.describe(users_targets), walk.sources])


def state_hash(model: object) -> str:
    """A hash of an object's attributes. If one cannot be read it is random, and matches no job."""
    walk = _Walk(set())
    description = walk.describe(vars(model))
    return _digest(uuid.uuid4() if walk.met_unreadable else [description, walk.sources])


class _Walk:
    """Describes values as nested lists of text. Libraries' classes and functions go by name."""

    def __init__(self, packages: set[str]) -> None:
        self.packages = packages  # these count as the user's even if they are installed
        self.met_unreadable = False
        self.sources: dict[str, str] = {}  # the syntax tree of each of the user's modules met
        self._seen: dict[int, tuple[int, Any]] = {}

    def describe(self, value: Any) -> Any:
        if value is None or type(value) in (str, bytes, int, bool, float, complex, range):
            return repr(value)
        if type(value) is tuple:
            return [*map(self.describe, value)]
        if type(value) in (set, frozenset):
            return sorted(map(str, map(self.describe, value)))
        if id(value) in self._seen:  # described by its number, which also ends any cycle
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # held, so that its id is not reused
        return self._first_time(value)

    def _first_time(self, value: Any) -> Any:
        match value:
            case list() if type(value) is list:
                return self.describe(tuple(value))
            case Mapping():
                return self.describe((type(value), *value.items()))
            case _ if is_tensor(value):
                return _hash_of_data(value.detach().cpu().double().numpy())
            case np.ndarray() | pd.DataFrame() | pd.Series():
                return _hash_of_data(value)
            case ModuleType():
                self._read(value.__name__)
                return value.__name__
            case property():
                return self.describe((value.fget, value.fset))
            case cached_property():
                return self.describe(value.func)
            case type() if self._is_users_module(value.__module__):
                self._read(value.__module__)
                members = {k: v for k, v in vars(value).items() if _is_behaviour(k, v)}
                return self.describe((value.__qualname__, value.__bases__, members))
            case FunctionType() if self._is_users_module(
                value.__module__
            ):  # or a wrapper around one
                return self._function(value)
            case type() | FunctionType():
                return f"{value.__module__}.{value.__qualname__}"
            case _ if "__wrapped__" in dir(value):  # as under lru_cache or staticmethod
                return self.describe(value.__wrapped__)
        try:  # as pickle would take it apart, but with its classes and functions described
            parts = value.__reduce_ex__(4)
            if isinstance(parts, str):
                return parts
            return self.describe((*parts[:3], *(tuple(items or ()) for items in parts[3:5])))
        except Exception:  # of any kind
            self.met_unreadable = True
            return type(value).__qualname__

    def _function(self, function: FunctionType) -> Any:
        code, used = function.__code__, dict(vars(function))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it was never set
                used[name] = cell.cell_contents
        if self._is_users_module(module := function.__globals__.get("__name__", "")):
            self._read(module)
            for name in _imports(code):
                self._read(name)
            names = sorted(_names(code) & function.__globals__.keys())
            used |= {name: function.__globals__[name] for name in names}
        parts = _instructions(code), function.__defaults__, function.__kwdefaults__
        return self.describe((*parts, used))

    def _read(self, module: str) -> None:
        """Note the source of one of the user's modules, and of those that it imports anywhere.

        A script is left to the walk, or adding a seed to its last line would make a new job.
        """
        if module in self.sources or module == "__main__" or not self._is_users_module(module):
            return
        with suppress(OSError, SyntaxError, ValueError, ImportError):
            file = Path(_file_of(module))
            tree = ast.parse(file.read_bytes())
            self.sources[module] = ast.dump(tree)
            package = module if file.stem == "__init__" else module.rpartition(".")[0]
            for name in _imported_in(tree, package):
                self._read(name)

    def _is_users_module(self, module: str | None) -> bool:
        """A module with no file, as a notebook is, counts as the user's."""
        package = (module or "").partition(".")[0]
        if not package or package in _NEVER_THE_USERS:
            return False
        return package in self.packages or not _file_of(package).startswith(_INSTALLED)


def _hash_of_data(value: Any) -> str:
    import joblib  # here, as few jobs need it

    return joblib.hash(value)


def _file_of(module: str) -> str:
    if module in sys.modules:
        loaded = sys.modules[module]
        return getattr(loaded, "__file__", None) or next(iter(getattr(loaded, "__path__", ())), "")
    with suppress(ImportError, ValueError, AttributeError):
        if spec := importlib.util.find_spec(module):
            return spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return ""


def _imported_in(tree: ast.Module, package: str) -> Iterator[str]:
    """Every name that could be a module: `from a import b` gives a and a.b."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _is_behaviour(name: str, member: Any) -> bool:
    """False for what Python notes of a class by itself, such as its first line."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))


def _instructions(code: CodeType) -> list[Any]:
    constants = code.co_consts[1:] if code.co_flags & inspect.CO_HAS_DOCSTRING else code.co_consts
    inner = [
        _instructions(constant) if isinstance(constant, CodeType) else constant
        for constant in constants
    ]
    return [code.co_code, code.co_names, inner]


def _imports(code: CodeType) -> Iterator[str]:
    """As `_imported_in`, for the imports in a function's body."""
    module = ""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            yield (module := step.argval)
        elif step.opname == "IMPORT_FROM":
            yield f"{module}.{step.argval}"


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _package(value: Any) -> str:
    return (getattr(value, "__module__", None) or "").partition(".")[0]


def _digest(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:12]
