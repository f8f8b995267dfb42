"""`survlab <command>`: picks the command, and turns errors into one line."""

import argparse
import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

from tqdm import tqdm

from survlab.errors import SurvlabError

# Each is a module of this package with a function `run(arguments)`, imported only when chosen.
COMMANDS = {
    "describe": "baseline table, curves and tests: survlab describe data=gbsg2 by=horTh",
    "extrapolate": "mean survival past follow-up: survlab extrapolate data=gbsg2 by=horTh",
    "train": "measure a model over many splits: survlab train data=gbsg2 model=deephit",
    "fit": "make one model from all rows, and save it: survlab fit ... save=model.survlab",
    "predict": "predict for new rows: survlab predict load=model.survlab input=new.csv",
    "evaluate": "score on another cohort: survlab evaluate load=model.survlab input=other.csv",
    "report": "write tables and figures of stored results: survlab report out=runs",
    "dashboard": "create a W&B workspace for the logged runs: survlab dashboard",
}
INTERRUPTED, BROKEN_PIPE = 130, 141


def program(*command: str) -> None:
    """`main`, in a process of its own."""
    # Collect garbage less often: its walks through torch's modules slow a short command by half.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    # Lightning alone would wait for the end of its step, which can be a whole fit.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # tqdm's own lock is for several processes, and starts one more to look after it.
    tqdm.set_lock(threading.RLock())
    main([*command, *sys.argv[1:]])


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which torch may import, and which reports uncollected objects
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="survlab",
        description="\n".join(f"{name:<12} {purpose}" for name, purpose in COMMANDS.items()),
        epilog="Each command has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
    command = parser.parse_args(arguments[:1]).command

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("survlab")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        import_module(f"survlab.cli.{command}").run(arguments[1:])
        print(end="", flush=True)
    except BrokenPipeError:  # as under `| head`, which has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for Python's last flush
        sys.exit(BROKEN_PIPE)
    except (SurvlabError, OSError) as error:
        sys.exit(f"survlab: {error}")
    except MemoryError:
        sys.exit("survlab: this machine has too little memory for that input.")
    except KeyboardInterrupt:
        resumes = " The same command goes on from here." if command == "train" else ""
        print(f"survlab: stopped.{resumes}", file=sys.stderr)
        sys.exit(INTERRUPTED)
