"""Train a model on many splits of a dataset, and score it under each interpolator.

    survlab train data=whas500 model=deepsurv seeds=10
    survlab train data=file data.path=cohort.csv data.time=days data.event=died model=auto,cox
    survlab train data=gbsg2 model=cox,rsf horizon=1825 split=kfold seeds=2
    survlab train -m model=deephit interp=km 'anchors=range(2,11)'
    survlab train model=rsf --cfg job      # every setting, with its value

A comma list or a range runs a job for each value. Results go to out=runs; `survlab report` turns
them into a page. docs/configuration.md explains every setting.
"""

import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from survlab.cli.options import exit_on_help
from survlab.errors import SurvlabError
from survlab.paths import CONF

_GROUPS = [
    "data",
    "model",
    "encoder",
    "scheduler",
    "interp",
    "split",
    "screen",
    "logger",
    "experiment",
]
_SHOWING_FLAGS = {"--cfg", "-c", "--info", "-i", "--shell-completion", "-sc"}


def run(arguments: Sequence[str]) -> None:
    exit_on_help(arguments, __doc__, _GROUPS)
    import hydra
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    from survlab.jobs.configs import explain, with_force_add
    from survlab.jobs.overrides import with_quotes

    command = shlex.join(["survlab", "train", *arguments])
    arguments = [with_quotes(argument) for argument in arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise its errors rather than print them
    # Without -m, Hydra would blame any bad override on the commas of a sweep beside it.
    only_shows = any(text.partition("=")[0] in _SHOWING_FLAGS for text in arguments)
    flags = [] if only_shows else ["-m"]
    sys.argv[1:] = [*flags, *with_force_add(arguments, sweeping=not only_shows)]
    try:
        hydra.main(str(CONF), "train")(lambda sweeper: _sweep(sweeper, command))()
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error, sys.argv[1:]) from error


def _sweep(sweeper: Any, command: str) -> None:
    if not hasattr(type(sweeper), "sweep"):
        raise SurvlabError("survlab runs its own sweeps: leave hydra.mode and hydra/sweeper alone.")
    from survlab.cli.sweep import run_sweep  # imports torch, which --help can do without

    run_sweep(sweeper, command)
