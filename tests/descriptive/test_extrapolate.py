"""`survlab extrapolate`. Its fits are checked against R in models/test_parametric.py."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, page_words, registry
from scipy import stats

import survlab
from survlab import SurvlabError

PATH = ROOT / "tests" / "fixtures" / "parametric" / "cohort.csv"
COHORT, READING = pd.read_csv(PATH), {"time": "time", "event": "died", "features": ["age"]}


def test_without_censoring_the_log_normal_has_a_closed_form():
    frame = COHORT.assign(died=1)
    table = survlab.extrapolate(frame, **READING, by="arm", times=120, horizon=200)
    rows = table[table.model == "log-normal"].set_index(["group", "quantity"])
    means = {}
    for arm, time in frame.groupby("arm")["time"]:
        fitted = stats.lognorm(np.log(time).std(ddof=0), scale=np.exp(np.log(time).mean()))
        within = [fitted.expect(ub=end) + end * fitted.sf(end) for end in (200, time.max())]
        means[arm] = fitted.mean()
        expected = {
            "bic": 2 * np.log(len(time)) - 2 * fitted.logpdf(time).sum(),
            "survival": fitted.sf(120),
            "rmst": within[0],
            "mean": fitted.mean(),
            "mean_share_unobserved": 1 - within[1] / fitted.mean(),
        }
        assert rows.loc[arm, "value"][[*expected]].to_dict() == pytest.approx(expected, rel=1e-4)
        variance = fitted.args[0] ** 2
        error = np.sqrt((variance + variance**2 / 2) / len(time))  # of the mean's logarithm
        assert rows.loc[(arm, "mean"), "low"] == pytest.approx(
            means[arm] / (1 + 1.96 * error), 1e-4
        )
    difference = rows.loc[("b vs a", "mean_difference"), "value"]
    assert difference == pytest.approx(means["b"] - means["a"], rel=1e-4)


def test_what_it_cannot_do_is_refused():
    with pytest.raises(SurvlabError, match="cannot honour competing risks"):
        survlab.extrapolate(registry(), time="months", event="status", causes=["relapse", "death"])
    with pytest.raises(SurvlabError, match="No model could be fitted"):
        survlab.extrapolate(COHORT.assign(died=(COHORT.index < 8) * 1), **READING)


@pytest.mark.usefixtures("blank_figures")
def test_the_shell_gives_the_same_table_and_a_page(shell, tmp_path):
    data = f"input={PATH}", "data.time=time", "data.event=died", "data.entry=entry"
    assert "Over a lifetime" in shell("extrapolate", *data, "given=5", "horizon=300").out
    expected = survlab.extrapolate(COHORT, **READING, entry="entry", given=5, horizon=300)
    written = pd.read_csv(tmp_path / "runs/report/extrapolate_cohort.csv")
    assert written["value"].tolist() == pytest.approx(expected["value"].tolist(), rel=1e-5)
    assert "lowest AIC" in page_words(tmp_path / "runs/report/extrapolate_cohort.html")


def test_events_at_zero_and_knots_lost_to_ties_are_noted(caplog):
    time = np.repeat(np.arange(6), [150, 40, 30, 10, 10, 10])
    table = survlab.extrapolate(COHORT.assign(time=time, died=1), **READING)
    assert "Events at time zero" in caplog.text
    assert "'spline, hazard, 1 knot' only 0 of its knots" in caplog.text
    aic = table[table.quantity == "aic"].set_index("model")["value"]
    assert aic["spline, hazard, 1 knot"] == pytest.approx(aic["Weibull"])
