"""What every model in conf/model/ must do."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import INTERPOLATORS, METRICS, MODELS, fit, job, predicted, read, scores, simulate
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

from survlab.data.splits import Split
from survlab.training.running import run_job

every_model = pytest.mark.parametrize("model", [f"model={name}" for name in MODELS])
ALWAYS_DEFINED = [name for name in METRICS if name != "royston_d"]  # that needs unequal risks
WITH_ANCHORS = [name for name in MODELS if hasattr(job(f"model={name}").model, "placement")]
SHORT = "trainer.max_epochs=8"


def split(replica, train, val=60, test=60):
    rows = np.random.default_rng(replica).permutation(400)
    return Split(replica, *np.split(rows, np.cumsum([train, val, test]))[:3])


@every_model
def test_a_planted_signal_is_recovered(model):
    results = scores(simulate(600), model, "seeds=4", "interp=km").query("subset == 'test'")
    assert results[ALWAYS_DEFINED].notna().all(axis=None)
    if model == "model=kaplan_meier":
        assert (results[["c_harrell", "c_uno", "c_antolini"]] == 0.5).all(axis=None)
    else:
        assert results["c_harrell"].mean() > 0.68  # the true risk gives about 0.73
        assert results["ibs"].mean() < 0.21  # Kaplan-Meier gives 0.24


@every_model
def test_a_replica_alone_matches_itself_in_a_stack_of_unequal_sizes(model):
    frame = simulate()
    splits = [split(0, 130, 40, 50), split(1, 256), split(2, 200, 70, 30)]
    frame.loc[np.setdiff1d(splits[1].train, splits[0].train)[:5], "group"] = "rare"
    settings = (model, "patience=2", "trainer.max_epochs=25", "trainer.gradient_clip_val=0.5")
    stacked = predicted(fit(frame, *settings, splits=splits))
    for r, single in enumerate(splits):
        alone = predicted(fit(frame, *settings, splits=[single]))
        assert_allclose(stacked[r, :, : len(single.test)], alone[0], atol=2e-4)


@every_model
def test_test_rows_change_no_predicted_curve(model):
    frame, rows = simulate(), split(0, 200)
    changed = frame.copy()
    changed.loc[rows.test, "time"] = np.arange(1000.0, 1060)
    changed.loc[rows.test, "event"] = ~frame.event[rows.test]
    changed.loc[rows.test[0], ["x", "noise", "group"]] = [1e3, np.nan, "new"]
    before, after = (predicted(fit(f, model, SHORT, splits=[rows])) for f in (frame, changed))
    assert_array_equal(before[:, :, 1:], after[:, :, 1:])


@pytest.mark.parametrize(
    "settings", [*MODELS, *(f"{name} placement=equal" for name in WITH_ANCHORS)]
)
def test_scores_do_not_change_with_the_unit_of_time(settings):
    overrides = [*f"model={settings}".split(), SHORT, "seeds=2"]
    frame = simulate().assign(time=lambda f: f.time.clip(upper=200))  # anchors hit whole days
    days, years = (scores(frame.assign(time=frame.time / unit), *overrides) for unit in (1, 365.25))
    pd.testing.assert_frame_equal(days, years.assign(mae=years["mae"] * 365.25), atol=1e-6)


@every_model
def test_identical_subjects_get_identical_curves(model):
    frame = simulate().assign(x=lambda f: f.x.round(), noise=0, group="a")
    fitted = fit(frame, model, SHORT, "anchors=7")
    distinct = frame.x[fitted.stack.splits[0].test].nunique()
    assert np.unique(predicted(fitted)[0], axis=1).shape[1] <= distinct


@every_model
def test_rows_with_a_time_of_zero_are_kept(model):
    frame = simulate(200)
    frame.loc[:19, "time"] = 0
    results = scores(frame, model, SHORT, "seeds=1", "interp=pwe", "explain=true")
    assert results["train_rows"][0] + results["scored_rows"].sum() == 200
    assert results[ALWAYS_DEFINED].notna().all(axis=None)


@pytest.mark.parametrize(
    ("model", "data", "placement"),
    [
        ("logistic_hazard", "whas500", "quantile"),
        ("nmtlr", "gbsg2", "equal"),
        ("deephit model.alpha=1", "whas500", "quantile"),
    ],
)
def test_with_no_covariates_km_curves_are_kaplan_meier(model, data, placement):
    cohort = job(f"data={data}").source.load()
    frame = pd.DataFrame({"time": cohort.time, "event": cohort.event})
    settings = ["anchors=2", f"placement={placement}", "hidden=[]", "batch_size=1000", "lr=0.5"]
    # WHAS500's curve ends at zero, which an output reaches only by large steps.
    fitted = fit(
        frame, *f"model={model}".split(), *settings, "patience=null", "trainer.max_epochs=300"
    )
    train = fitted.stack.splits[0].train
    times, expected = kaplan_meier_estimator(cohort.event[train], cohort.time[train])
    assert_allclose(predicted(fitted, times)[0, :, 0], expected, atol=0.01)


def test_the_baseline_is_kaplan_meier_even_where_it_reaches_zero():
    frame = simulate().assign(event=True)
    fitted = fit(frame, "model=kaplan_meier")
    train = frame.iloc[fitted.stack.splits[0].train]
    times, expected = kaplan_meier_estimator(train.event, train.time)
    assert_allclose(predicted(fitted, times, "step")[0, :, 0], expected, atol=1e-12)


def test_coxph_on_whole_batches_converges_to_scikit_survivals_curves():
    frame, rows = simulate()[["x", "time", "event"]], split(0, 250)
    frame["time"] += np.linspace(0, 0.1, 400)  # no ties: their baseline is Breslow's
    fitted = fit(frame, "model=coxph", "batch_size=250", "patience=null", "lr=0.05", splits=[rows])
    train, times = frame.iloc[rows.train], [10, 50, 150]
    cox = CoxPHSurvivalAnalysis().fit(train[["x"]], Surv.from_arrays(train.event, train.time))
    expected = [
        curve(times) for curve in cox.predict_survival_function(frame.loc[rows.test, ["x"]])
    ]
    assert_allclose(predicted(fitted, times, "step")[0].T, expected, atol=1e-4)


def test_cox_curves_are_one_before_the_first_event_and_flat_after_the_last():
    frame = simulate().assign(time=lambda f: f.time + 5, event=lambda f: f.event & (f.time < 12))
    fitted = fit(frame, "model=deepsurv", SHORT, "batch_size=8")  # many batches have no event
    curve = fitted.fitted.predict(fitted.stack.test)
    assert (read(curve, "step", [3]) == 1).all()
    for interp in INTERPOLATORS:
        late = read(curve, interp, [12, 50, 200])
        assert (late[:, :1] < 1).all()
        assert (late == late[:, :1]).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@every_model
def test_a_gpu_gives_the_cpus_scores(model):
    on_cpu = job(model, "seeds=5")
    on_gpu = job(model, "seeds=5", "trainer.accelerator=gpu")
    means = [
        run_job(j).groupby(["subset", "interp"])[list(METRICS)].mean() for j in (on_cpu, on_gpu)
    ]
    pd.testing.assert_frame_equal(*means, atol=0.005, rtol=0.005)
