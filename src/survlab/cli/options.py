"""What the commands' `name=value` arguments share. Nothing slow is imported here."""

import sys
import textwrap
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from survlab.advice import parse_list
from survlab.errors import SurvlabError, unknown_name
from survlab.paths import CONF

READING = dict.fromkeys(
    f"data.{name}"
    for name in (
        "id",
        "sheet",
        "encoding",
        "decimal",
        "missing",
        "recode",
        "allow",
        "where",
        "join",
        "arrays",
    )
)
_LISTS = {"data.missing", "data.event_value", "data.censor_value", "data.causes", "data.allow"}


def exit_on_help(arguments: Sequence[str], usage: str | None, groups: Sequence[str] = ()) -> None:
    """On `--help`, print `usage` and the choices in these `groups` of configs."""
    if {"-h", "--help"} & {*arguments}:
        print(usage)
        for group in groups:
            names = ", ".join(sorted(path.stem for path in (CONF / group).glob("*.yaml")))
            print(textwrap.fill(f"{group + '=':<12}{names}", 100, subsequent_indent=" " * 12))
        sys.exit()


def read_options(
    arguments: Sequence[str], usage: str | None, defaults: dict[str, Any]
) -> dict[str, Any]:
    """`defaults` with the arguments' values put in; one whose default is `...` must be given."""
    exit_on_help(arguments, usage)
    options = dict(defaults)
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if not equals:
            example = next(iter(defaults))
            raise SurvlabError(f"Write settings as name=value, such as {example}={argument}.")
        if name not in defaults:
            raise unknown_name("setting", name, defaults)
        options[name] = unquoted(value)
    required = [name for name, default in defaults.items() if default is ...]
    if missing := [name for name in required if options[name] in (..., "")]:
        raise SurvlabError(f"{missing[0]} needs a value: add {missing[0]}=...")
    return options


def unquoted(text: str) -> str:
    """Quotes are needed only in Hydra's overrides, but are accepted everywhere."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def as_list(text: str | None) -> list[str]:
    return parse_list(text or "")


def as_flag(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise SurvlabError(f"{name} must be true or false.")
    return text.lower() == "true"


def data_settings(options: dict[str, Any]) -> dict[str, Any]:
    """The options under `data.` that were given, as keywords."""
    settings = {}
    for name, value in options.items():
        if name.startswith("data.") and value is not None:
            is_list = name in _LISTS or (value.startswith("[") and value.endswith("]"))
            settings[name.removeprefix("data.")] = as_list(value) if is_list else value
    return settings


def import_own_modules(names: str | None) -> None:
    """The modules that a user names, for a saved model whose class is their own."""
    for name in as_list(names):
        try:
            import_module(name)
        except ImportError as error:
            raise SurvlabError(f"import={name}: {error}. Is it on PYTHONPATH?") from error
