"""One progress bar for a whole sweep, wherever its jobs run."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from tqdm import tqdm

log = logging.getLogger(__name__)

_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
_SECONDS_BETWEEN_REDRAWS = 0.3
_SECONDS_BETWEEN_LINES = 60  # when there is no terminal to redraw


class SweepProgress:
    """While open, asks `measure` for the jobs ended and the share of the work that they make.

    Beside them is the latest status that a fit in this process has given to `show`.
    """

    def __init__(
        self, jobs: int, measure: Callable[[], tuple[int, float]], layout: str = _LAYOUT
    ) -> None:
        self.jobs, self.measure, self.layout = jobs, measure, layout
        self.status = ""
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self.bar = tqdm(
            desc=f"0/{self.jobs} jobs",
            total=1,
            bar_format=self.layout,
            disable=None,
            leave=False,
            smoothing=0,
        )
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._watcher.join()
        self.bar.close()

    def show(self, status: str) -> None:
        self.status = status

    def _watch(self) -> None:
        pause = _SECONDS_BETWEEN_LINES if self.bar.disable else _SECONDS_BETWEEN_REDRAWS
        while not self._closing.wait(pause):
            ended, self.bar.n = self.measure()
            status = self.status
            self.bar.set_postfix_str(status, refresh=False)
            self.bar.set_description_str(f"{ended}/{self.jobs} jobs")
            if self.bar.disable:
                log.info(
                    "%d of %d jobs have ended. %s", ended, self.jobs, status and f"At {status}."
                )


def fit_progress() -> SweepProgress:
    """For a single fit, whose end cannot be foreseen: the time so far, and its status."""
    return SweepProgress(1, lambda: (0, 0), "fitting: {elapsed}{postfix}")
