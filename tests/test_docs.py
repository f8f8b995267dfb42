"""The examples in the docs work as written."""

import re

import nbformat
import numpy as np
import pandas as pd
import pytest
from examples import blocks, commands, run_here, run_in_sh, run_python, write_files
from helpers import MODELS, ROOT, job
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

import survlab
from survlab.data.synthetic import Synthetic

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.usefixtures("blank_figures")
def test_extending(shell):
    page = ROOT / "docs/extending.md"
    write_files(page)
    Synthetic().frame().to_csv("new.csv", index=False)
    for command in commands(page):
        if "import=my_nets" in command:
            run_in_sh(command)  # a process that has never seen the reader's class
        else:
            run_here(command, shell)
    assert len(pd.read_csv("predictions.csv")) == 1000
    labels = pd.read_csv("runs/report/leaderboard.csv")["model"]
    assert {"cox", "deephit encoder=mlp", "deephit encoder=Net encoder.depth=2"} < set(labels)
    results = survlab.load_results("tempered")
    assert set(results["model"]) == {"tempered"}
    assert set(results["interp"]) == {"halfway", "km"}
    assert results["c_harrell"].mean() > 0.6


def test_lightning(shell):
    page = ROOT / "docs/lightning.md"
    run_python("\n".join(blocks(page, "python")))
    assert survlab.load("model.survlab").predict_risk(Synthetic().frame()).std() > 0
    for command in commands(page):
        run_here(f"{command} explain=false", shell)
    assert survlab.load_results("runs")["job"].nunique() == 2


def test_the_tutorial(shell, tmp_path):
    page = ROOT / "docs/tutorial.md"
    for command in commands(page):
        run_here(command, shell)
    run_python("\n".join(blocks(page, "python")))
    predictions = pd.read_csv("predictions.csv")
    assert (predictions["survival_365"] >= predictions["survival_730"]).all()
    assert len(list(tmp_path.glob("runs/report/*.html"))) == 4


@pytest.mark.usefixtures("blank_figures")
def test_describing(shell):
    page = ROOT / "docs/describe.md"
    assert "chi-squared 8.56 on 1 df" in run_here(commands(page)[0], shell).out
    run_python("\n".join(blocks(page, "python")))


@pytest.fixture(scope="module")
def kernel():
    """One for all notebooks, since its imports take longer than their cells."""
    manager = AsyncKernelManager()
    yield manager
    if manager.has_kernel:
        run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_the_notebooks_run(path, kernel, shell, tmp_path):
    if "sweep" in path.stem:
        shell("train", "anchors=2,3", "seeds=3", "logger=none")
    (folder := tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(path, as_version=4)
    # The collector's threshold is as in conftest.py.
    setup = f'import gc; gc.set_threshold(100_000)\n%cd "{folder}"\n%reset -f'
    notebook.cells.insert(0, nbformat.v4.new_code_cell(setup))
    client = NotebookClient(notebook, kernel, timeout=300)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    assert notebook.cells[-1].outputs[-1].output_type == "execute_result"
    if "network" in path.stem:
        table = notebook.cells[-1].outputs[-1].data["text/plain"]
        cox, cnn = (np.array(line.split()[1:], float) for line in table.splitlines()[-2:])
        assert cnn[0] > cox[0]  # Harrell's C
        assert cnn[1] < cox[1]  # IBS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_table_of_what_each_model_honours_is_true():
    rows = re.findall(
        r"^\| (`.*`) \|.*\| (\w+) \| (\w+) \| (\w+) \|$",
        (ROOT / "docs/outcomes.md").read_text("utf-8"),
        re.MULTILINE,
    )
    told = {name: answers for names, *answers in rows for name in re.findall(r"\w+", names)}
    traits, models = ("entry", "weights", "strata"), {n: job(f"model={n}").model for n in MODELS}
    assert told == {
        name: ["no" if model.unhonoured([trait]) else "yes" for trait in traits]
        for name, model in models.items()
    }
