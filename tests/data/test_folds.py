"""Cross-validation, splits from a file, and the omics reader."""

import numpy as np
import pytest
from helpers import job, scores, simulate
from numpy.testing import assert_array_equal

from survlab.data.cohort import Cohort
from survlab.data.datasets.ovarian import read_expression_set
from survlab.data.split_file import SplitFile
from survlab.data.splits import KFold, draw_splits
from survlab.errors import SurvlabError

COHORT = Cohort.from_frame(simulate(20).assign(event=True))
LINES = ["set,iteration,row_id", *(f"{'test' if i > 15 else 'train'},3,{i}" for i in range(1, 21))]


def read(tmp_path, text):
    (tmp_path / "folds.csv").write_text(text, "utf-8", newline="")
    splitter = SplitFile(tmp_path / "folds.csv")
    return splitter, draw_splits(COHORT, splitter, seeds=50)


def test_each_repeat_tests_every_row_once_in_stratified_folds():
    cohort = Cohort.from_frame(simulate(203))
    splits = draw_splits(cohort, KFold(), seeds=2)
    assert [split.replica for split in splits] == list(range(10))
    for repeat in (splits[:5], splits[5:]):
        assert_array_equal(np.sort(np.concatenate([s.test for s in repeat])), np.arange(203))
        assert np.ptp([len(s.test) for s in repeat]) <= 1
        assert np.ptp([cohort.event[s.test].sum() for s in repeat]) <= 1
    for split in splits:
        assert_array_equal(np.sort(split.rows), np.arange(203))
        assert len(split.val) == pytest.approx(0.2 * split.training_size, abs=1)
        assert len(split.without_early_stopping.train) == 203 - len(split.test)


def test_a_patients_rows_share_a_fold():
    cohort = job("data=survset", "data.name=retinopathy").source.load()
    for split in draw_splits(cohort, KFold(), seeds=1):
        assert not set(cohort.patient[split.test]) & set(cohort.patient[[*split.train, *split.val]])


@pytest.mark.parametrize("model", ["model=cox", "model=deepsurv", "model=deepsurv patience=null"])
def test_under_kfold_every_model_is_given_the_same_rows_and_only_tested(model):
    results = scores(
        simulate(100), *model.split(), "split=kfold", "seeds=2", "trainer.max_epochs=3"
    )
    assert set(results["subset"]) == {"test"}
    assert set(results["replica"]) == set(range(10))
    assert set(zip(results["train_rows"], results["scored_rows"], strict=True)) == {(80, 20)}


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n".join(LINES).replace(",", ";").upper() + "\r\n;;\r\n",
        "\n\n".join(LINES).replace(",", "\t"),
        "\n".join([LINES[0], *LINES[:0:-1]]).replace(",", ", "),
        "Folds of 2024\n\n" + "\n".join(LINES),
    ],
    ids=["plain", "spreadsheet", "tabs", "reordered", "title"],
)
def test_a_split_file_as_people_save_it(tmp_path, text):
    expected = read(tmp_path, "\n".join(LINES))[0].settings
    splitter, (split,) = read(tmp_path, text)
    assert (split.replica, split.test.tolist(), split.training_size) == (
        2,
        [15, 16, 17, 18, 19],
        15,
    )
    assert splitter.settings == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["fold,row", "1,2"], "header set,iteration,row_id"),
        ([*LINES, "valid,3,2"], "set is 'valid'"),
        ([*LINES, "train,3,0"], "row_id is '0'"),
        ([*LINES, "test,3,2"], "listed once in an iteration"),
        ([*LINES, "test,3,21"], "the data has 20 rows"),
        ([*LINES, "test,4,1"], "iteration 4 needs train and test rows"),
    ],
)
def test_a_bad_split_file_is_refused_with_the_cause(tmp_path, lines, message):
    with pytest.raises(SurvlabError, match=message):
        read(tmp_path, "\n".join(lines))


@pytest.mark.parametrize(
    ("name", "shape", "censored"),
    [("GSE19829.GPL8300", (42, 8995), 0.452), ("GSE30009", (103, 359), 0.447)],
)
def test_the_expression_set_reader(reference, name, shape, censored):
    cohort = read_expression_set(reference / "data" / f"{name}_eset.rda")
    assert cohort.features.shape == shape == cohort.design.numbers.T.shape
    assert 1 - cohort.event.mean() == pytest.approx(censored, abs=0.001)
