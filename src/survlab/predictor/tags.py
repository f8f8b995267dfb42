"""The names under which survlab's own classes are saved, so that the classes can move.

A tag is the class's name when it was first saved. It never changes, wherever the class goes.
"""

from importlib import import_module

# By module, its classes' tags.
_TAGS = {
    "curves.baseline": ["Baseline"],
    "curves.outcomes": ["Steps"],
    "data.cohort": ["Origin"],
    "data.encoding": ["Preprocessor"],
    "data.outcome": ["OutcomeColumns"],
    "models.trees.tree_sum": ["TreeSum"],
    "models.meta.composite": ["InnerFit"],
    "models.linear.cox": ["Cox"],
    "models.neural.heads.cox": ["CoxNetwork", "LinearCoxNetwork"],
    "models.linear.cox_oscar": ["OscarCox"],
    "models.linear.cox_smooth": ["Smooth", "SmoothCox", "Waves"],
    "models.linear.coxboost": ["CoxBoost"],
    "models.neural.heads.deephit": ["DeepHit"],
    "models.neural.heads.dnnsurv": ["DnnSurv"],
    "models.meta.ensemble": ["Ensemble"],
    "models.trees.forest": ["SpannedTrees", "SurvivalForest"],
    "models.trees.gbm": ["BoostedTrees"],
    "models.kaplan_meier": ["KaplanMeier"],
    "models.neural.heads.logistic_hazard": ["LogisticHazard"],
    "models.linear.mtlr": ["Mtlr", "MtlrFit", "MtlrSurvival"],
    "models.neural.network": ["Network"],
    "models.neural.heads.nmtlr": ["NeuralMtlr"],
    "models.neural.heads.pc_hazard": ["PcHazard"],
    "models.linear.penalised": ["ElasticNetCox"],
    "models.per_replica": ["CurveFit"],
    "models.scorers": ["Calibrated", "Linear"],
    "models.neural.heads.shaped_hazard": ["ShapedHazard"],
    "models.linear.svm": ["SurvivalSvm"],
    "models.trees.survival_trees": ["Trees"],
    "models.meta.tuning": ["Tuned"],
    "models.neural.heads.weibull": ["Weibull"],
    "predictor.predictor": ["Predictor"],
    "predictor.schema": ["Category", "Schema", "Spread"],
    "regression.scaling": ["Standardiser"],
}
_MODULES = {tag: module for module, tags in _TAGS.items() for tag in tags}
_IN_FORMAT_1 = {"Breslow": "Baseline", "Encoder": "Preprocessor", "Part": "InnerFit"}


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
