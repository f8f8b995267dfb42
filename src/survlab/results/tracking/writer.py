"""The program that writes W&B runs, in a process of its own. `connection.py` starts it.

It reads one request a line, as JSON: a method of `RunWriter` and its arguments. To each it
answers with a line that lists the warnings for the user.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from survlab.errors import first_line
from survlab.results.tracking.session import is_logged_in, start_wandb


class RunWriter:
    """One run at a time. Once the server has failed, every later run is offline."""

    def __init__(self) -> None:
        self.run: Any = None
        self.mode: str | None = None
        self.warnings: list[str] = []

    def open(self, offline: bool, **arguments: Any) -> None:
        self.mode = self.mode or self._first_mode(offline)
        wandb = start_wandb()
        settings = wandb.Settings(finish_timeout_raises=True)
        try:
            self.run = wandb.init(
                mode=self.mode, reinit="create_new", settings=settings, **arguments
            )
        except Exception as error:  # wandb raises many kinds for a refusal or a lost connection
            if self.mode != "online":
                raise
            self._go_offline(error)
            if wandb.setup().settings.run_id:  # an agent's, which the failed run still holds
                wandb.teardown()
                start_wandb.cache_clear()
            self.open(offline, **arguments)
        else:
            self.run.define_metric("loss/*", step_metric="epoch")

    def log(self, rows: list[dict[str, float]]) -> None:
        if self.run is None:  # it could not be opened, and the user has been told
            return
        for row in rows:
            self.run.log(row)

    def log_table(self, key: str, columns: list[str], rows: list[list[Any]]) -> None:
        if self.run is None:
            return
        wandb = start_wandb()
        wandb.Table.MAX_ROWS = max(wandb.Table.MAX_ROWS, len(rows))  # it drops the rest unasked
        table = wandb.Table(columns=columns)
        table.data = rows
        # Bound beforehand, the table is a file inside the run's folder. Otherwise it would be
        # staged elsewhere by absolute path, and an offline run could not be moved.
        table.bind_to_run(self.run, key, 0)
        self.run.log({key: table})

    def finish(self, exit_code: int) -> None:
        run, self.run = self.run, None
        if run is None:
            return
        folder = Path(run.dir).parent
        try:
            run.finish(exit_code)
        except TimeoutError as error:
            if self.mode != "online":
                raise
            self._go_offline(error)
            # The folder holds the whole run. Under this name it is synced with those that follow.
            folder.rename(folder.with_name(f"offline-{folder.name}"))

    def _first_mode(self, offline: bool) -> str:
        chosen = start_wandb().setup().settings.mode  # WANDB_MODE, or `wandb offline`
        if offline or chosen in ("offline", "dryrun"):
            return "offline"
        if chosen == "disabled":
            return "disabled"
        try:
            return "online" if is_logged_in() else "offline"
        except Exception as error:  # a malformed key, for one
            self._go_offline(error)
            return "offline"

    def _go_offline(self, error: Exception) -> None:
        self.mode = "offline"
        self.warnings.append(f"W&B failed, and its runs go on offline: {first_line(error)}")


def main() -> None:
    # Answers get a copy of standard output, so that nothing wandb prints can mix with them.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    writer = RunWriter()
    try:
        for line in sys.stdin:
            method, arguments = json.loads(line)
            if method == "stop":
                break
            try:
                getattr(writer, method)(**arguments)
            except Exception as error:
                writer.warnings.append(f"W&B failed, and the job goes on: {first_line(error)}")
            print(json.dumps(writer.warnings), file=answers)
            writer.warnings.clear()
    finally:
        writer.finish(exit_code=1)  # a run is still open only if its job was cut short


if __name__ == "__main__":
    main()
