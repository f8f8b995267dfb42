"""Most of a short command's time is its imports."""

import subprocess
import sys

from helpers import clinic


def imported_by(*command, folder):
    code = "import sys\nfrom survlab.cli.main import main\nmain()\nprint(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, *command], cwd=folder, text=True)
    return set(printed.splitlines()[-1].split())


def test_a_cox_model_is_fitted_without_torch_and_predicts_without_numba(tmp_path):
    clinic().to_csv(tmp_path / "rows.csv", index=False)
    data = "data=file data.path=rows.csv data.time=days data.event=died"
    fit = imported_by(*f"fit {data} model=cox explain=false save=m".split(), folder=tmp_path)
    assert not fit & {"torch", "sklearn", "matplotlib", "scipy.stats"}
    predict = imported_by("predict", "load=m", "input=rows.csv", "times=100", folder=tmp_path)
    assert not predict & {"torch", "numba", "hydra", "scipy.optimize"}
