import hashlib
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from helpers import job, simulate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from survlab.data.cohort import Cohort
from survlab.data.datasets.download import RemoteFile
from survlab.data.encoding import Design, Preprocessor
from survlab.data.frames import typed_columns
from survlab.data.splits import Holdout, Split, draw_splits, subsample
from survlab.data.stack import Stack
from survlab.errors import SurvlabError, TooFewEventsError
from survlab.training.batches import ShuffledBatches
from survlab.training.datamodule import StackDataModule


def load(*overrides):
    return job(*overrides).source.load()


def describe(cohort):
    numeric = len(cohort.design.numbers)
    return (
        len(cohort),
        round(1 - cohort.event.mean(), 3),
        numeric,
        cohort.features.shape[1] - numeric,
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("whas500", (461, 0.618, 7, 9)),
        ("gbsg2", (686, 0.564, 5, 3)),
        ("aids", (2839, 0.380, 1, 3)),
        ("support_full", (9105, 0.319, 24, 11)),
        ("support", (9105, 0.319, 24, 9)),
        ("veteran", (137, 0.066, 3, 3)),
        ("lung", (228, 0.276, 5, 2)),
    ],
)
def test_bundled_datasets_have_their_published_shape(name, expected):
    assert describe(load(f"data={name}")) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("metabric", (1904, 0.421, 5, 4)), ("tcga_brca", (1088, 0.861, 1, 38))]
)
def test_downloaded_datasets_have_their_published_shape(reference, monkeypatch, name, expected):
    monkeypatch.setenv("SURVLAB_DATA", str(reference / "data"))
    assert describe(load(f"data={name}")) == expected


def test_dropping_a_column_does_not_bring_the_institution_back():
    assert not {"age", "inst"} & set(load("data=lung", "data.drop=[age]").features)


@pytest.mark.parametrize(("table", "column"), [("flchain", "chapter"), ("support2", "sfdm2")])
def test_known_outcome_columns_are_not_features(table, column):
    assert column not in load("data=survset", f"data.name={table}").features


def test_a_mistyped_survset_table_is_refused():
    with pytest.raises(SurvlabError, match="Did you mean flchain"):
        load("data=survset", "data.name=flchian")


def test_survset_has_start_stop_rows_and_competing_risks():
    heart, follic = (load("data=survset", f"data.name={name}") for name in ("heart", "follic"))
    assert (len(heart), heart.patient.max() + 1, heart.event.sum()) == (172, 103, 75)
    assert heart.has_start_stop_rows
    assert (follic.origin.causes, [*follic.events_by_cause]) == (("relapse", "death"), [272, 76])


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_time_is_refused_with_its_column_and_rows(bad):
    frame = pd.DataFrame({"days": [5, bad, 3, bad], "event": 1})
    with pytest.raises(SurvlabError, match=r"'days' .* 2 rows: 2, 4"):
        Cohort.from_frame(frame, time="days")


def test_a_cohort_with_no_event_is_refused():
    with pytest.raises(SurvlabError, match="no event"):
        Cohort.from_frame(simulate().assign(event=0))


def test_a_time_of_zero_becomes_half_the_smallest_positive_one():
    cohort = Cohort.from_frame(pd.DataFrame({"time": [0, 4, 0, 9], "event": [1, 1, 0, 0]}))
    assert_array_equal(cohort.time, [2, 4, 2, 9])


@pytest.mark.parametrize(("column", "value"), [("x", 0), ("group", "d"), ("time", 0.5)])
def test_the_fingerprint_follows_every_cell(column, value):
    frame = simulate()
    before = Cohort.from_frame(frame).fingerprint
    assert Cohort.from_frame(frame.copy()).fingerprint == before
    frame.loc[7, column] = value
    assert Cohort.from_frame(frame).fingerprint != before


def test_numbers_are_imputed_and_scaled_from_training_rows_as_in_scikit_learn():
    numbers, train = simulate()[["x", "noise"]], np.arange(100)
    design = Design.of(typed_columns(numbers), np.arange(400))
    pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    expected = pipeline.fit(numbers.iloc[train]).transform(numbers)
    assert_allclose(
        Preprocessor.fit(design, train).transform(design, np.arange(400)), expected, atol=1e-6
    )


def test_what_the_training_rows_lack_gets_no_column():
    features = pd.DataFrame(
        {
            "constant": [1, 1, 1, 5],
            "empty": [np.nan, np.nan, np.nan, 2],
            "two": ["m", "f", "m", "new"],
            "three": ["a", "b", None, "new"],
        }
    )
    design = Design.of(typed_columns(features), np.arange(4), trusted=list(features))
    encoded = Preprocessor.fit(design, np.arange(3)).transform(design, np.arange(4))
    assert_array_equal(encoded[:, 0], [1, 0, 1, 1])  # the commonest level stands in
    assert_array_equal(encoded[:, 1:].argmax(axis=1), [0, 1, 2, 2])  # or the gap, if it is one
    assert encoded.shape == (4, 4)


def test_holdout_is_a_stratified_partition_that_depends_on_its_own_seed():
    cohort = Cohort.from_frame(simulate(1000))
    splits = draw_splits(cohort, Holdout(), 3)
    for split in splits:
        assert_array_equal(np.sort(split.rows), np.arange(1000))
        for rows, size in [(split.train, 640), (split.val, 160), (split.test, 200)]:
            assert len(rows) == pytest.approx(size, abs=1)
            assert cohort.event[rows].mean() == pytest.approx(cohort.event.mean(), abs=0.005)
    assert_array_equal(draw_splits(cohort, Holdout(), 2)[1].test, splits[1].test)
    assert not np.array_equal(splits[0].test, splits[1].test)


def test_a_patients_two_eyes_stay_on_one_side():
    cohort = load("data=survset", "data.name=retinopathy")
    (split,) = draw_splits(cohort, Holdout(), 1)
    sides = [set(cohort.patient[rows]) for rows in (split.train, split.val, split.test)]
    assert sum(map(len, sides)) == len(set.union(*sides)) == len(cohort) / 2


def test_three_events_are_the_fewest_that_can_be_split():
    frame = simulate(50)
    cohort = Cohort.from_frame(frame.assign(event=frame.index < 3))
    (split,) = draw_splits(cohort, Holdout(), 1)
    assert [cohort.event[rows].sum() for rows in (split.train, split.val, split.test)] == [1, 1, 1]
    with pytest.raises(TooFewEventsError):
        draw_splits(Cohort.from_frame(frame.assign(event=frame.index < 2)), Holdout(), 1)


@pytest.mark.parametrize(
    ("share", "events", "censored"), [(0, 60, 0), (0.25, 60, 20), (0.8, 10, 40)]
)
def test_a_subsample_is_the_largest_with_its_censored_share(share, events, censored):
    event = np.arange(100) < 60
    kept = event[subsample(event, share, seed=0)]
    assert (kept.sum(), (~kept).sum()) == (events, censored)


def test_an_epoch_has_every_row_once_and_the_padding_last():
    held_out = np.arange(10, 20)
    splits = [Split(r, np.arange(size), held_out, held_out) for r, size in enumerate([10, 10, 9])]
    stack = Stack(Cohort.from_frame(simulate(20)), splits)
    data = StackDataModule(stack)
    first, second = (
        np.hstack([batch.positions for batch in ShuffledBatches(data, 4, seed)]) for seed in (0, 1)
    )
    assert_array_equal(np.sort(first, axis=None), np.arange(30))
    assert first[2, -1] == 29
    assert not np.array_equal(first, second)
    assert not np.array_equal(first[0], first[1] - 10)


class TestDownload:
    CONTENT = b"time,event\n1,1\n"

    @pytest.fixture(autouse=True)
    def server(self, tmp_path, monkeypatch):
        (tmp_path / "cohort.csv").write_bytes(self.CONTENT)
        monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
        monkeypatch.delenv("SURVLAB_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}/cohort.csv"
        self.file = RemoteFile(self.url, f"sha256:{hashlib.sha256(self.CONTENT).hexdigest()}")
        self.go_offline = lambda: (server.shutdown(), server.server_close())
        yield
        self.go_offline()

    def test_a_file_is_fetched_once(self):
        assert self.file.fetch().read_bytes() == self.CONTENT
        self.go_offline()
        assert self.file.fetch().read_bytes() == self.CONTENT

    def test_a_file_can_be_pinned_by_its_git_id(self):
        blob = subprocess.check_output(["git", "hash-object", "--stdin"], input=self.CONTENT)
        assert RemoteFile(self.url, f"git:{blob.decode().strip()}").fetch().is_file()

    def test_a_wrong_hash_is_refused_and_nothing_is_kept(self, tmp_path):
        with pytest.raises(SurvlabError, match="its hash is wrong"):
            RemoteFile(self.url, "sha256:" + "0" * 64).fetch()
        assert not list((tmp_path / "cache").iterdir())

    def test_with_no_network_the_message_says_which_file_to_put_where(self, tmp_path):
        self.go_offline()
        with pytest.raises(SurvlabError) as error:
            self.file.fetch()
        for part in (self.url, str(tmp_path / "cache"), "SURVLAB_DATA"):
            assert part in str(error.value)

    def test_the_users_folder_comes_first_and_is_checked(self, tmp_path, monkeypatch):
        self.go_offline()
        monkeypatch.setenv("SURVLAB_DATA", str(tmp_path))
        assert self.file.fetch() == tmp_path / "cohort.csv"
        (tmp_path / "cohort.csv").write_text("edited")
        with pytest.raises(SurvlabError, match="not the expected file"):
            self.file.fetch()
