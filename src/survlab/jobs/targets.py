"""Building what a config section's `_target_` names."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from survlab.errors import SurvlabError, blaming


def build(section: str, values: Mapping[str, Any]) -> Any:
    """The object that a section of the config describes."""
    with blaming(f"{section}."):
        return factory(values[section])()


def factory(section: Mapping[str, Any]) -> Any:
    """The section's `_target_` with its arguments bound, made once for the jobs sharing it."""
    if not isinstance(section, dict) or "_target_" not in section:
        raise SurvlabError(f"{section} needs a _target_: the class or function that it builds.")
    return instantiated(json.dumps({**section, "_partial_": True}))


@cache
def instantiated(section: str) -> Any:
    """`section` is JSON, so that it can be a key."""
    try:
        # The config is resolved already, so a ${ that is left is the user's own text.
        return instantiate(json.loads(section.replace("${", r"\\${")), _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, ValueError):  # an inner object's own complaint
            raise error.__cause__ from None
        raise TypeError(error) from error
