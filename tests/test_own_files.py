"""survlab removes or replaces only files that it wrote, and that nobody has changed since."""

import shutil
import zipfile

import pytest
from helpers import clinic, refused

import survlab

ROWS = clinic(100)
OUTCOME = {"time": "days", "event": "died"}
QUICK = {**OUTCOME, "seeds": 2, "interp": "km", "metrics": "ibs", "explain": False, "out": "runs"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("blank_figures")
def test_a_report_leaves_the_users_files_and_stops_at_a_clash(shell, tmp_path):
    survlab.train(ROWS, model=["cox", "kaplan_meier"], **QUICK)
    (folder := tmp_path / "runs/report").mkdir()
    mine = [folder / name for name in ("figure_1_consort.png", "ranks.tex", "index.html")]
    for path in mine:
        path.write_text("mine")
    before = contents(tmp_path)
    assert "Not replacing runs/report/index.html:" in refused(shell, "report")
    assert contents(tmp_path) == before

    mine.pop().unlink()
    shell("report")
    (folder / "model_comparisons.tex").write_text("edited")
    shutil.rmtree("runs/results")
    survlab.train(ROWS, model="cox", **QUICK)
    shell("report")
    assert [path.read_text() for path in mine] == ["mine"] * 2
    assert [path.name for path in folder.glob("model_comparisons.*")] == ["model_comparisons.tex"]
    (folder / "results.csv").write_text("edited")
    assert "results.csv" in refused(shell, "report")


@pytest.mark.parametrize("setting", ["output=p.csv", "output=p.xlsx", "plot=p.pdf"])
def test_predict_replaces_its_own_files_until_they_are_edited(shell, tmp_path, setting):
    survlab.fit(ROWS, **OUTCOME, model="cox").save("m")
    ROWS.to_csv("new.csv", index=False)
    command = ["predict", "load=m", "input=new.csv", setting]
    shell(*command)
    shell(*command, "times=100")
    with (tmp_path / setting.partition("=")[2]).open("ab") as file:
        file.write(b"mine")
    before = contents(tmp_path)
    assert "Not replacing p." in refused(shell, *command)
    assert contents(tmp_path) == before


@pytest.mark.usefixtures("blank_figures")
def test_the_pages_of_fit_and_evaluate_replace_nothing_else(shell, tmp_path):
    ROWS.to_csv("cohort.csv", index=False)
    (folder := tmp_path / "runs/report").mkdir(parents=True)
    for name in ("fit_m_scores.csv", "evaluate_m_cohort.html"):
        (folder / name).write_text("mine")
    before = contents(folder)
    data = ["data=file", "data.path=cohort.csv", "data.time=days", "data.event=died"]
    assert "fit_m_scores.csv" in refused(shell, "fit", *data, "model=cox", "save=m")
    assert "evaluate_m_cohort.html" in refused(shell, "evaluate", "load=m", "input=cohort.csv")
    assert contents(folder) == before


def test_save_replaces_only_a_model(tmp_path):
    model = survlab.fit(ROWS, **OUTCOME, model="cox")
    model.save(tmp_path / "m")
    model.save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("model.json", '{"format": "layers-model"}')
    with pytest.raises(survlab.SurvlabError, match="is not a model"):
        model.save(tmp_path / "other.zip")
