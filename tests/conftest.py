import gc
import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

from survlab.cli.main import main
from survlab.metrics.bootstrap import RESAMPLES
from survlab.predictor import scoresheet

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

REFERENCE = Path(__file__).resolve().parents[2] / "shared"

# As in the program itself: the collector's walks through torch's modules are slow.
gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def logged_out_of_wandb(tmp_path_factory):
    """No test may reach the account of whoever runs it."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_CONFIG_DIR", str(home))
        yield


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    """The bootstrap is most of the time that `evaluate` takes."""
    monkeypatch.setattr(scoresheet, "RESAMPLES", 20)


@pytest.fixture
def all_resamples(few_resamples, monkeypatch):
    """For a test of an interval's width."""
    monkeypatch.setattr(scoresheet, "RESAMPLES", RESAMPLES)


@pytest.fixture
def shell(tmp_path, capsys, monkeypatch):
    """`survlab ...` in this process and in `tmp_path`; gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["survlab"])

    def run(*arguments):
        main([*map(str, arguments)])
        return capsys.readouterr()

    yield run
    log = logging.getLogger("survlab")
    log.handlers, log.propagate = [], True


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are built but saved empty. Rendering is most of the time that a page takes."""

    def save(figure, target, **options):
        if isinstance(target, str | Path):
            Path(target).write_bytes(b"")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save)


@pytest.fixture(scope="session")
def reference():
    """Third-party data and R's results, which are kept outside the repository."""
    if not REFERENCE.is_dir():
        pytest.skip("needs the folder of third-party reference data beside the checkout")
    return REFERENCE
