"""What the report's page says. `make test-page` checks how it behaves in a browser."""

import re

import pandas as pd
import pytest
from helpers import page_words, patients

import survlab
from survlab.data.synthetic import Synthetic
from survlab.report.leaderboard import leaderboards
from survlab.report.ranks import ranking
from survlab.report.tables import write_table

QUICK = {"time": "time", "event": "event", "interp": "km", "explain": False, "seeds": 8}


@pytest.mark.usefixtures("blank_figures")
def test_the_page_answers_first_and_holds_no_patient(shell, tmp_path):
    patients(400).rename(columns={"âge": "<script>&"}).to_csv("c.csv", index=False)
    train = [
        "train",
        "data=file",
        "data.path=c.csv",
        "data.time=days",
        "data.event=died",
        "seeds=20",
        "logger=none",
    ]
    shell(*train, "model=cox,cox_ridge,kaplan_meier")
    with pytest.raises(SystemExit):
        shell(*train, "anchors=900")
    shell("report")
    source = (tmp_path / "runs/report/index.html").read_text("utf-8")
    text = page_words(tmp_path / "runs/report/index.html")
    in_order = [
        r"cox\w* scores best .*, but cox\w* cannot be told from it\.",
        "The other one is clearly worse",
        "best of many scores is optimistic",
        "Leaderboard",
        "Does the interpolator matter",
        "twice the median of those log-rank p-values.* is < 0.001",
        "Which features matter.* <script>&",
        "Hazard ratios",
        "Failed jobs.* c deephit anchors=900 anchors=900 needs more distinct times",
        rf"To reproduce survlab 0.* survlab {' '.join(train)} model=cox,",
        "Settings.* data.event died",
    ]
    assert re.search(".*".join(in_order), text)
    assert not re.search(r"<script|P00\d\d\b|https?:", re.sub(r'"data:[^"]*"', "", source))
    assert set(pd.read_csv("runs/report/model_comparisons.csv")["splits"]) == {20}
    assert pd.read_csv("runs/report/importance.csv")["column"][0] == "<script>&"
    shell("report", "metric=c_harrell")
    assert "Ranked by Harrell's C" in page_words(tmp_path / "runs/report/index.html")


def test_other_rows_data_or_splits_are_never_paired_or_pooled(tmp_path):
    frame = Synthetic(200).frame()
    for model, rows, more in [
        ("cox", frame, {}),
        ("coxboost", frame, {"seeds": 3, "screen": "top"}),
        ("cox_ridge", frame[:-1], {}),
        ("mtlr", frame, {"split": {"test": 0.3}}),
        ("gbm", frame, {"censored_share": 0.5, "seeds": 2}),
    ]:
        survlab.train(rows, **QUICK | more, model=model, out=tmp_path)
    boards = leaderboards(survlab.load_results(tmp_path))
    assert sorted(sorted(board.jobs["label"]) for board in boards) == [
        ["cox", "coxboost"],
        ["cox_ridge"],
        ["gbm"],
        ["mtlr"],
    ]
    assert len({board.title for board in boards}) == 4
    assert pd.concat(board.models for board in boards)["splits"].tolist() == [3]
    assert ranking(boards) is None


@pytest.mark.usefixtures("blank_figures")
def test_models_are_ranked_across_datasets(shell, tmp_path):
    for seed in range(5):
        frame = Synthetic(300, seed=seed).frame()
        survlab.train(
            frame, **QUICK, model=["cox", "coxboost", "kaplan_meier"], name=f"d{seed}", out="runs"
        )
    shell("report")
    assert pd.read_csv("runs/report/ranks.csv").to_numpy().tolist()[-1] == ["kaplan_meier", 3]
    assert re.search(
        r"Over 5 datasets, cox\w* ranks best.*Friedman.*critical difference of 1.48",
        page_words(tmp_path / "runs/report/index.html"),
    )


def test_models_with_different_seeds_are_ordered_by_the_splits_that_they_share():
    results = survlab.train(Synthetic(200).frame(), **QUICK, model=["cox", "mtlr"], metrics="ibs")
    is_cox = results["model"] == "cox"
    results["ibs"] = (results["replica"] < 3) * (
        0.2 + 0.05 * is_cox + 0.001 * results["replica"] * is_cox
    )
    (board,) = leaderboards(results[is_cox | (results["replica"] < 3)])
    assert board.means["ibs"].is_monotonic_decreasing
    assert (board.jobs["label"].tolist(), board.rivals) == (["mtlr", "cox"], [])


def test_the_ranking_names_what_it_leaves_out(tmp_path):
    for seed in range(3):
        frame = Synthetic(100, seed=seed).frame()
        common = {**QUICK, "seeds": 2, "name": f"d{seed}", "out": tmp_path}
        survlab.train(frame, **common, model=["cox", "kaplan_meier", "mtlr"][: 3 - (seed == 0)])
        survlab.train(frame, **common, model="coxboost", steps=seed + 1)
    ranked = ranking(leaderboards(survlab.load_results(tmp_path)))
    assert (len(ranked.mean_ranks), sorted(ranked.left_out)) == (2, ["coxboost", "mtlr"])


def test_ensembles_of_other_members_are_other_jobs_with_short_labels(tmp_path):
    common = {**QUICK, "seeds": 1, "out": tmp_path, "model": "auto", "trainer": {"max_epochs": 1}}
    for more in [
        {},
        {"hidden": 8},
        *({"+model@model.members.net": m} for m in ("nmtlr", "logistic_hazard")),
    ]:
        survlab.train(Synthetic(60).frame(), **common, **more)
    (board,) = leaderboards(survlab.load_results(tmp_path))
    assert board.jobs["label"].nunique() == 4
    assert board.jobs["label"].str.len().max() < 90


def test_latex_shows_names_as_they_are(tmp_path):
    write_table(pd.DataFrame({"a_b": [r"\input{x} 5% & [$"], "n": [0.123456]}), tmp_path / "t")
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[2:5] == [
        r"a\_b & n \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} 5\% \& {[}\$ & 0.1235 \\",
    ]
