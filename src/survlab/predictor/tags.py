"""The names under which survlab's own classes are saved, so that the classes can move.

A tag is the class's name when it was first saved. It never changes, wherever the class goes.
"""

from importlib import import_module

# By module, its classes' tags.
_TAGS = {
    "curves.baseline": ["Baseline"],
    "curves.outcomes": ["Steps"],
    "data.cohort": ["Origin"],
    "data.encoding": ["Encoder"],
    "data.outcome": ["OutcomeColumns"],
    "models.boosted_trees": ["TreeSum"],
    "models.composite": ["Part"],
    "models.cox": ["Cox"],
    "models.cox_network": ["CoxNetwork", "LinearCoxNetwork"],
    "models.cox_oscar": ["OscarCox"],
    "models.cox_smooth": ["Smooth", "SmoothCox", "Waves"],
    "models.coxboost": ["CoxBoost"],
    "models.deephit": ["DeepHit"],
    "models.dnnsurv": ["DnnSurv"],
    "models.ensemble": ["Ensemble"],
    "models.forest": ["SpannedTrees", "SurvivalForest"],
    "models.gbm": ["BoostedTrees"],
    "models.kaplan_meier": ["KaplanMeier"],
    "models.logistic_hazard": ["LogisticHazard"],
    "models.mtlr": ["Mtlr", "MtlrFit", "MtlrSurvival"],
    "models.network": ["Network"],
    "models.nmtlr": ["NeuralMtlr"],
    "models.pc_hazard": ["PcHazard"],
    "models.penalised": ["ElasticNetCox"],
    "models.per_replica": ["CurveFit"],
    "models.scorers": ["Calibrated", "Linear"],
    "models.shaped_hazard": ["ShapedHazard"],
    "models.svm": ["SurvivalSvm"],
    "models.trees": ["Trees"],
    "models.tuning": ["Tuned"],
    "models.weibull": ["Weibull"],
    "predictor.predictor": ["Predictor"],
    "predictor.schema": ["Category", "Schema", "Spread"],
    "regression.scaling": ["Standardiser"],
}
_MODULES = {tag: module for module, tags in _TAGS.items() for tag in tags}
_IN_FORMAT_1 = {"Breslow": "Baseline"}


def tag_of(kind: type) -> str:
    """A user's own class has no tag, and goes by `module:name`."""
    is_tagged = kind.__module__ == f"survlab.{_MODULES.get(kind.__qualname__)}"
    return kind.__qualname__ if is_tagged else f"{kind.__module__}:{kind.__qualname__}"


def tagged_class(name: str) -> type | None:
    """The class of a tag, or of the `survlab.module:name` of format 1; None for a user's own."""
    module, _, tag = name.rpartition(":")
    if module and not module.startswith("survlab."):
        return None
    tag = _IN_FORMAT_1.get(tag, tag)
    return getattr(import_module(f"survlab.{_MODULES[tag]}"), tag)
