"""`fit`, `predict`, `evaluate` and saved models, from Python and from the shell."""

import json
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import INTERPOLATORS, MODELS, ROOT, curves, offered, outcomes, patients
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import as_integrated_brier_score_scorer, concordance_index_censored
from sksurv.util import Surv

import survlab
from survlab import SurvlabError, limits
from survlab.cli.main import COMMANDS
from survlab.curves.median import median_survival

TRAIN, NEW = patients(300), patients(40, seed=1)
OUTCOME = {"time": "days", "event": "died"}
FILE = ["data=file", "data.path=cohort.csv", "data.time=days", "data.event=died"]
STORED = ROOT / "tests/fixtures/models_format_1"
SAVED = sorted(ROOT.glob("tests/fixtures/models_format_*/*.survlab"))
TIMES = [0, 20.5, 100]


@pytest.fixture(scope="module")
def cox():
    return survlab.fit(TRAIN, **OUTCOME, model="cox")


@pytest.fixture
def files(tmp_path, cox):
    TRAIN.to_csv(tmp_path / "cohort.csv", index=False)
    NEW.to_csv(tmp_path / "new.csv", index=False)
    cox.save(tmp_path / "cox.survlab")


def test_every_model_predicts_the_same_in_a_new_process_without_lightning(tmp_path):
    NEW.to_parquet(tmp_path / "new.parquet")
    before = {}
    for name in MODELS:
        model = survlab.fit(TRAIN, **OUTCOME, model=name, trainer={"max_epochs": 3})
        model.save(tmp_path / f"{name}.survlab")
        before[name] = model.predict(NEW, TIMES)
    code = (
        "import sys, survlab\n"
        "for name in sys.argv[1:]:\n"
        f"    survlab.load(name + '.survlab').predict('new.parquet', {TIMES}).to_parquet(name)\n"
        "assert not {'pytorch_lightning', 'hydra', 'omegaconf', 'lightgbm'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code, *MODELS], cwd=tmp_path, check=True)
    for name, expected in before.items():
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / name), expected, check_exact=True)
        assert_holds_no_patient(tmp_path / f"{name}.survlab")


def assert_holds_no_patient(path):
    censored_only = np.setdiff1d(
        TRAIN.days[TRAIN.died == 0], [*TRAIN.days[TRAIN.died == 1], TRAIN.days.max()]
    )
    with zipfile.ZipFile(path) as archive:
        header = archive.read("model.json").decode()
        content = b"".join(map(archive.read, archive.namelist()))
    assert "P0001" not in header
    assert '"class": "survlab.' not in header  # each has a tag
    assert f"[1, {len(TRAIN)}" not in header  # no array with a value for each row
    assert np.mean([np.float64(time).tobytes() in content for time in censored_only]) < 0.5


def test_every_model_has_a_saved_file():
    """A new model needs one: `python tests/fixtures/save_models.py <name>`."""
    assert {path.stem for path in SAVED} >= set(MODELS)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_models_saved_in_any_format_still_predict_the_same(path):
    model, expected = survlab.load(path), pd.read_csv(path.with_name("expected.csv"))
    rows = own if (own := path.with_name("patients.csv")).exists() else STORED / "patients.csv"
    predicted = model.predict(rows, TIMES).drop(columns=["patient", "note"])
    assert_allclose(predicted, expected.query("model == @path.stem")[predicted.columns], rtol=1e-5)


def test_cox_predicts_what_scikit_survival_does():
    columns, y = ["âge", "platelets"], Surv.from_arrays(TRAIN.died, TRAIN.days)
    ours = survlab.fit(TRAIN, **OUTCOME, model="cox", features=columns, ties="breslow")
    theirs = CoxPHSurvivalAnalysis().fit(TRAIN[columns], y).predict_survival_function(NEW[columns])
    table = ours.predict(NEW, [20.5, 100], horizon=125)
    assert_allclose(
        table[["survival_20.5", "survival_100"]], [f([20.5, 100]) for f in theirs], atol=1e-6
    )
    assert_array_equal(table["median"], [np.append(f.x[f.y <= 0.5], np.nan)[0] for f in theirs])
    assert_allclose(
        table["restricted_mean"], [1 + f(np.arange(1, 125)).sum() for f in theirs], atol=1e-4
    )
    assert_array_equal(table["risk"].argsort(), table["survival_100"].argsort()[::-1])


@pytest.mark.parametrize(
    ("interp", "expected"),
    [
        ("step", 20),
        ("linear", 15),
        ("pwe", 10 + 10 * np.log(0.625) / np.log(0.25)),
        ("spline", 15),
        ("km", 13),
    ],
)
def test_the_median_by_hand_and_where_it_is_not_reached(interp, expected):
    train = outcomes([5, 12, 13, 18, 25], [1] * 5)
    curve = curves([10, 20, 30], [[0.8, 0.2, 0], [0.95, 0.92, 0.9], [0.9, 0.7, 0.6]], train)
    assert_allclose(median_survival(curve, INTERPOLATORS[interp], 3)[0], [expected, np.nan, np.nan])


def test_columns_in_any_order_and_spelling_and_one_row_at_a_time(cox):
    expected = cox.predict_risk(NEW)
    other = NEW.assign(stage=NEW.stage.str.upper(), extra="?").rename(columns=str.upper)
    assert_array_equal(cox.predict_risk(other.iloc[:, ::-1]), expected)
    assert_allclose([cox.predict_risk(NEW[k : k + 1])[0] for k in range(40)], expected)
    assert_array_equal(cox.predict_risk(pd.concat([NEW] * 60)), np.tile(expected, 60))


def test_a_level_that_training_never_had_is_the_commonest_and_is_counted(shell, files, cox):
    NEW.assign(stage=["new"] * 3 + [*NEW.stage[3:]], marker=1).to_csv("odd.csv", index=False)
    printed = shell("predict", "load=cox.survlab", "input=odd.csv")
    assert printed.err == "Unknown level: 'stage', in 3 of 40 rows.\n"
    usual = NEW[:3].assign(stage=TRAIN.stage.mode()[0], marker=1)
    assert_allclose(pd.read_csv("predictions.csv").risk[:3], cox.predict_risk(usual))


def test_a_row_of_explanations_is_refused_but_a_patient_with_no_values_is_not(cox):
    legend = pd.DataFrame({"stage": ["at diagnosis"]})
    assert len(cox.predict(pd.concat([legend.assign(patient="P"), NEW]))) == len(NEW) + 1
    with pytest.raises(survlab.SurvlabError, match="Row 1 has no id and no number"):
        cox.predict(pd.concat([legend, NEW]))


@pytest.mark.parametrize("output", ["p.csv", "p.xlsx"])
def test_predict_writes_ids_as_text_and_says_not_reached(shell, files, output):
    ids = ["=1+1", "@x", "007", "-5"]
    NEW[:4].assign(patient=ids, **{"âge": [60, 60, 60, -100]}).to_csv("in.csv", index=False)
    shell(
        "predict",
        "load=cox.survlab",
        "input=in.csv",
        "times=[30,90]",
        f"output={output}",
        "plot=c.png",
    )
    table = (pd.read_csv if output == "p.csv" else partial(pd.read_excel, engine="openpyxl"))(
        output, dtype=str
    )
    assert list(table)[:5] == ["patient", "risk", "survival_30", "survival_90", "median"]
    assert table.patient.tolist() == ["'=1+1", "'@x", "007", "-5"]
    assert table["median"][3] == "not reached"


@pytest.mark.usefixtures("blank_figures")
def test_names_and_paths_with_spaces_and_accents(shell, tmp_path):
    path = tmp_path / "données, finales (2).csv"
    TRAIN.rename(columns={"days": "Durée (j)"}).to_csv(path, index=False, sep=";", decimal=",")
    data = [
        "data=file",
        f"data.path={path}",
        "data.time=durée (j)",
        "data.event=died",
        "data.drop=[âge, stage]",
    ]
    assert "âge" in shell("fit", *data, "model=cox", "save=my model (é)").out
    assert survlab.load("my model (é)").schema.names == ["marker", "platelets"]
    shell("train", *data, "model=cox", "seeds=2", "logger=none", "out=my runs (é)")
    results = survlab.load_results("my runs (é)")
    assert set(results.dataset) == {"données, finales (2)"}
    assert str(tmp_path) not in results.to_csv()


@pytest.mark.usefixtures("blank_figures")
def test_every_output_of_a_chosen_cause_says_so(shell, files):
    TRAIN.assign(died=TRAIN.died * (1 + TRAIN.index % 2)).to_csv("cohort.csv", index=False)
    data = [*FILE, "data.event_value=2", "model=cox"]
    for command in [
        ["train", *data, "seeds=2", "logger=none"],
        ["fit", *data, "save=m"],
        ["predict", "load=m", "input=new.csv", "times=30"],
        ["evaluate", "load=m", "input=cohort.csv"],
    ]:
        assert "Cause-specific for died=2" in shell(*command).out
    assert set(survlab.load_results("runs").dataset) == {"cohort (cause-specific: died=2)"}
    assert "cause_specific_survival_30" in pd.read_csv("predictions.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", *FILE, "save=cohort.csv"], "would overwrite an input"),
        (["fit", *FILE, "save=new.csv"], "exists and is not a model"),
        (["fit", *FILE, "save=new.csv/m"], "Cannot write to save="),
        (["fit", *FILE], "save needs a value"),
        (["fit", "save=m"], "Name the data"),
        (
            ["fit", *FILE, "save=m", "model=svm", "model.kernel=rbf"],
            "predicts from its training rows",
        ),
        (["fit", *FILE[:2], "data.event=died", "save=m"], "either data.time"),
        (["predict", "load=cox.survlab", "input=new.csv", "output=new.csv"], "would overwrite"),
        (
            ["predict", "load=cox.survlab", "input=new.csv", "times=9999"],
            f"from 0 to {TRAIN.days.max()}",
        ),
        (["predict", "load=cox.survlab", "input=new.csv", "times=soon"], "must be numbers"),
        (
            ["predict", "load=cox.survlab", "input=new.csv", f"times={'1,' * 1001}"],
            "more than 1,000",
        ),
        (["predict", "load=cox.survlab", "input=none.csv"], "Cannot read none.csv"),
        (["predict", "load=new.csv", "input=new.csv"], "not a survlab model"),
        (["predict", "load=none", "input=new.csv"], "Cannot read none"),
        (
            ["predict", "load=cox.survlab", "input=new.csv", "output=cohort.csv"],
            "Not replacing cohort.csv",
        ),
        (["predict", "input=new.csv"], "load needs a value"),
        (["evaluate", "load=cox.survlab", "input=new.csv", "data.time=dayz"], "Did you mean days"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_lost(shell, files, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit, match=message) as stopped:
        shell(*arguments)
    assert "\n" not in stopped.value.code
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_saved_model_reads_new_tables_as_it_read_its_own(tmp_path):
    coded = TRAIN.assign(
        marker=TRAIN.marker.fillna(-999), died=1 - TRAIN.died, old=TRAIN["âge"] > 70
    )
    survlab.fit(coded, **OUTCOME, model="cox", missing=-999, event_value=0).save(tmp_path / "m")
    model = survlab.load(tmp_path / "m")
    assert_array_equal(
        model.predict_risk(coded), model.predict_risk(TRAIN.assign(old=coded.old * 1))
    )
    assert survlab.evaluate(model, coded, event="DIED").value[0] > 0.7
    with pytest.raises(SurvlabError, match="which value of 'dead'"):
        survlab.evaluate(model, coded.rename(columns={"died": "dead"}), event="dead")
    with pytest.raises(SurvlabError, match="different outcomes"):
        survlab.evaluate([model, survlab.fit(TRAIN, **OUTCOME, model="cox")], coded)


def test_a_missing_column_is_named(cox):
    with pytest.raises(SurvlabError, match=r"needs: 'marker' \(is it 'markers'\?\), 'stage'\."):
        cox.predict_risk(NEW.drop(columns="stage").rename(columns={"marker": "markers"}))


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 99', "newer survlab"),
        ("survlab.models.cox:Cox", "subprocess:Popen", "damaged"),
        ("survlab.models.cox:Cox", "antigravity:Cox", "imports nothing"),
        ('"<f8"', '"O"', "damaged"),
    ],
)
def test_a_file_cannot_ask_for_more_than_data(tmp_path, old, new, message):
    path = rewritten(
        STORED / "cox.survlab", tmp_path / "m", lambda _, b: b.replace(old.encode(), new.encode())
    )
    with pytest.raises(SurvlabError, match=message):
        survlab.load(path)


def test_a_model_that_is_cut_short_or_too_large(tmp_path, monkeypatch):
    (tmp_path / "m").write_bytes((STORED / "cox.survlab").read_bytes()[:-30])
    with pytest.raises(SurvlabError, match="cut short"):
        survlab.load(tmp_path / "m")
    monkeypatch.setattr(limits, "MODEL_BYTES", 100)
    with pytest.raises(SurvlabError, match="bytes when unpacked"):
        survlab.load(STORED / "cox.survlab")


def with_one_value_changed(tree, random, value):
    holder, key = None, None
    while isinstance(tree, list | dict) and tree and (holder is None or random.random() < 0.93):
        holder = tree
        key = random.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
        tree = holder[key]
    holder[key] = value


@settings(max_examples=300)
@given(
    st.sampled_from(SAVED),
    st.randoms(use_true_random=False),
    st.sampled_from([None, -1, 0, 3, 10**6, 0.5, float("nan"), "", "x", [], {}, b"arrays"]),
)
def test_any_edited_model_predicts_or_gets_a_message(tmp_path_factory, saved, random, value):
    def change(part, content):
        if part != "model.json":
            is_hit = isinstance(value, bytes) and random.random() < 0.1
            return np.random.default_rng(len(content)).bytes(len(content)) if is_hit else content
        tree = json.loads(content)
        if not isinstance(value, bytes):
            with_one_value_changed(tree["content"]["state"], random, value)
        return json.dumps(tree)

    path = rewritten(saved, tmp_path_factory.getbasetemp() / "edited", change)
    try:
        with np.errstate(all="ignore"):
            outcome = len(survlab.load(path).predict(NEW, [0]))
    except SurvlabError as error:
        outcome = len(NEW) * (len(str(error).splitlines()) - len(offered(error)))
    assert outcome == len(NEW)


def test_evaluate_gives_scikit_survivals_c_and_tells_models_apart(cox):
    external = patients(600, seed=2).query("days <= @cox.follow_up")
    noise = survlab.fit(TRAIN, **OUTCOME, model="cox", drop="âge")
    table = survlab.evaluate([cox, noise], external).set_index(["model", "metric"])
    expected = concordance_index_censored(
        external.died == 1, external.days, cox.predict_risk(external)
    )
    assert table.value["cox (1)", "c_harrell"] == pytest.approx(expected[0], abs=1e-4)
    assert (table.p["difference"] < 1e-4).all()
    assert table.high["difference", "ibs"] < 0 < table.low["difference", "auc"]
    assert (survlab.evaluate([cox, cox], NEW).query("model == 'difference'").p == 1).all()


@pytest.mark.usefixtures("blank_figures")
def test_evaluating_on_the_training_rows_says_so(shell, files):
    assert (
        "rows that cox was fitted to"
        in shell("evaluate", "load=cox.survlab", "input=cohort.csv").err
    )
    assert "fitted to" not in shell("evaluate", "load=cox.survlab", "input=new.csv").err


@pytest.mark.usefixtures("all_resamples")
def test_the_interval_of_c_has_the_standard_error_that_r_gives(reference):
    frame = pd.read_csv(reference / "reference/r/veteran.csv")
    r = json.loads((reference / "reference/r/values.json").read_text())["veteran"]["concordance"]
    row = survlab.evaluate(survlab.fit(frame, time="time", event="event", model="cox"), frame).iloc[
        0
    ]
    assert row.value == pytest.approx(r["cox_efron"]["harrell"], abs=1e-9)
    assert (row.high - row.value) / 1.96 == pytest.approx(r["cox_efron"]["harrell_se"], rel=0.1)


@pytest.mark.usefixtures("all_resamples")
def test_evaluate_censors_at_the_models_follow_up_and_resamples_whole_patients(cox):
    def ibs(frame):
        scores = survlab.evaluate(cox, frame, repeated="separate")
        return scores.set_index("metric").loc["ibs", ["value", "low", "high"]]

    late = NEW.assign(days=NEW.days.mask(NEW.index < 12, 5000))
    assert_array_equal(ibs(late), ibs(late.assign(died=late.died.mask(late.index < 12, 0))))
    once, thrice = ibs(NEW), ibs(pd.concat([NEW] * 3))
    assert thrice.high - thrice.low == pytest.approx(once.high - once.low, rel=0.1)


def test_train_from_python_equals_train_from_the_shell(shell, files, tmp_path):
    ours = survlab.train(
        TRAIN, **OUTCOME, model=["cox", "nmtlr"], seeds=2, anchors=3, split="kfold"
    )
    assert not (tmp_path / "runs").exists()
    shell("train", *FILE, "model=cox,nmtlr", "seeds=2", "anchors=3", "split=kfold", "logger=none")
    pd.testing.assert_frame_equal(ours, survlab.load_results("runs"), check_like=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "coz"}, "Did you mean cox"),
        ({"anchor": 3}, "Did you mean anchors"),
        ({"decimal": ";"}, "data.decimal"),
    ],
)
def test_a_bad_keyword_is_an_exception(settings, message):
    with pytest.raises(SurvlabError, match=message):
        survlab.fit(TRAIN, **OUTCOME, **settings)


def test_the_estimator_works_in_a_pipeline_and_in_cross_validation():
    x, y = TRAIN[["âge", "platelets"]], Surv.from_arrays(TRAIN.died, TRAIN.days.clip(upper=150))
    ours = survlab.SurvivalEstimator("cox", {"ties": "breslow"})
    for wrap in (lambda e: e, lambda e: as_integrated_brier_score_scorer(e, np.arange(10, 100))):
        scores = [
            cross_validate(wrap(make_pipeline(StandardScaler(), estimator)), x, y, cv=3)[
                "test_score"
            ]
            for estimator in (ours, CoxPHSurvivalAnalysis())
        ]
        assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example_and_imports_nothing_slow(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "survlab", *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert f"survlab {command or 'train'} " in done.stdout
    assert not {"numpy", "hydra", "pydantic"} & {*done.stderr.split()}
