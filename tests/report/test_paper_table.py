"""`leaderboard.tex`, and what the report reads from extras: users' metrics, commits and causes."""

import html
import re

import pandas as pd
import pytest
from helpers import METRICS, simulate

from survlab.data.cohort import Cohort
from survlab.data.description import describe
from survlab.errors import SurvlabError
from survlab.report.leaderboard import leaderboards
from survlab.report.pages.sweep import answer, cause_in_dataset_name
from survlab.report.paper_table import paper_table
from survlab.report.write import write_report
from survlab.results.store import Record, Store, load_results

SPLITS = pd.DataFrame({"replica": range(3), "subset": "test", "interp": "km"})


def store(out, model, means, dataset="trial", extras=None):
    """A job whose three splits score 0.01 below, at and above `means`: a margin of 0.057."""
    settings = {"dataset": dataset, "model": model, "data_hash": dataset, "revision": 2}
    record = Record(settings, len(SPLITS), ["km"], list(means))
    scores = {name: [mean - 0.01, mean, mean + 0.01] for name, mean in means.items()}
    details = {"note": None, "train_rows": 70, "scored_rows": 100, "chosen": None}
    Store(out).write(record, SPLITS.assign(**scores, **details), extras)
    Store(out).note_asked([record])
    return record.job


def declaring(name, *, lower_is_better):
    return {"metrics": {name: {"lower_is_better": lower_is_better}}}


def latex(out):
    return paper_table(leaderboards(load_results(out)))


def rows(text):
    return [line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if " & " in line]


def report(out, metric=None):
    """The page's words, and the rows of leaderboard.tex."""
    page = write_report(out, metric)[-1]
    words = html.unescape(re.sub(r"<[^>]*>", " ", page.read_text("utf-8")))
    return " ".join(words.split()), rows(page.with_name("leaderboard.tex").read_text("utf-8"))


def test_the_best_as_printed_are_bold_and_gaps_are_dashes(tmp_path):
    store(tmp_path, "a", {"c_uno": 0.7001, "ibs": 0.2, "d_calibration": 0.9})
    store(tmp_path, "b", {"c_uno": 0.7004, "ibs": 0.1, "d_calibration": 0.4})
    store(tmp_path, "c", {"ibs": 0.3})
    heading, *body = rows(latex(tmp_path))
    assert r"Brier score $\downarrow$" in heading[1]
    assert heading[2] == r"Uno's C $\uparrow$"
    assert "arrow" not in heading[3]
    assert body == [
        ["b", r"\textbf{0.100} $\pm$ 0.057", r"\textbf{0.700} $\pm$ 0.057", "0.400"],
        ["a", r"0.200 $\pm$ 0.057", r"\textbf{0.700} $\pm$ 0.057", "0.900"],
        ["c", r"0.300 $\pm$ 0.057", "--", "--"],
    ]


def test_each_dataset_is_named_as_text_and_a_lone_model_is_not_bold(tmp_path):
    store(tmp_path, r"\my_net&", {"royston_d": -0.5}, dataset="5% of $x$")
    store(tmp_path, "007", {"royston_d": 1.0}, dataset="1e5")
    text = latex(tmp_path)
    assert re.findall(r"\\itshape (.*)\}", text) == ["1e5", r"5\% of \$x\$"]
    assert rows(text)[1::2] == [
        ["007", r"1.000 $\pm$ 0.057"],
        [r"\textbackslash{}my\_net\&", r"$-$0.500 $\pm$ 0.057"],
    ]


@pytest.mark.parametrize(("model", "most_columns"), [("cox", 5), ("long name " * 9, 3)])
def test_all_metrics_are_shared_among_tabulars_that_fit_a_page(tmp_path, model, most_columns):
    store(tmp_path, model, dict.fromkeys(METRICS, 0.5))
    widths = [len(row) - 1 for row in rows(latex(tmp_path)) if row[0] == "Model"]
    assert (sum(widths), max(widths)) == (len(METRICS), most_columns)


def test_long_names_break_between_their_words(tmp_path):
    store(tmp_path, "auto members.network=logistic_hazard", {"ibs": 0.1})
    store(tmp_path, "x" * 30, {"ibs": 0.2})
    _, first, second = rows(latex(tmp_path))
    assert r"auto members.network= \\ logistic\_hazard" in first[0]
    assert rf"}}{'x' * 24} \\ {'x' * 6}\end" in second[0]


@pytest.mark.parametrize(
    ("lower_is_better", "best", "score", "word", "arrow"),
    [(True, "a", "$-$3.000", "Lower", "down"), (False, "b", "7.000", "Higher", "up")],
)
def test_a_users_metric_alone_ranks_in_its_direction(
    tmp_path, lower_is_better, best, score, word, arrow
):
    extras = declaring("net_cost", lower_is_better=lower_is_better)
    store(tmp_path, "a", {"net_cost": -3.0}, extras=extras)
    store(tmp_path, "b", {"net_cost": 7.0}, extras=extras)
    words, table = report(tmp_path)
    assert re.search(f"{best} is the best model .*{word} is better for net_cost", words)
    assert table[:2] == [
        ["Model", rf"net\_cost $\{arrow}arrow$"],
        [best, rf"\textbf{{{score}}} $\pm$ 0.057"],
    ]
    ranked = pd.read_csv(tmp_path / "report/leaderboard.csv").set_index("model")
    assert ranked.at["a", "low"] < -3
    assert ranked.at["b", "high"] > 7


def test_a_users_metric_that_some_jobs_lack_ranks_as_the_latest_job_says(tmp_path):
    store(tmp_path, "a", {"ibs": 0.1})
    store(tmp_path, "c", {"ibs": 0.3, "p": 5.0}, extras=declaring("p", lower_is_better=False))
    store(tmp_path, "b", {"ibs": 0.2, "p": 2.0}, extras=declaring("p", lower_is_better=True))
    store(tmp_path, "a", {"ibs": 0.1}, dataset="other")
    words, table = report(tmp_path, "p")
    assert "On other, no model has a score." in words
    assert "b is the best model (p 2.000 ± 0.057)" in words
    assert "b 3 best 2.000 ± 0.057" in words
    assert [row[0] for row in table[-3:]] == ["b", "c", "a"]
    assert table[-1][1] == "--"


def test_a_metric_of_unknown_direction_is_shown_but_never_ranks(tmp_path):
    store(tmp_path, "a", {"odd": 1.0})
    with pytest.raises(SurvlabError, match="lower or higher is better for odd"):
        latex(tmp_path)
    store(tmp_path, "b", {"ibs": 0.2, "odd": 2.0})
    assert [row[2] for row in rows(latex(tmp_path))] == [
        "odd",
        r"2.000 $\pm$ 0.057",
        r"1.000 $\pm$ 0.057",
    ]


def test_the_page_lists_each_commit_once(tmp_path):
    commits = ["3f2a9c1e", "3f2a9c1e", None, "77ab with uncommitted changes"]
    for model, commit in zip("abcd", commits, strict=True):
        store(tmp_path, model, {"ici": 0.1}, extras={"commit": commit})
    words, _ = report(tmp_path)
    assert f"To reproduce Git commit {commits[0]} Git commit {commits[3]} Settings" in words


@pytest.mark.parametrize(
    ("dataset", "description", "expected"),
    [
        ("pbc", {"cause": "death"}, ["death"]),
        ("pbc (cause-specific: death)", {"cause": None}, []),
        ("pbc (cause-specific: death)", {}, ["death"]),
        ("pbc", {}, []),
    ],
)
def test_the_stored_cause_counts_before_the_datasets_name(tmp_path, dataset, description, expected):
    job = store(tmp_path, "a", {"ibs": 0.1}, dataset)
    lines = answer(leaderboards(load_results(tmp_path)), None, {job: {"dataset": description}})
    assert re.findall(r"Cause-specific for (\w+)", " ".join(lines)) == expected


def test_earlier_results_have_the_cause_in_the_datasets_name():
    assert cause_in_dataset_name("pbc (v2) (cause-specific: death (any))") == "death (any)"
    assert cause_in_dataset_name("pbc (v2)") is None


def test_a_description_says_that_there_is_no_cause():
    assert not describe(Cohort.from_frame(simulate(50)))["cause"]
