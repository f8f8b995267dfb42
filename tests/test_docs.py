"""The examples in the docs work as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from helpers import ROOT, run_train
from nbclient import NotebookClient

import survlab
from survlab.data.synthetic import Synthetic

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def run_shell(commands, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", commands], check=True, cwd=folder, env={**os.environ, "PATH": path}
    )


def test_a_users_own_model_and_interpolator(tmp_path):
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    for name, text in re.findall(r"```\w+\n# (my_\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    Synthetic().frame().to_csv(tmp_path / "new.csv", index=False)
    run_shell("\n".join(re.findall(r"^PYTHONPATH=.*", page, re.MULTILINE)), tmp_path)
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 1000
    results = survlab.load_results(tmp_path / "runs")
    assert set(results["model"]) == {"tempered"}
    assert set(results["interp"]) == {"halfway", "km"}
    assert results["c_harrell"].mean() > 0.6


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebooks_run(path, tmp_path):
    if "sweep" in path.stem:
        run_train("anchors=2,3", "seeds=3", "logger=none", cwd=tmp_path, check=True)
    (folder := tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    assert notebook.cells[-1].outputs[-1].output_type == "execute_result"


def test_the_tutorial(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        run_shell(block, tmp_path)
    (tmp_path / "rest.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    )
    run_shell("python rest.py", tmp_path)
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert (predictions["survival_365"] >= predictions["survival_730"]).all()
    assert len(list(tmp_path.glob("runs/report/*.html"))) == 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
