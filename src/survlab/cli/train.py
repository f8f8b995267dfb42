"""`survlab train` and `train.py`: Hydra's command line, over the configs in `conf/`."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from survlab.errors import SurvlabError
from survlab.jobs.configs import CONF, explain, loosen

_SHOWING_FLAGS = {"--cfg", "-c", "--info", "-i", "--shell-completion", "-sc"}


def run(arguments: Sequence[str]) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise its errors rather than print them
    # Without -m, Hydra would blame any bad override on the commas of a sweep beside it.
    only_shows = any(text.partition("=")[0] in _SHOWING_FLAGS for text in arguments)
    sys.argv[1:] = ["-m"] * (not only_shows) + loosen(arguments, sweeping=not only_shows)
    try:
        hydra.main(str(CONF), "train", version_base="1.3")(_sweep)()
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error, sys.argv[1:]) from error


def _sweep(sweeper: Any) -> None:
    if isinstance(sweeper, DictConfig):
        raise SurvlabError("survlab runs its own sweeps: leave hydra.mode and hydra/sweeper alone.")
    from survlab.cli.sweep import run_sweep  # imports torch, which --help can do without

    run_sweep(sweeper)
