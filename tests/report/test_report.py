import shutil

import pandas as pd
import pytest
from helpers import ROOT, train_here

import survlab
from survlab.cli.main import main
from survlab.report.protocols import protocols
from survlab.results.statistics import paired_differences

QUICK = ["data=veteran", "seeds=3", "trainer.max_epochs=2", "logger=none"]


def train(out, *overrides):
    train_here(*QUICK, *overrides, f"out={out}")


def figures(out):
    main(["report", f"out={out}"])
    names = sorted(path.stem for path in (out / "report").glob("*.png"))
    assert names == sorted(path.stem for path in (out / "report").glob("*.pdf"))
    return [name.removeprefix("figure_") for name in names]


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Parts of both studies in one folder, with subsamples too small to split."""
    out = tmp_path_factory.mktemp("studies")
    train(out, "experiment=anchors", "model=coxph,nmtlr", "anchors=2,5")
    train(
        out,
        "experiment=censoring",
        "model=coxph,nmtlr",
        "censored_share=0.1,0.3,0.9",
        "trainer.max_epochs=1",
    )
    return out


def test_both_studies_give_the_eight_figures_and_three_tables(studies):
    by_axis = [
        f"{m}_by_{a}" for a in ("anchors", "censored_share") for m in ("c_harrell", "ibs", "auc")
    ]
    expected = ["example_curves", "datasets", *by_axis]
    assert figures(studies) == [f"{number}_{name}" for number, name in enumerate(expected, 1)]

    results = survlab.load_results(studies)
    assert len(pd.read_csv(studies / "report/results.csv")) == len(results)
    summary = pd.read_csv(studies / "report/summary.csv")
    cell = "model == 'nmtlr' and anchors == 2 and subset == 'test' and interp == 'km'"
    (mean,) = summary.query(f"{cell} and metric == 'ibs'")["mean"]
    assert mean == pytest.approx(results.query(cell)["ibs"].mean())
    datasets = pd.read_csv(studies / "report/datasets.csv")
    assert datasets.to_numpy().tolist() == [["veteran", 137, 128, 0.066, 3, 3, 999]]


def test_jobs_with_other_settings_never_share_a_panel(studies, tmp_path):
    shutil.copytree(studies / "results", tmp_path / "results")
    train(tmp_path, "model=nmtlr", "anchors=2,3")
    train(tmp_path, "experiment=anchors", "model=nmtlr", "anchors=2,3", "patience=null")
    train(tmp_path, "experiment=anchors", "model=nmtlr", "anchors=2,3", "screen=top")
    train(tmp_path, "experiment=anchors", "model=deephit", "anchors=2", "model.alpha=0.5,1")
    found = protocols(survlab.load_results(tmp_path), "anchors")
    telling = ["partial_intervals", "patience", "screen"]
    assert {
        tuple(p.settings[n] for n in telling): [*p.jobs["column"].cat.categories] for p in found
    } == {
        ("drop", "10", "none"): [
            "coxph",
            "deephit\nmodel.alpha=0.5",
            "deephit\nmodel.alpha=1",
            "nmtlr",
        ],
        ("km", "10", "none"): ["coxph", "nmtlr"],  # Cox has no partial intervals
        ("drop", "none", "none"): ["nmtlr"],
        ("drop", "10", "top"): ["nmtlr"],
    }
    for protocol in found:
        assert protocol.jobs["censored_share"].isna().all()
        assert not protocol.jobs.duplicated(["row", "column", "anchors"]).any()


@pytest.mark.parametrize(
    ("overrides", "numbers"),
    [
        (["model=kaplan_meier", "seeds=1", "interp=km", "metrics=ibs"], "124"),
        (["metrics=auc", "censored_share=0.2", "interp=[step,km]"], "128"),
        (["censored_share=0.9"], "2"),
    ],
)
@pytest.mark.usefixtures("blank_figures")
def test_a_single_job_gives_what_it_allows(tmp_path, overrides, numbers):
    train(tmp_path, *overrides)
    assert "".join(name[0] for name in figures(tmp_path)) == numbers


def test_the_benchmark_gives_its_table_and_figures_with_a_dash_where_cox_cannot_run(tmp_path):
    settings = ["experiment=benchmark", "seeds=1", "model=cox,cox_ridge,coxboost"]
    train(tmp_path, *settings)
    train(tmp_path, *settings, "data=survset", "data.name=NSBCD")
    assert figures(tmp_path) == ["10_coxboost_and_penalised", "2_datasets", "9_uno_by_learner"]
    table = pd.read_csv(tmp_path / "report/learners.csv").query("metric == 'c_uno'")
    table = table.set_index(["dataset", "learner"])
    assert len(table) == 6
    assert table.loc[("NSBCD", "cox"), "mean"] == "\N{EN DASH}"
    assert table.loc[("NSBCD", "cox"), "reason"].startswith("cannot run")
    assert (
        table.loc[("veteran", "cox"), ["low", "mean", "high"]].astype(float).is_monotonic_increasing
    )
    ridge = survlab.load_results(tmp_path).query("model == 'cox_ridge'")
    assert ridge.groupby("dataset")["model.summed_penalty"].count().to_dict() == {
        "NSBCD": 0,
        "veteran": 5,
    }


@pytest.mark.usefixtures("blank_figures")
def test_learners_with_other_rows_are_labelled_and_unasked_metrics_are_left_out(tmp_path):
    train(tmp_path, "split=kfold", "model=cox", "metrics=c_harrell", "interp=km")
    train(
        tmp_path, "split=kfold", "split.folds=3", "model=coxboost", "metrics=c_uno", "interp=step"
    )
    assert "9_uno_by_learner" in figures(tmp_path)
    assert pd.read_csv(tmp_path / "report/learners.csv")[
        ["dataset", "metric"]
    ].to_numpy().tolist() == [
        ["veteran split.folds=3", "c_uno"],
        ["veteran split.folds=5", "c_harrell"],
    ]


@pytest.mark.parametrize("versions", ["1", "12"])
@pytest.mark.usefixtures("blank_figures")
def test_results_of_every_format_are_reported(tmp_path, versions):
    for version in versions:
        stored = ROOT / f"tests/fixtures/results_format_{version}/results"
        shutil.copytree(stored, tmp_path / "results", dirs_exist_ok=True)
    assert "4_ibs_by_anchors" in figures(tmp_path)


def test_a_name_stays_text(tmp_path):
    train(tmp_path, "data=survset", "data.name='=1+$x^$'", "+data.table=veteran", "metrics=c_uno")
    assert figures(tmp_path) == ["1_example_curves", "2_datasets"]
    for table in ("results", "summary", "datasets"):
        assert set(pd.read_csv(tmp_path / f"report/{table}.csv")["dataset"]) == {"'=1+$x^$"}


def test_differences_are_paired_by_split(studies):
    results = survlab.load_results(studies).sample(frac=1, random_state=0)
    index = ["job", "subset", "replica"]
    scores = results.pivot(index=index, columns="interp", values="ibs")
    paired = paired_differences(results, "linear").pivot(
        index=index, columns="interp", values="ibs"
    )
    pd.testing.assert_frame_equal(paired, scores.sub(scores["linear"], axis=0))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("out=nowhere", "No results in nowhere"),
        ("runs", "out=runs"),
        ("outt=x", "Did you mean out?"),
    ],
)
def test_a_bad_argument_gets_one_line(argument, message):
    with pytest.raises(SystemExit, match=message):
        main(["report", argument])
