"""Starting the process that writes W&B runs, and talking to it.

wandb keeps its settings, login and open runs for a whole process, and hooks into the environment,
logging and the console. In a process of its own it shares none of these with the user's program.
"""

import atexit
import json
import logging
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from survlab.errors import SurvlabError

log = logging.getLogger(__name__)

# These describe one run, sweep or program of the user's. Each job is a new run of its own,
# unless it is asked to join an agent's.
_OF_ANOTHER_RUN = re.compile(
    r"WANDB_(RUN_ID|RESUME.*|FORK_FROM|SWEEP_.*|LAUNCH.*|CONFIG(_\d+|_PATHS)?|ARTIFACTS"
    r"|SERVICE|PROGRAM.*|NOTEBOOK_NAME|DOCKER|GIT_.*)"
)
# The tracker reads these, and opens each run with them. An empty WANDB_TAGS would stop wandb.
_READ_BY_THE_TRACKER = {"WANDB_TAGS", "WANDB_RUN_GROUP"}
# The last names a file of the drawn parameters. wandb puts them in the run's config in place of
# survlab's spelling of the same settings, so the sweep finds the values that it drew.
_OF_THE_AGENTS_RUN = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")
_SECONDS_TO_STOP = 10


class Connection:
    """A writer's process. Whatever goes wrong with it is a warning, and never stops a job."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def start(self, variables: Mapping[str, str]) -> None:
        """Start the process, unless it is running, with `variables` added to its environment."""
        if self._process:
            return
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "survlab.results.tracking.writer"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**_environment(), **variables},
                text=True,
                start_new_session=True,  # out of Ctrl-C's reach, so that it can close the run
            )
        except Exception as error:  # no room for a process, or the user's wandb is broken
            log.warning("W&B could not be started, and the job goes on: %s", error)
        else:
            atexit.register(self.stop)

    def call(self, method: str, **arguments: Any) -> None:
        """Run a method of `RunWriter`, and pass its warnings on."""
        process = self._process
        if not (process and process.stdin and process.stdout):
            return
        request = json.dumps([method, arguments], default=_as_plain)
        try:
            print(request, file=process.stdin, flush=True)
            warnings = json.loads(process.stdout.readline())
        except OSError, json.JSONDecodeError:
            self.stop()
            warnings = ["W&B's process ended, and the job goes on without it."]
        except KeyboardInterrupt:  # the answer that is left unread would pass for the next one
            self.stop()
            raise
        for warning in warnings:
            log.warning("%s", warning)

    def stop(self) -> None:
        """Wait until the runs are on disk and the process has ended."""
        process, self._process = self._process, None
        if not process:
            return
        atexit.unregister(self.stop)
        with process:
            try:
                # Closing the pipe is not enough: a fork of this process may hold it open too.
                with suppress(OSError):
                    process.communicate(json.dumps(["stop", {}]) + "\n", _SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                process.kill()


def agent_variables() -> dict[str, str]:
    """The variables by which `wandb agent` hands a run to the command that it starts."""
    variables = {name: os.environ.get(name, "") for name in _OF_THE_AGENTS_RUN}
    if missing := [name for name, value in variables.items() if not value]:
        raise SurvlabError(
            f"logger.agent=true is for a command that `wandb agent` starts, and {missing[0]} "
            "is not set. docs/wandb.md has the recipe."
        )
    users_run = getattr(sys.modules.get("wandb"), "run", None)
    if users_run and users_run.id == variables["WANDB_RUN_ID"]:
        raise SurvlabError(
            "logger.agent=true opens the agent's run, which your wandb.init() has open already. "
            "Leave it out, and log the scores to that run yourself."
        )
    return variables


def _environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (_OF_ANOTHER_RUN.fullmatch(name) or name in _READ_BY_THE_TRACKER)
    }
    path = os.pathsep.join(filter(None, sys.path))
    return _chosen_in_python() | inherited | {"PYTHONPATH": path}


def _chosen_in_python() -> dict[str, str]:
    """Where the user's own `wandb.setup` or `wandb.login` sends runs, as variables."""
    wandb = sys.modules.get("wandb")
    # wandb sets this variable once it is running. Before that, `setup` would start it.
    if wandb is None or "WANDB_SERVICE" not in os.environ:
        return {}
    settings = wandb.setup().settings
    names = ["mode", "base_url", "entity", "api_key"]
    chosen = {f"WANDB_{name.upper()}": getattr(settings, name) for name in names}
    return {name: value for name, value in chosen.items() if value}


def _as_plain(value: Any) -> Any:
    """NumPy's and torch's values as Python's, and anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
