"""For each of survlab's models, the nearest ones in other libraries, at the same settings.

Each is `fit(settings, train, val)`, and gives a function from features and times to survival
(subjects, times), or to a risk if it has no curves.
"""

import tempfile
from functools import partial

import lifelines
import numpy as np
import pandas as pd
import peer
import torch
import torchtuples
from pycox import models
from sklearn.model_selection import StratifiedKFold
from sksurv import ensemble, linear_model, metrics, svm
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from torchsurv.loss import weibull as torchsurv_weibull

TREES_TIMED = 10  # a peer's forest or boosting grows only so many, and its time is scaled


def four_metrics(predict, test, frame):
    """Compute all four for the `test` rows, and give Harrell's C."""
    grid = np.linspace(*np.percentile(frame.time, [20, 80]), 250)
    grid = grid[(grid >= test.time.min()) & (grid < test.time.max())]
    predicted = np.nan_to_num(predict(test.x, grid))  # pycox's can overflow on wide tables
    everyone, y = peer.censoring_reference(frame), Surv.from_arrays(test.event, test.time)
    risk = by_time = predicted
    if predicted.ndim == 2:
        by_time = -np.log(predicted.clip(1e-12))
        risk = by_time.sum(axis=1)
        metrics.integrated_brier_score(everyone, y, predicted, grid)
    metrics.concordance_index_ipcw(everyone, y, risk, tau=grid[-1])
    metrics.cumulative_dynamic_auc(everyone, y, by_time, grid)
    return metrics.concordance_index_censored(y["event"], y["time"], risk)[0]


def network(settings, features, outputs):
    layers = []
    for units in settings.get("hidden", []):
        activation = torch.nn.Tanh() if settings.get("activation") == "tanh" else torch.nn.ReLU()
        layers += [
            torch.nn.Linear(features, units),
            activation,
            torch.nn.Dropout(settings["dropout"]),
        ]
        features = units
    return torch.nn.Sequential(*layers, torch.nn.Linear(features, outputs))


def pycox(kind, settings, train, val):
    adam, features = torchtuples.optim.Adam(settings["lr"]), train.x.shape[1]
    if kind is models.CoxPH:
        y, y_val = ((r.time.astype("float32"), r.event.astype("float32")) for r in (train, val))
        model = kind(network(settings, features, 1), adam)
    else:
        cuts = settings["anchors"] + (kind is not models.PCHazard)  # the others count time zero
        labels = kind.label_transform(cuts, scheme="quantiles").fit(train.time, train.event)
        y, y_val = (labels.transform(rows.time, rows.event) for rows in (train, val))
        extra = {"alpha": settings["alpha"]} if "alpha" in settings else {}
        layers = network(settings, features, labels.out_features)
        model = kind(layers, adam, duration_index=labels.cuts, **extra)
    with tempfile.TemporaryDirectory() as folder:
        stopping = torchtuples.cb.EarlyStopping(
            patience=settings["patience"], file_path=f"{folder}/best"
        )
        model.fit(
            train.x, y, settings["batch_size"], 300, [stopping], False, val_data=(val.x, y_val)
        )
    if kind is models.CoxPH:
        model.compute_baseline_hazards(train.x, y)

    def survival(x, times):
        curves = model.predict_surv_df(x)
        return steps(curves.index.to_numpy(), curves.to_numpy(float).T, times)

    return survival


def torchsurv(settings, train, val):
    """torchsurv has the loss alone, so this is a bare loop around it."""
    unit, net = train.time.sum() / train.event.sum(), network(settings, train.x.shape[1], 2)
    fitted, held = (
        (torch.tensor(r.x), torch.tensor(r.event > 0), torch.tensor(r.time / unit).float())
        for r in (train, val)
    )
    optimizer, best, waited = torch.optim.Adam(net.parameters(), settings["lr"]), np.inf, 0

    def loss(x, event, time):
        return torchsurv_weibull.neg_log_likelihood_weibull(net(x), event, time)

    for _ in range(300):
        net.train()
        for rows in torch.randperm(len(train.x)).split(settings["batch_size"]):
            if fitted[1][rows].any():  # or it raises
                optimizer.zero_grad()
                loss(*(part[rows] for part in fitted)).backward()
                optimizer.step()
        with torch.no_grad():
            net.eval()
            waited = 0 if (now := loss(*held).item()) < best else waited + 1
        if not waited:
            best, kept = now, {name: value.clone() for name, value in net.state_dict().items()}
        if waited >= settings["patience"]:
            break
    net.load_state_dict(kept)

    def survival(x, times):
        scale, shape = net(torch.tensor(x)).detach().exp().numpy().T[:, :, None]
        return np.exp(-((times / unit / scale) ** shape)).astype(float)

    return survival


def steps(known, survival, times):
    return np.insert(survival, 0, 1, axis=-1)[..., known.searchsorted(times, "right")]


def scikit(make, settings, train, _):
    x, y = train.x.astype(float), Surv.from_arrays(train.event, train.time)
    model = make(settings, x, y).fit(x, y)
    if not hasattr(model, "predict_survival_function"):
        return lambda x, _: model.predict(x.astype(float)) * (1 if model.rank_ratio else -1)
    return lambda x, times: steps(
        model.unique_times_,
        model.predict_survival_function(x.astype(float), return_array=True),
        times,
    )


def coxnet(settings, x, y):
    """One default path per inner fold, scored by C: a strong form of the plain search."""
    make = partial(linear_model.CoxnetSurvivalAnalysis, l1_ratio=max(settings["l1_ratio"], 0.01))
    if summed := settings["summed_penalty"]:
        return make(alphas=[summed / len(x)], fit_baseline_model=True)
    alphas = make(alpha_min_ratio=0.01).fit(x, y).alphas_
    merit = np.zeros(len(alphas))
    for fit, held in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y["event"]):
        risks = (x[held] @ make(alphas=alphas).fit(x[fit], y[fit]).coef_).T
        merit, outcomes = merit[: len(risks)], (y["event"][held], y["time"][held])
        merit += [metrics.concordance_index_censored(*outcomes, r)[0] for r in risks[: len(merit)]]
    return make(alphas=alphas[merit.argmax() : merit.argmax() + 1], fit_baseline_model=True)


def lifelines_cox(_, train, __):
    frame = pd.DataFrame(train.x.astype(float)).assign(time=train.time, event=train.event)
    model = lifelines.CoxPHFitter(penalizer=1e-4).fit(frame, "time", "event")
    return lambda x, times: model.predict_survival_function(pd.DataFrame(x), times).to_numpy().T


def kaplan_meier(_, train, __):
    known, survival = kaplan_meier_estimator(train.event > 0, train.time)
    return lambda x, times: np.tile(steps(known, survival, times), (len(x), 1))


def _forest(settings, x, _):
    tried = min(settings["candidates"] or int(x.shape[1] ** 0.5), x.shape[1])
    return ensemble.RandomSurvivalForest(
        settings["trees"], max_features=tried, min_samples_leaf=settings["min_leaf"], random_state=0
    )


def _boosting(settings, *_):
    return ensemble.GradientBoostingSurvivalAnalysis(
        n_estimators=settings["trees"],
        learning_rate=settings["rate"],
        max_depth=settings["depth"],
        subsample=0.8,
    )


def _svm(settings, x, _):
    ranks = settings["objective"] == "ranking"
    cost = 1 / x.shape[1] / (len(x) if ranks else 1)
    return svm.FastSurvivalSVM(
        cost, rank_ratio=float(ranks), fit_intercept=not ranks, max_iter=100, random_state=0
    )


def _in_scikit(make):
    return {"scikit-survival": partial(scikit, make)}


PEERS = {
    **{name: {"pycox": partial(pycox, models.CoxPH)} for name in ("coxph", "deepsurv", "cox_nnet")},
    "deephit": {"pycox": partial(pycox, models.DeepHitSingle)},
    "logistic_hazard": {"pycox": partial(pycox, models.LogisticHazard)},
    "nmtlr": {"pycox": partial(pycox, models.MTLR)},
    "pc_hazard": {"pycox": partial(pycox, models.PCHazard)},
    "weibull": {"torchsurv": torchsurv},
    "kaplan_meier": {"scikit-survival": kaplan_meier},
    # A tiny penalty stands in for leaving collinear columns out.
    "cox": {"lifelines": lifelines_cox}
    | _in_scikit(lambda *_: linear_model.CoxPHSurvivalAnalysis(0.01, ties="efron")),
    **{name: _in_scikit(coxnet) for name in ("cox_lasso", "cox_elastic_net", "cox_ridge")},
    "coxboost": _in_scikit(
        lambda *_: ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(
            n_estimators=10, learning_rate=0.5
        )
    ),
    "rsf": _in_scikit(_forest),
    "gbm": _in_scikit(_boosting),
    "svm": _in_scikit(_svm),
    "svrc": _in_scikit(_svm),
}
