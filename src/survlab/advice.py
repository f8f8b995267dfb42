"""Overrides as text: offering one that works when pasted, and reading a list or a mapping."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from survlab.errors import SurvlabError

_BARE = re.compile(r"[\w.][\w.+/-]*|-\d[\d.]*")


def override(name: str, value: Any) -> str:
    """The shell argument that gives the setting `name` a text, a list or a mapping."""
    return shlex.quote(f"{name}={flow_text(value)}")


def refusal(cause: str, ways_on: Mapping[str, str]) -> SurvlabError:
    """The error for a table that is ambiguous. `ways_on` maps each `override` to what it does.

    An override replaces an earlier one of its name, so a list must repeat what the user has given.
    """
    lines = [f"  {text}  # {meaning}" for text, meaning in ways_on.items()]
    ask = "Add this to the command:" if len(lines) == 1 else "Add one of these to the command:"
    return SurvlabError("\n".join([f"{cause} {ask}", *lines]))


def flow_text(value: Any) -> str:
    """In YAML's flow style, which `parse_flow` reads back."""
    if isinstance(value, Mapping):
        pairs = (f"{flow_text(key)}: {flow_text(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if hasattr(value, "tolist"):  # an array
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(flow_text, value))}]"
    text = str(value)
    return text if _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def parse_flow(text: str) -> Any:
    """`[a, b]` as a list and `{a: b}` as a dict, with every value as text. None if it is broken."""
    import yaml  # here, so that --help starts without it

    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError, RecursionError:
        return None


def parse_list(text: str) -> list[str]:
    """The items of `[a,b]`, `a,b` or `a`. An item needs quotes only if it has a comma."""
    is_bracketed = text.startswith("[") and text.endswith("]")
    inner = text[1:-1] if is_bracketed else text
    if "'" in inner or '"' in inner:
        items = parse_flow(f"[{inner}]")
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return items
    return [item.strip() for item in inner.split(",") if item.strip()]
