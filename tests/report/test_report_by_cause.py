"""Competing risks, delayed entry and weights, from the stored results to the pages."""

import numpy as np
import pandas as pd
import pytest
from helpers import INTERPOLATORS, ROOT, page_words

import survlab
from survlab.cli.table import results_table
from survlab.curves import Outcomes, TabulatedCurves
from survlab.curves.incidences import tabulated
from survlab.data.synthetic import Synthetic
from survlab.metrics import Observed
from survlab.metrics.diagnostics import Diagnostics, HeldOut
from survlab.report.leaderboard import leaderboards
from survlab.report.ranks import ranking
from survlab.report.write import write_report
from survlab.results.statistics import paired_differences, summarise
from survlab.results.store import Record, Store

ODD = "=a/<b>"


def store(out, dataset, model, ibs, seeds=3, metric="ibs"):
    """`ibs` has the first split's score by cause. Each split adds 0.01, and `step` 0.1."""
    rows = pd.DataFrame(
        {"replica": r, "subset": "test", "cause": cause, "interp": interp}
        | {metric: value + r / 100 + (interp == "step") / 10}
        for r in range(seeds)
        for cause, value in ibs.items()
        for interp in ("km", "step")
    )
    rows = rows.dropna(axis=1).assign(note=None, train_rows=64, scored_rows=16)
    record = Record({"dataset": dataset, "model": model}, seeds, ["km", "step"], [metric])
    Store(out).write(record, rows)


@pytest.fixture
def mixed(tmp_path):
    """`a` wins two of one dataset's causes, and `b` their mean and the other dataset."""
    store(tmp_path, "three", "a", {"x": 0.1, "y": 0.2, ODD: 0.6})
    store(tmp_path, "three", "b", {"x": 0.15, "y": 0.25, ODD: 0.3})
    store(tmp_path, "one", "a", {None: 0.2})
    store(tmp_path, "one", "b", {None: 0.1})
    return tmp_path


def test_a_jobs_files_merge_cause_by_cause(mixed):
    store(mixed, "three", "a", {"x": 0.7, "y": 0.8, ODD: 0.5}, seeds=2, metric="auc")
    results = survlab.load_results(mixed)
    assert len(results) == 2 * (3 + 1) * 3 * 2
    assert results.loc[results["dataset"] == "one", "cause"].isna().all()
    first = results.query("dataset == 'three' and model == 'a' and replica == 0 and interp == 'km'")
    assert first[["cause", "ibs", "auc"]].to_numpy().tolist() == [
        ["x", 0.1, 0.7], ["y", 0.2, 0.8], [ODD, 0.6, 0.5]
    ]  # fmt: skip


def test_causes_are_never_taken_for_splits_or_for_datasets(mixed):
    results = survlab.load_results(mixed)
    summary = summarise(results)
    assert len(summary) == 16
    assert set(summary["splits"]) == {3}
    assert summary["sd"].tolist() == pytest.approx([0.01] * 16)
    gaps = paired_differences(results, "km").query("interp == 'step'")["ibs"]
    assert gaps.tolist() == pytest.approx([0.1] * 24)

    boards = leaderboards(results)
    leaders = {board.cause: board.jobs["label"].iloc[0] for board in boards}
    assert leaders == {None: "b", "x": "a", "y": "a", ODD: "b"}
    assert {board.overlap for board in boards} == {0.25}
    ranked = ranking(boards)
    assert (ranked.datasets, ranked.mean_ranks.to_dict()) == (2, {"b": 1, "a": 2})

    heading, _, columns, *lines = results_table(results).splitlines()
    assert "over 3 splits" in heading
    assert columns.split() == ["dataset", "model", "cause", "interp", "ibs"]
    assert ["three", "a", "y", "km", "0.210"] in [line.split()[:5] for line in lines]


@pytest.mark.usefixtures("blank_figures")
def test_every_table_of_a_mixed_folder_names_the_cause(mixed):
    write_report(mixed)
    for name in "results", "summary", "leaderboard", "model_comparisons":
        table = pd.read_csv(mixed / f"report/{name}.csv")
        assert set(table.query("dataset == 'three'")["cause"]) == {"x", "y", f"'{ODD}"}
        assert table.query("dataset == 'one'")["cause"].isna().all()
    assert "three, incidence of y" in (mixed / "report/leaderboard.tex").read_text()
    assert "<b>" not in (mixed / "report/index.html").read_text("utf-8")


@pytest.mark.usefixtures("blank_figures")
def test_stored_results_of_format_3_make_a_page(tmp_path):
    (ROOT / "tests/fixtures/results_format_3").copy(tmp_path / "out")
    results = survlab.load_results(tmp_path / "out")
    assert results.groupby("cause", dropna=False).size().tolist() == [8, 8, 4]
    write_report(tmp_path / "out")
    text = page_words(tmp_path / "out/report/index.html")
    for phrase in [
        "Aalen-Johansen curves of held-out rows",
        "Cause-specific hazard ratios for cause 2",
        "Subdistribution hazard ratios for cause 2",
        "C among those at risk together is on the table's own time scale",
        "after entry, in groups",
    ]:
        assert phrase in text
    assert text.count("log-rank") == 1  # of the cohort with one cause
    ratios = pd.read_csv(tmp_path / "out/report/hazard_ratios.csv")
    assert not ratios.duplicated(["dataset", "cause", "model", "term"]).any()


def diagnosed(outcomes, curves, cause=1, times=(1.0,)):
    diagnostics = Diagnostics(INTERPOLATORS["linear"], {}, times, cause)
    observed, rows = Observed.on_its_own(outcomes, np.inf), np.indices(outcomes.time.shape)[1]
    diagnostics.add(HeldOut(lambda _: curves, None, None, observed, rows))
    return diagnostics.summary()


@pytest.mark.parametrize("cause", [1, 2])
def test_true_incidences_from_each_entry_are_calibrated(cause):
    """Cause-specific Kaplan-Meier, or curves read from time zero, would be off by over 0.1."""
    random, rows = np.random.default_rng(0), 6000
    rates, entry = random.uniform(0.1, 1.2, (2, rows)), random.uniform(0, 1, rows)
    waits = np.vstack([random.exponential(3, rows), random.exponential(1 / rates)])
    time, happened = entry + waits.min(axis=0), waits.argmin(axis=0)
    outcomes = Outcomes(time[None], happened[None], entry[None], causes=2)
    anchors, total = np.linspace(0, 8, 161), rates.sum(axis=0)
    tables = [(1 - rate / total * -np.expm1(-anchors[:, None] * total))[None] for rate in rates]
    curves = tabulated(anchors[None], outcomes.kaplan_meier, outcomes.aalen_johansen, tables)

    summary = diagnosed(outcomes, curves, cause)
    predicted, seen = np.transpose(summary["calibration"][0]["points"])
    truth = rates[cause - 1] / total * -np.expm1(-total)
    assert 1 - predicted.mean() == pytest.approx(truth.mean(), abs=0.002)
    assert np.abs(predicted - seen).mean() < 0.025
    assert summary["since_entry"]
    assert summary["risk_groups"]["logrank_p"] is None


def test_calibration_counts_a_row_by_its_weight():
    random = np.random.default_rng(1)
    time, weight = random.uniform(0.1, 3, (1, 60)), random.integers(1, 5, (1, 60)).astype(float)
    outcomes, at_one = Outcomes(time, time > 0, weight=weight), np.linspace(0.2, 0.8, 60)
    table = np.array([[at_one**0, at_one, at_one**3]])
    summary = diagnosed(
        outcomes, TabulatedCurves(np.array([[0.0, 1, 3]]), outcomes.kaplan_meier, table)
    )
    by_hand = [
        [np.average(values[half], weights=weight[0, half]) for values in (at_one, time[0] > 1)]
        for half in (slice(30), slice(30, None))
    ]
    np.testing.assert_allclose(summary["calibration"][0]["points"], by_hand, atol=1e-4)
    assert summary["risk_groups"]["logrank_p"] is None


@pytest.mark.usefixtures("blank_figures")
def test_the_page_of_fit_has_a_part_for_each_cause(shell, tmp_path):
    Synthetic(200, columns=2, causes=2).frame().to_csv("c.csv", index=False)
    data = "data=file", "data.path=c.csv", "data.time=time", "data.event=event", "data.causes=[1,2]"
    printed = shell("fit", *data, "model=cox", "save=m.survlab").out
    assert "On held-out rows, for the incidence of cause 2: Harrell's C" in printed
    assert "The incidence of cause 1 Scores" in page_words(tmp_path / "runs/report/fit_m.html")
    scores = pd.read_csv("runs/report/fit_m_scores.csv")
    assert scores.query("metric == 'ibs'")["cause"].tolist() == [1, 2]
