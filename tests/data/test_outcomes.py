"""Outcomes, gaps and codes as registries and trials write them."""

import numpy as np
import pandas as pd
import pytest
from helpers import clinic, offered, refused
from numpy.testing import assert_array_equal
from sksurv.nonparametric import kaplan_meier_estimator

import survlab
from survlab import SurvlabError
from survlab.data.description import cautions, summary
from survlab.data.user.source import Selection

CLEAN = clinic(120)
OUTCOME = {"time": "days", "event": "died"}
FILE = ["data=file", "data.path=cohort.csv", "data.time=days", "data.event=died", "model=cox"]
FIT = ["fit", *FILE, "explain=false", "save=m"]
EVENTS = f"{CLEAN.died.sum()} events"


def cohort(frame, **settings):
    return Selection(**OUTCOME | settings).cohort(frame)


def coded(censored, event):
    return CLEAN.assign(died=np.where(CLEAN.died, event, censored))


@pytest.mark.usefixtures("blank_figures")
def test_rows_with_no_outcome_are_left_out_and_counted_on_every_page(shell, tmp_path):
    frame = coded("0:LIVING", "1:DECEASED").astype({"days": object})
    frame.loc[[3, 4], "died"], frame.loc[[4, 9], "days"] = "[Not Available]", "'--"
    assert cohort(frame).fingerprint == cohort(CLEAN.drop([3, 4, 9])).fingerprint
    frame.to_csv("cohort.csv", index=False)
    counted = "Left out for having no outcome: 3 of 120 rows."
    assert counted in shell("train", *FILE, "seeds=2", "logger=none").out
    shell("report")
    shell("fit", *FILE, "save=m")
    shell("evaluate", "load=m", "input=cohort.csv")
    pages = list(tmp_path.glob("runs/report/*.html"))
    assert [counted in page.read_text() for page in pages] == [True] * 3
    with pytest.raises(SurvlabError, match="Over half of the rows have no outcome"):
        cohort(CLEAN.assign(died=CLEAN.died.mask(CLEAN.index > 50)))


ENTERED = pd.Timestamp("2015-01-01") + pd.to_timedelta(CLEAN.index * 37 % 900, "D")
LEFT = ENTERED + pd.to_timedelta(CLEAN.days, "D")
HIDDEN_IN_GAPS = {
    "days to death": (
        CLEAN.assign(days=CLEAN.days.where(CLEAN.died == 1), seen=CLEAN.days.mask(CLEAN.died == 1)),
        [],
    ),
    "date of death": (
        CLEAN.drop(columns="days").assign(
            entry=ENTERED, death=LEFT.where(CLEAN.died == 1), seen=LEFT
        ),
        ["data.time=null", "data.start=entry", "data.end=death", "data.allow=[seen]"],
    ),
    "a cross for the dead": (coded("", "x"), []),
    "a word among numbers": (CLEAN.assign(age=["it's (due), later"] * 5 + [*CLEAN.age[5:]]), []),
}


@pytest.mark.parametrize("name", HIDDEN_IN_GAPS)
def test_a_gap_that_is_the_outcome_stops_and_the_first_offer_gives_every_row(shell, name):
    frame, settings = HIDDEN_IN_GAPS[name]
    frame.to_csv("cohort.csv", index=False)
    way_on = offered(refused(shell, *FIT, *settings))[0]
    printed = shell(*FIT, *settings, *way_on).out
    assert f"120 rows of 120 patients ('id'), {EVENTS}" in printed
    assert f"longest {CLEAN.days.max():g}" in printed


@pytest.mark.parametrize("event", ["Dead, of disease (confirmed)", "2", "l'événement", "[x]"])
def test_every_offered_event_value_works_when_pasted(shell, event):
    coded("1", event).to_csv("cohort.csv", index=False)
    printed = [shell(*FIT, *way_on).out for way_on in offered(refused(shell, *FIT))]
    assert [EVENTS in text for text in printed] == [False, True]
    assert f"The event happened where 'died' is {event};" in printed[1]


@pytest.mark.parametrize(
    ("frame", "settings", "is_cause_specific"),
    [
        (coded("Alive or dead of other cause", "Dead of cancer"), {}, True),
        (coded("no death", "Dead of cancer"), {}, False),
        (coded("lebt oder anders", "Dead of cancer"), {"censor_value": "none"}, True),
        (coded(1 + CLEAN.index % 2, "Dead of cancer"), {}, True),
        (coded(1 + CLEAN.index % 2, "Dead of cancer"), {"censor_value": [1, 2]}, False),
        (coded(1 + CLEAN.index % 2, "Dead of cancer"), {"censor_value": 1}, True),
    ],
)
def test_which_codes_are_censoring(frame, settings, is_cause_specific):
    loaded = cohort(frame, event_value="dead of cancer", **settings)
    assert bool(loaded.origin.cause) == is_cause_specific
    assert_array_equal(loaded.event, CLEAN.died)


def test_reasons_for_censoring_are_no_other_events(shell):
    frame = coded(1 + CLEAN.index % 2, 0)
    assert (
        cohort(frame.rename(columns={"died": "CNSR"}), event="CNSR", event_value=0).origin.cause
        is None
    )
    frame.to_csv("cohort.csv", index=False)
    command = [*FIT, "data.event_value=0", "data.censor_value=7"]
    (way_on,) = offered(refused(shell, *command))
    assert "Cause-specific" not in shell(*command, *way_on).out


@pytest.mark.parametrize(
    ("column", "code", "rows"),
    [
        ("age", 999, 6),
        ("albumin", -9, 3),
        ("albumin", 99, 1),
        ("smoker", 9, 5),
        ("age", -1, 4),
        ("smoker", -1, 8),
        ("age", 990, 4),
        ("albumin", 9999.9, 2),
    ],
)
def test_a_gap_code_stops_a_run_and_each_offer_works(shell, column, code, rows):
    is_coded = CLEAN.index < rows
    CLEAN.assign(**{column: CLEAN[column].mask(is_coded, code)}).to_csv("cohort.csv", index=False)
    as_gap, as_value = offered(refused(shell, *FIT))
    assert as_gap == [f"data.missing=[{code}]"]
    assert f"{rows} missing" in shell(*FIT, *as_gap).out
    assert "missing" not in shell(*FIT, *as_value).out


def test_a_gap_code_is_found_in_the_time_and_beside_many_genes():
    with pytest.raises(SurvlabError, match="'days' has 9999"):
        cohort(CLEAN.assign(days=CLEAN.days.mask(CLEAN.index < 6, 9999)))
    assert (
        len(cohort(CLEAN.assign(days=CLEAN.days.mask(CLEAN.index < 6, 9999)), missing=9999)) == 114
    )
    genes = pd.DataFrame(np.random.default_rng(0).poisson(5, (120, 500))).add_prefix("gene")
    with pytest.raises(SurvlabError, match="Column 'age' has 999, far"):
        cohort(CLEAN.assign(age=CLEAN.age.mask(CLEAN.index < 6, 999)).join(genes))


def test_times_that_are_missing_for_one_outcome_stop_until_allowed(shell):
    is_lacking = (CLEAN.died == 1) & (CLEAN.index % 3 == 0)
    CLEAN.assign(days=CLEAN.days.mask(is_lacking)).to_csv("cohort.csv", index=False)
    (way_on,) = offered(refused(shell, *FIT))
    assert f"no outcome: {is_lacking.sum()} of 120" in shell(*FIT, *way_on).out


def test_a_recode_that_finds_nothing_and_signs_behind_numbers_are_refused():
    with pytest.raises(SurvlabError, match="Unknown value of 'sex' 'M'"):
        cohort(CLEAN, recode={"sex": {"M": "man"}})
    signed = [f"({-value:.2f})" if value < 0 else f"{value:.2f}" for value in CLEAN.albumin - 4]
    with pytest.raises(SurvlabError, match="'albumin' has"):
        cohort(CLEAN.assign(albumin=signed))
    wide = CLEAN.age.astype(str).str.translate({ord(d): ord(d) + 0xFEE0 for d in "0123456789."})
    assert cohort(CLEAN.assign(age=wide)).fingerprint == cohort(CLEAN).fingerprint


def test_a_gap_code_that_is_a_value_elsewhere_is_recoded_in_its_own_column(shell):
    frame = CLEAN.assign(smoker=CLEAN.smoker.mask(CLEAN.index < 5, 9), nodes=CLEAN.index % 15)
    frame.to_csv("cohort.csv", index=False)
    as_gap, _ = offered(refused(shell, *FIT))
    assert shell(*FIT, *as_gap).out.count(" missing\n") == 1
    model = survlab.load("m")
    gaps = frame.assign(smoker=frame.smoker.mask(frame.smoker == 9))
    assert_array_equal(model.predict_risk(frame), model.predict_risk(gaps))


def test_a_skewed_value_neither_stops_a_run_nor_is_capped():
    for seed in range(20):
        skewed = np.random.default_rng(seed).lognormal(3, 1.2, 120).round()
        assert not any(
            "capped" in caution for caution in cautions(cohort(CLEAN.assign(crp=skewed)))
        )


@pytest.mark.parametrize("model", ["cox", "cox_ridge", "svm", "svrc", "mtlr", "weibull"])
def test_one_outlier_wrecks_no_model(model):
    wild, new = CLEAN.assign(albumin=CLEAN.albumin.mask(CLEAN.index == 3, 1e12)), clinic(seed=1)
    risks = [survlab.fit(rows, **OUTCOME, model=model).predict_risk(new) for rows in (CLEAN, wild)]
    assert pd.Series(risks[0]).corr(pd.Series(risks[1]), "spearman") > 0.95


def test_the_summary_gives_ranges_levels_and_the_reverse_kaplan_meier_median():
    loaded = cohort(CLEAN)
    times, following = kaplan_meier_estimator(~loaded.event, loaded.time)
    assert f"median {times[following <= 0.5][0]:g} (reverse" in summary(loaded)
    assert f"number from {CLEAN.age.min():g} to {CLEAN.age.max():g}" in summary(loaded)
    assert "category of 2 levels: 'Female', 'Male'" in summary(loaded)


def test_times_equal_but_for_rounding_are_tied():
    years, entry = (CLEAN.days / 100).round(0) / 10 + 0.1, 50 + CLEAN.index / 10
    fits = [
        survlab.fit(CLEAN.assign(days=time), **OUTCOME, model="cox").coefficients
        for time in (years.round(1), (entry + years) - entry)
    ]
    pd.testing.assert_frame_equal(*fits, rtol=1e-9)


def test_join_adds_a_table_with_genes_in_rows(shell):
    CLEAN[["id", "days", "died"]].to_csv("cohort.csv", index=False)
    assert "No column is a feature" in shell(*FIT).out
    CLEAN.set_index("id")[["age", "albumin"]][:100].T.to_csv("genes.tsv", sep="\t")
    assert "20 of 120" in shell(*FIT, "data.id=id", "data.join=genes.tsv").out
    direct = survlab.fit(CLEAN[:100], **OUTCOME, model="cox", features=["age", "albumin"])
    pd.testing.assert_frame_equal(survlab.load("m").coefficients, direct.coefficients)
    shell("predict", "load=m", "input=cohort.csv", "data.join=genes.tsv")
    assert len(pd.read_csv("predictions.csv")) == 100


@pytest.mark.parametrize("function", [survlab.fit, survlab.train])
def test_python_warns_as_the_shell_does(caplog, function):
    frame = CLEAN[:30].assign(entered=ENTERED[:30], twice=2 * CLEAN.age)
    function(frame, **OUTCOME, model="cox", seeds=2)
    for text in ("Left out as date: 'entered'", "Too few events", "other columns determine: twice"):
        assert text in caplog.text


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        ({"age": "1,234"}, []),
        (
            {
                "from": "01/02/2015",
                "to": [f"{1 + k % 12}/{1 + k % 11}/{2016 + k % 7}" for k in range(120)],
            },
            ["data.time=null", "data.start=from", "data.end=to"],
        ),
    ],
)
def test_the_offered_decimal_marks_and_date_orders_work(shell, cells, settings):
    CLEAN.drop(columns="albumin").assign(**cells).astype({"days": int}).to_csv(
        "cohort.csv", index=False
    )
    ways_on = offered(refused(shell, *FIT, *settings))
    assert ["is saved" in shell(*FIT, *settings, *way_on).out for way_on in ways_on] == [True, True]
