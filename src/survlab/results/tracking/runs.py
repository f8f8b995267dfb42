"""One W&B run per job."""

import os
import shlex
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import StrictBool, validate_call
from pytorch_lightning.loggers import Logger

from survlab.errors import SurvlabError
from survlab.results.tracking.connection import Connection, agent_variables
from survlab.results.tracking.session import default_project
from survlab.results.tracking.tracker import Run, Tracker

_SECONDS_BETWEEN_SENDS = 5
_LONGEST_TAG = 64  # wandb's limit

# By tracker. A launcher gives each task a copy of the tracker, and those in one process share
# a connection, so that wandb starts once and a server that is down is waited for once.
_connections: defaultdict[uuid.UUID, Connection] = defaultdict(Connection)


class WandbRun(Logger, Run):
    """A Lightning logger for an open W&B run. A failure to log never stops the job."""

    name, version = "wandb", None

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._waiting: list[dict[str, Any]] = []
        self._last_sent = time.monotonic()

    def logger(self, replicas: Sequence[int]) -> Logger:
        return self

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """Nothing: the run was opened with its config."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        # Sent between epochs, each row would hold training up.
        if self._waiting and self._waiting[-1].get("epoch", -1) == metrics.get("epoch"):
            self._waiting[-1].update(metrics)  # Lightning logs validation and training apart
        else:
            self._waiting.append(dict(metrics))
        if time.monotonic() - self._last_sent > _SECONDS_BETWEEN_SENDS:
            self.send()

    def send(self) -> None:
        """Hand the rows that are waiting to W&B."""
        rows, self._waiting, self._last_sent = self._waiting, [], time.monotonic()
        if rows:
            self._connection.call("log", rows=rows)

    def log_scores(self, summary: Mapping[str, float], scores: pd.DataFrame) -> None:
        """Log the table `per_seed`, which holds scores and no patient's data."""
        self._waiting.append(dict(summary))
        self.send()
        rows = scores.to_numpy(object, na_value=None).tolist()
        self._connection.call("log_table", key="per_seed", columns=list(scores.columns), rows=rows)


class WandbTracker(Tracker):
    """Logs online when the user is logged in and offline otherwise, and never prompts.

    With `agent`, the one job is logged to the run that W&B's sweep agent was given.
    """

    kind = "wandb"

    @validate_call
    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        mode: Literal["auto", "offline"] = "auto",
        tags: object = None,
        group: object = None,
        agent: StrictBool = False,
    ) -> None:
        self.project = project or default_project()
        self.entity, self.mode = entity, mode
        self.tags, self.group = _tags(tags), _group(group)
        self.agent = self.needs_fresh_run = agent  # the sweep waits for this run's scores
        self._variables = agent_variables() if agent else {}
        if agent:
            _check_agent_can_follow(project, entity, mode)
            # Each of an agent's commands is a sweep to survlab, and would be a group of one.
            self.group = self.group or f"agent-{self._variables['WANDB_SWEEP_ID']}"
        self._folder: Path | None = None
        self._key = uuid.uuid4()

    def check_job_count(self, jobs: int) -> None:
        if self.agent and jobs > 1:
            raise SurvlabError(
                f"logger.agent=true logs one job to the agent's run, and these settings make "
                f"{jobs}. Move the lists and ranges to the W&B sweep's parameters."
            )

    @contextmanager
    def run(self, out: Path, name: str, group: str, config: Mapping[str, Any]) -> Iterator[Run]:
        connection = _connections[self._key]
        connection.start(self._variables)
        connection.call(
            "open",
            offline=self.mode == "offline",
            project=self.project,
            entity=self.entity,
            dir=(self._folder or out).absolute(),
            name=name,
            group=self.group or group,
            tags=self.tags,
            config=dict(config),
        )
        logger, exit_code = WandbRun(connection), 1
        try:
            yield logger
            exit_code = 0
        finally:
            logger.send()
            connection.call("finish", exit_code=exit_code)

    def use_own_folder(self) -> None:
        self._folder = Path(os.environ.get("WANDB_DIR", ".")).expanduser()  # as wandb.init does

    def close(self) -> None:
        if connection := _connections.pop(self._key, None):
            connection.stop()

    def closing_advice(self, out: Path) -> str | None:
        folder = (self._folder or out) / "wandb"
        if not any(folder.glob("offline-run-*")):
            return None
        runs = shlex.quote(str(folder))
        return (
            f"W&B runs are offline. To upload them: wandb login && wandb sync {runs}/offline-run-*"
        )


def _check_agent_can_follow(project: str | None, entity: str | None, mode: str) -> None:
    """Refuse what wandb would pass over in a sweep, or what would keep the scores from it."""
    if mode == "offline":
        raise SurvlabError(
            "logger.agent=true reports to the W&B server, so leave out logger.mode=offline."
        )
    for name, chosen in {"project": project, "entity": entity}.items():
        if chosen and chosen != os.environ.get(f"WANDB_{name.upper()}"):
            raise SurvlabError(
                f"With logger.agent=true the run belongs to the W&B sweep's {name}. "
                f"Leave out logger.{name}, and set {name} in the sweep's file."
            )


def _tags(chosen: object) -> list[str]:
    """Those of WANDB_TAGS and then the chosen ones. wandb would keep only the chosen ones."""
    if not isinstance(chosen, list | tuple):
        chosen = [] if chosen is None else [chosen]
    variable = os.environ.get("WANDB_TAGS")
    inherited = [_tag("WANDB_TAGS", tag) for tag in variable.split(",")] if variable else []
    return list(dict.fromkeys([*inherited, *(_tag("logger.tags", tag) for tag in chosen)]))


def _tag(setting: str, value: object) -> str:
    tag = _label(setting, value)
    if not 1 <= len(tag) <= _LONGEST_TAG:
        raise SurvlabError(
            f"{setting}: the tag {tag!r} has {len(tag)} characters, "
            f"and W&B takes 1 to {_LONGEST_TAG}."
        )
    return tag


def _group(chosen: object) -> str | None:
    if chosen is None:
        return os.environ.get("WANDB_RUN_GROUP") or None
    if not (group := _label("logger.group", chosen)):
        raise SurvlabError("logger.group is empty. Give it a name, or leave it out.")
    return group


def _label(setting: str, value: object) -> str:
    """As text, since Hydra reads 2027 as a number and true as a boolean."""
    if not isinstance(value, str | int | float):
        shown = "null" if value is None else value
        raise SurvlabError(f"{setting}: {shown} is neither text nor a number.")
    return str(value).lower() if isinstance(value, bool) else str(value)
