"""Writing values in Hydra's grammar, which takes no space, accent or bracket without quotes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from hydra.core.override_parser.types import Quote, QuotedString

from survlab.advice import flow_text, parse_flow, parse_list

_NAMES_OR_PATHS = re.compile(r"\+{0,2}(data\.\w+|split\.path|model\.path|ckpt_path|out)")
# These hold column names within lists and mappings, and go through Hydra as text.
TERMS = ("model.interactions", "model.splines")
_GRAMMAR = re.compile(r"""['"].*['"]|\[.*\\'.*\]|(choice|range|glob)\(.*\)|.*\$\{.*""", re.DOTALL)
_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*|-?(0|[1-9][0-9]*)")


def with_quotes(argument: str) -> str:
    """A shell argument, with the user's column names and paths quoted. Commas still sweep."""
    key, equals, value = argument.partition("=")
    if key.lstrip("+") in TERMS and not _GRAMMAR.fullmatch(value):
        swept = parse_flow(f"[{value}]") or [value]
        return f"{key}={','.join(_text(v if isinstance(v, str) else flow_text(v)) for v in swept)}"
    if not (equals and _NAMES_OR_PATHS.fullmatch(key)) or _GRAMMAR.fullmatch(value):
        return argument
    if value.startswith("[") and value.endswith("]"):
        return as_override(key, parse_list(value))
    # A mapping goes through as text, since Hydra takes no quotes around its keys.
    is_mapping = value.startswith("{") and value.endswith("}")
    is_whole = is_mapping or value == "," or os.path.exists(value)  # noqa: PTH110 (never raises)
    return f"{key}={','.join(map(_text, [value] if is_whole else parse_list(value)))}"


def as_override(key: str, value: object) -> str:
    """The override that gives `key` a Python value."""
    return f"{key}={_text(value)}"


def _text(value: object) -> str:
    if isinstance(value, str | Path):
        return str(value) if _BARE.fullmatch(str(value)) else _quoted(str(value))
    if isinstance(value, Sequence | np.ndarray):
        return f"[{','.join(map(_text, value))}]"
    return "null" if value is None else str(value)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
