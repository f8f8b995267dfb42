"""Starting wandb so that it neither prompts nor records anything about the machine.

wandb's settings hold for a whole process, so this is only for processes that are survlab's own.
"""

import logging
import os
from functools import cache
from typing import Any

# By default W&B also records the host name, hardware, paths, command line, git remote,
# installed packages and console output.
_NOTHING_ABOUT_THE_MACHINE = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "host": "anonymous",
    "label_disable": True,
    "program": "survlab",
    "sagemaker_disable": True,  # there, wandb names every run after the host
    "save_code": False,
    "silent": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}
_DEFAULT_VARIABLES = {
    "WANDB_ERROR_REPORTING": "false",  # or wandb sends diagnostics, even from an offline run
    "WANDB_INIT_TIMEOUT": "30",
    "WANDB_FINISH_TIMEOUT": "60",  # wandb's own default is to wait for ever
}


@cache
def start_wandb() -> Any:
    """The `wandb` module, set up for this process."""
    for name, value in _DEFAULT_VARIABLES.items():
        os.environ.setdefault(name, value)
    # Or on a full disk every line of its debug log would print a traceback.
    logging.raiseExceptions = False
    import wandb

    wandb.setup(wandb.Settings(**_NOTHING_ABOUT_THE_MACHINE))  # type: ignore[arg-type]
    return wandb


def is_logged_in() -> bool:
    """Whether there are credentials. This neither prompts nor contacts the server."""
    return bool(start_wandb().login(prompt=False, verify=False))


def default_project() -> str:
    return os.environ.get("WANDB_PROJECT") or "survlab"
