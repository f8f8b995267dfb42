"""From Hydra's overrides to one plain dictionary per job, or to a one-line error."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from hydra_plugins.survlab_sweeper import WholeSweep
from survlab.disk import PathLike
from survlab.errors import SurvlabError, unknown_name
from survlab.jobs.overrides import as_override
from survlab.paths import CONF

# Top-level settings that each model takes if they apply to it.
SHARED_SETTINGS = (
    *("anchors", "placement", "partial_intervals", "hidden", "dropout"),
    *("optimizer", "lr", "weight_decay", "batch_size", "patience"),
)
# A setting in these sections goes to the jobs that have it: model=cox,rsf model.trees=100.
_OPTIONAL_SECTIONS = ("model.", "screen.", "split.")
# Lightning, an encoder or a scheduler checks these itself, so they need no `+`.
_OPEN_SECTIONS = ("trainer.", "encoder.", "scheduler.")


@dataclass(frozen=True)
class JobConfig:
    values: dict[str, Any]  # resolved
    choices: dict[str, str]  # by group, the file that was chosen
    overrides: list[str]
    # From a Python caller, by key: `data`, `model`, `encoder`, `trainer.callbacks` and the like.
    objects: dict[str, Any] = field(default_factory=dict)

    def is_overridden(self, key: str) -> bool:
        return key in self.given_keys

    @property
    def given_keys(self) -> list[str]:
        """Those that the user has set."""
        return [*(_key(text) for text in self.overrides), *self.objects]


def _key(override: str) -> str:
    return override.lstrip("+").partition("=")[0]


def with_force_add(overrides: Sequence[str], *, sweeping: bool = False) -> list[str]:
    """Put `++` before the overrides that survlab checks itself, where Hydra would refuse too much.

    In a sweep, those include the settings that only some of its jobs have.
    """
    sections = (*_OPEN_SECTIONS, *(_OPTIONAL_SECTIONS if sweeping else ()))
    return [f"++{text}" if text.startswith(sections) else text for text in overrides]


def compose_job(overrides: Sequence[str], config_folder: PathLike | None = None) -> JobConfig:
    """One job's config, from Python rather than from Hydra's command line."""
    with _explaining(overrides):
        return _resolve(*_composed(overrides, config_folder), overrides)


def model_keys(choice: str, config_folder: PathLike | None = None) -> set[str]:
    """The settings under `model.` that the override `choice` brings, but for the shared ones."""
    with _explaining([choice]):
        config, _ = _composed([choice], config_folder)
    return {*map(str, config.model)} - {*map(str, config)}


def _composed(
    overrides: Sequence[str], config_folder: PathLike | None
) -> tuple[DictConfig, dict[str, str]]:
    """As in a sweep, Hydra composes the files, and plain values are then set in that config."""
    parsed = zip(overrides, OverridesParser.create().parse_overrides([*overrides]), strict=True)
    folder = None if config_folder is None else Path(config_folder).expanduser().absolute()
    changes = {text: override for text, override in parsed if _sets_a_value(override, folder)}
    files = [text for text in overrides if text not in changes]
    if not folder:
        config, choices = deepcopy(_packaged(*files)) if changes else _packaged(*files)
    elif folder.is_dir():
        search = as_override("hydra.searchpath", [f"file://{folder}"])
        config, choices = _without_hydra(_compose([*files, search]))
    else:
        raise SurvlabError(f"The config folder {config_folder} does not exist.")
    for change in changes.values():
        key = change.key_or_group
        try:
            OmegaConf.update(config, key, change.value(), force_add=key.startswith(_OPEN_SECTIONS))
        except (ConfigAttributeError, ConfigKeyError) as error:
            raise _unknown_setting(key, _settings_beside(config, key)) from error
    return config, choices


def _sets_a_value(override: Override, folder: Path | None) -> bool:
    """Rather than choosing a file, adding or deleting a key, or being Hydra's own."""
    key = override.key_or_group
    is_group = any((root / key).is_dir() for root in (CONF, folder) if root)
    is_plain = override.type == OverrideType.CHANGE and not override.is_sweep_override()
    return is_plain and not (is_group or override.package or override.is_hydra_override())


@lru_cache(maxsize=128)  # composing takes longer than a small fit
def _packaged(*files: str) -> tuple[DictConfig, dict[str, str]]:
    return _without_hydra(_compose(files))


@contextmanager
def _explaining(overrides: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error, overrides) from error


def compose_jobs(sweep: WholeSweep) -> list[JobConfig]:
    """Every combination of the swept values, the last axis changing fastest.

    Composing takes longer than a small job's training, so it is done once per combination of
    config files. Swept numbers and optional settings are then set in that config.
    """
    loader = sweep.hydra_context.config_loader
    axes = {o.get_key_element(): _axis(o) for o in sweep.overrides}
    set_later = {
        o.get_key_element(): o.key_or_group
        for o in sweep.overrides
        if (o.is_force_add() and o.key_or_group.startswith(_OPTIONAL_SECTIONS))
        or (o.type == OverrideType.CHANGE and _is_sweep_of_numbers(o))
    }
    composed: dict[tuple[str, ...], tuple[DictConfig, dict[str, str]]] = {}
    jobs, unused, valid = [], set(set_later.values()), set()
    for combination in product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        overrides = [text for text, _ in combination]
        files = tuple(text for axis, (text, _) in chosen.items() if axis not in set_later)
        with _explaining(overrides):
            if files not in composed:
                composed[files] = _without_hydra(loader.load_sweep_config(sweep.config, [*files]))
            config, choices = composed[files]
            for axis, key in set_later.items():
                valid |= (beside := _settings_beside(config, key))
                if key in beside:
                    OmegaConf.update(config, key, chosen[axis][1])
                    unused.discard(key)
            jobs.append(_resolve(config, choices, overrides))
    if unused:
        raise _unknown_setting(min(unused), valid)
    return jobs


def _compose(overrides: Sequence[str]) -> DictConfig:
    callers = GlobalHydra.instance().hydra  # the caller may be a Hydra application itself
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONF)):
            return hydra.compose("train", with_force_add(overrides), return_hydra_config=True)
    finally:
        if callers:
            GlobalHydra.instance().initialize(callers)


def _without_hydra(config: DictConfig) -> tuple[DictConfig, dict[str, str]]:
    """The application's part of a config, and the files that were chosen."""
    with open_dict(config):
        return config, dict(config.pop("hydra").runtime.choices)


def _resolve(config: DictConfig, choices: dict[str, str], overrides: Sequence[str]) -> JobConfig:
    _refuse_unused_additions(config, overrides)
    resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    job = JobConfig(cast(dict[str, Any], resolved), dict(choices), list(overrides))
    # `hidden=8` also beats a value that the model's file, or an experiment, has fixed.
    model = job.values["model"]
    for prefix, section in [
        ("model", model),
        *((f"model.members.{k}", v) for k, v in model.get("members", {}).items()),
    ]:
        for name in (section or {}).keys() & job.values.keys() & set(SHARED_SETTINGS):
            if job.is_overridden(name) and not job.is_overridden(f"{prefix}.{name}"):
                section[name] = job.values[name]
    return job


def _refuse_unused_additions(config: DictConfig, overrides: Sequence[str]) -> None:
    """A new top-level `+key` is of use only if something refers to it, as `${key}`.

    Within a section, what the section builds refuses a setting that it does not take.
    """
    for key in (_key(text) for text in overrides if text.startswith("+")):
        top = re.split("[./@]", key)[0]
        if top not in _top_level_keys() and not re.search(
            rf"\$\{{(oc\.select:)?\.*{re.escape(top)}\b", str(OmegaConf.to_container(config))
        ):
            raise _unknown_setting(top, _top_level_keys() - {"hydra"})


@cache
def _top_level_keys() -> set[str]:
    groups = {path.name for path in CONF.iterdir() if path.is_dir()}
    return {*map(str, OmegaConf.load(CONF / "train.yaml")), *groups} - {"defaults"}


def _is_sweep_of_numbers(override: Override) -> bool:
    return (
        override.is_sweep_override()
        and not (CONF / override.key_or_group).is_dir()
        and all(isinstance(value, int | float) for value in override.sweep_iterator())
    )


def _axis(override: Override) -> list[tuple[str, Any]]:
    """Each of the override's values, as Hydra's text and as a value."""
    key = override.get_key_element()
    if not override.is_sweep_override():
        return [(override.input_line or key, override.value())]
    is_for_all_jobs = override.key_or_group.partition(".")[0] in ("out", "logger", "keep")
    if is_for_all_jobs or not override.is_discrete_sweep():
        text = (override.input_line or key).lstrip("+")
        raise SurvlabError(f"Cannot sweep over {text}. A list goes in brackets, as in [a,b].")
    axis = []
    for text, value in zip(
        override.sweep_string_iterator(), override.sweep_iterator(), strict=True
    ):
        if isinstance(value, float):  # a range gives 0.12000000000000001, another job than 0.12
            value = float(f"{value:.12g}")
        axis.append((f"{key}={text}", value.text if isinstance(value, QuotedString) else value))
    if not axis:
        raise SurvlabError(f"{override.input_line} has no values.")
    return axis


def explain(error: Exception, overrides: Sequence[str]) -> SurvlabError:
    """Hydra's or OmegaConf's error as one line that lists what is valid."""
    text = str(error).strip() or str(error.__cause__)
    if isinstance(error, MissingConfigException) and "/" in str(error.missing_cfg_file):
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if "." in name and group in ("encoder", "scheduler"):
            return SurvlabError(f"For a class of your own, write {group}._target_={name}.")
        # Hydra gives no options for an item of a list.
        return unknown_name(
            group, name, error.options or (p.stem for p in (CONF / group).glob("*"))
        )
    if isinstance(error, MissingMandatoryValue):
        return SurvlabError(f"{error.full_key} needs a value: add {error.full_key}=...")
    if isinstance(error, OverrideParseException):
        return SurvlabError(f"Cannot read '{error.override}'. {_QUOTING}")
    if unknown := re.match(r"Could not override '([^']+)'", text):
        pairs = (text.partition("=")[::2] for text in overrides)
        files = [
            f"{group}={name}" for group, name in pairs if (CONF / group / f"{name}.yaml").is_file()
        ]
        return _unknown_setting(unknown[1], _settings_beside(_compose(files), unknown[1]))
    return SurvlabError(text.splitlines()[0])


_QUOTING = (
    "Write name=value, and quote a value with unusual characters twice: \"out='my (new) runs'\"."
)


def _unknown_setting(key: str, valid: set[str]) -> SurvlabError:
    """Hydra's own keys, such as `model._target_`, are accepted but not offered."""
    if (name := key.removeprefix("model.").partition(".")[0]) in ("splines", "interactions"):
        return SurvlabError(
            f"model.{name} is for regressions alone, such as model=cox, fine_gray, coxboost and "
            "the penalised Cox models."
        )
    return unknown_name("setting", key, (name for name in valid if "._" not in name))


def _settings_beside(config: DictConfig, key: str) -> set[str]:
    """The settings in the section of `key`, or the top ones if there is no such section."""
    section = key.rpartition(".")[0]
    node = OmegaConf.select(config, section) if section else None
    if isinstance(node, DictConfig):
        return {f"{section}.{name!s}" for name in node}
    return {*map(str, config), "experiment"}
