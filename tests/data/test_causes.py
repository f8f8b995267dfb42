"""Competing causes, weights, strata and `until` in a user's table."""

import numpy as np
import pandas as pd
import pytest
from helpers import clinic, offered
from numpy.testing import assert_allclose, assert_array_equal

from survlab import SurvlabError
from survlab.advice import parse_list
from survlab.data.description import cause_warnings, describe, summary
from survlab.data.user.source import Selection
from survlab.jobs.keywords import source_from
from survlab.tables.table import Table

CLINIC = clinic(400)
CODES = CLINIC.died * (1 + (CLINIC.index % 4 == 0))
TABLE = CLINIC.drop(columns="died").assign(status=CODES.map({0: "alive", 1: "Relapse", 2: "death"}))
CAUSES = ["relapse", "death"]


def cohort(frame=TABLE, **settings):
    return source_from(
        frame, {"time": "days", "event": "status", "causes": CAUSES} | settings
    ).load()


def test_causes_are_numbered_as_listed_in_any_spelling():
    loaded = cohort(causes=[" RELAPSE", "Death."])
    assert_array_equal(loaded.cause, CODES)
    assert loaded.origin.causes == ("Relapse", "death")
    assert f"Relapse ({sum(CODES == 1)}), death ({sum(CODES == 2)})" in summary(loaded)
    assert_array_equal(
        cohort(TABLE.assign(status=CODES * 1.0), causes=[2, "1.0"]).cause, -CODES % 3
    )


def test_a_code_stands_for_its_value_label(monkeypatch):
    table = Table.of_frame(TABLE)
    table.value_labels["status"] = {"0": "alive", "1": "relapse", "2": "death"}
    monkeypatch.setattr(Selection, "read", lambda *_: table)
    assert cohort(causes=[1, "death"]).origin.causes == ("Relapse", "death")


def test_one_listed_cause_is_the_ordinary_event():
    frame = TABLE.replace({"status": {"death": "lost"}})
    ordinary = cohort(frame, causes=[], event_value="relapse")
    assert cohort(frame, causes="relapse").fingerprint == ordinary.fingerprint


def test_an_unlisted_code_is_refused_and_both_offers_work():
    frame = TABLE.assign(status=TABLE.status.mask(TABLE.index.isin([2, 6]), "moved away"))
    with pytest.raises(SurvlabError, match=r"unlisted event code .* in 2 rows: 3, 7") as error:
        cohort(frame)
    offers = (way.removeprefix("data.").split("=") for (way,) in offered(error.value))
    assert [cohort(frame, **{name: parse_list(text)}).cause[2] for name, text in offers] == [3, 0]


def test_causes_are_offered_where_there_are_several_kinds():
    with pytest.raises(SurvlabError) as error:
        cohort(causes=[])
    assert ["data.causes=[death,Relapse]"] in offered(error.value)
    assert "data.causes" in cause_warnings("status=1")[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"causes": ["relaps", "death"]}, "It has no 'relaps'"),
        ({"causes": [*CAUSES, "stroke"]}, "lists 'stroke', but no row"),
        ({"causes": [*CAUSES, "Death"]}, "twice"),
        ({"event_value": "death"}, "not both"),
        ({"censor_value": "death"}, "in both"),
        ({"until": 0.5}, r"no event up to data.until=0.5"),
        ({"until": 100, "landmark": 100}, "must be after landmark=100"),
        ({"strata": "id"}, "a stratum of under 5 patients in 400 rows"),
        ({"strata": "stage", "features": ["stage"]}, "an outcome or id"),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, message):
    with pytest.raises(SurvlabError, match=message):
        cohort(**settings)


@pytest.mark.parametrize(
    ("setting", "value"),
    [("weights", -1), ("weights", np.nan), ("weights", np.inf), ("strata", np.nan)],
)
def test_a_bad_weight_or_stratum_is_refused_by_its_row(setting, value):
    frame = TABLE.assign(column=np.where(TABLE.index == 4, value, 1 + TABLE.index % 2))
    with pytest.raises(SurvlabError, match=r"Column 'column' .* in row 5\b"):
        cohort(frame, **{setting: "column"})


def test_a_stratum_is_never_one_patients_rows():
    with pytest.raises(SurvlabError, match="a stratum of under 5 patients"):
        cohort(pd.concat([TABLE[:60]] * 6), strata="id", repeated="separate")


def test_rows_of_weight_zero_are_as_good_as_absent():
    frame = TABLE.assign(w=TABLE.index % 3, stage=TABLE.stage.mask(TABLE.index % 3 == 0, "IV"))
    loaded, without = (cohort(f, weights="w", strata="stage") for f in (frame, frame[frame.w > 0]))
    assert loaded.fingerprint == without.fingerprint
    assert (loaded.origin.strata, loaded.stratum.dtype) == (("I", "II", "III"), np.intp)
    assert loaded.origin.notes == ("Left out for a weight of zero: 134 of 400 rows.",)
    assert_array_equal(loaded.row_ids[:3], [2, 3, 5])


def test_until_censors_and_keeps_an_event_on_that_day():
    end = TABLE.days[CODES > 0].median() // 1
    frame = TABLE.assign(days=TABLE.days.mask(TABLE.index == CODES.idxmax(), end))
    loaded = cohort(frame, until=end)
    assert_array_equal(loaded.time, frame.days.clip(upper=end))
    assert_array_equal(loaded.cause, CODES * (frame.days <= end))
    assert loaded.origin.until == end


@pytest.mark.parametrize("cut", [{}, {"until": 300}, {"landmark": 300}])
def test_a_flag_of_one_cause_is_a_leak_wherever_follow_up_is_cut(cut):
    with pytest.raises(SurvlabError, match="given away: 'flag'"):
        cohort(TABLE.assign(flag=CODES == 2), **cut)


def test_without_censoring_the_described_incidences_are_shares():
    ended = TABLE[CODES > 0]
    found = describe(cohort(ended))
    times = np.linspace(0, found["follow_up"], 201)
    for name, values in found["incidences"].items():
        shares = [np.mean((ended.status == name) & (ended.days <= time)) for time in times]
        assert_allclose(values, shares, atol=1e-4)
    assert [*found["incidences"]] == ["Relapse", "death"]
