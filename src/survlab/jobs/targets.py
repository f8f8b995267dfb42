"""Building what a config section's `_target_` names."""

import json
import pkgutil
from collections.abc import Container, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from survlab.errors import SurvlabError, one_line, reporting_bad_settings


def build(section: str, values: Mapping[str, Any], unprefixed: Container[str] = ()) -> Any:
    """The object that a section of the config describes. Users set the `unprefixed` outside it."""
    with reporting_bad_settings(f"{section}.", unprefixed):
        return factory(values[section])()


def factory(section: Mapping[str, Any]) -> Any:
    """The section's `_target_` with its arguments bound, made once for the jobs sharing it."""
    if not isinstance(section, dict) or "_target_" not in section:
        raise SurvlabError(f"{section} needs a _target_: the class or function that it builds.")
    return instantiated(json.dumps({**section, "_partial_": True}))


def instantiated(section: str) -> Any:
    """`section` is JSON, so that it can be a key. It is built anew if a class was reloaded."""
    return _instantiated(section, tuple(map(_located, targets(json.loads(section)))))


def _located(target: str) -> Any:
    try:
        return pkgutil.resolve_name(target)
    except Exception as error:  # importing runs the user's own code
        hint = " Is it on PYTHONPATH?" if isinstance(error, ModuleNotFoundError) else ""
        raise SurvlabError(f"Cannot load {target}: {one_line(error)}.{hint}") from error


@lru_cache(maxsize=256)
def _instantiated(section: str, loaded: tuple[Any, ...]) -> Any:
    """A config is its user's own program, so Hydra may run exactly the targets that it names."""
    # The config is resolved already, so a ${ that is left is the user's own text.
    config = json.loads(section.replace("${", r"\\${"))
    try:
        built = instantiate(config, _convert_="all", _execution_whitelist_=[*targets(config)])
    except InstantiationException as error:
        if isinstance(error.__cause__, ValueError):  # an inner object's own complaint
            raise error.__cause__ from None
        raise TypeError(error) from error
    return _with_plain_partials(built)


def targets(config: Any) -> Iterator[str]:
    """Every `_target_` in `config`, at any depth."""
    if isinstance(config, dict):
        if "_target_" in config:
            yield str(config["_target_"])
        config = [*config.values()]
    if isinstance(config, list):
        for item in config:
            yield from targets(item)


def _with_plain_partials(built: Any) -> Any:
    """Hydra's own partials cannot be pickled, as a launcher's jobs must be."""
    if not isinstance(built, partial):
        return built
    keywords = {name: _with_plain_partials(value) for name, value in built.keywords.items()}
    return partial(built.func, *built.args, **keywords)
