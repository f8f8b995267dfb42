"""The names under which classes are saved, so that survlab's own can move.

A tag never changes, wherever its class goes. A user's class has none, and goes by `module:name`.
"""

import sys
from importlib import import_module
from typing import Any

from survlab.errors import SurvlabError

# By module, its classes' tags.
_TAGS = {
    "curves.baseline": ["Baseline"],
    "curves.incidences": ["Combiner"],
    "curves.outcomes": ["Steps"],
    "data.cohort": ["Origin"],
    "data.encoding": ["Preprocessor"],
    "data.outcome": ["OutcomeColumns"],
    "data.row_arrays": ["ArrayKind"],
    "models.base": ["CauseSpecificFits", "FittedCopy"],
    "models.kaplan_meier": ["KaplanMeier", "SameForAll"],
    "models.linear.cox": ["Cox"],
    "models.linear.cox_oscar": ["OscarCox"],
    "models.linear.cox_smooth": ["Smooth", "SmoothCox", "Waves"],
    "models.linear.coxboost": ["CoxBoost"],
    "models.linear.fine_gray": ["FineGray", "FineGrayFits"],
    "models.linear.formula": ["Formula"],
    "models.linear.mtlr": ["Mtlr", "MtlrFit", "MtlrSurvival"],
    "models.linear.parametric": ["AcceleratedFailure", "RoystonParmar"],
    "models.linear.parametric_curves": ["CauseFits", "ParametricFits"],
    "models.linear.penalised": ["ElasticNetCox"],
    "models.linear.probit_smooth": ["ProbitCurves"],
    "models.linear.svm": ["SurvivalSvm"],
    "models.meta.composite": ["InnerFit"],
    "models.meta.ensemble": ["Ensemble", "Mixture"],
    "models.meta.recalibrated": ["Recalibrated"],
    "models.meta.tuning": ["Tuned", "TunedFits"],
    "models.neural.encoders.resnet": ["ResNet"],
    "models.neural.encoders.transformer": ["Transformer"],
    "models.neural.heads.cox": ["CoxNetwork", "LinearCoxNetwork"],
    "models.neural.heads.deephit": ["DeepHit"],
    "models.neural.heads.dnnsurv": ["DnnSurv"],
    "models.neural.heads.logistic_hazard": ["LogisticHazard"],
    "models.neural.heads.nmtlr": ["NeuralMtlr"],
    "models.neural.heads.pc_hazard": ["PcHazard"],
    "models.neural.heads.shaped_hazard": ["ShapedHazard"],
    "models.neural.heads.weibull": ["Weibull"],
    "models.neural.inputs": ["Column", "Inputs"],
    "models.neural.network": ["Layout"],
    "models.neural.per_cause": ["HeadPerCause"],
    "models.recipe": ["Recipe"],
    "models.neural.trained": ["TrainedNetwork"],
    "models.per_replica": ["CurveFit", "CurveFits", "RiskFits"],
    "models.scorers": ["Calibrated", "Expanded", "Linear"],
    "models.trees.forest": ["SpannedTrees", "SurvivalForest"],
    "models.trees.gbm": ["BoostedTrees"],
    "models.trees.pooled_leaves": ["PooledLeaves"],
    "models.trees.survival_trees": ["Trees"],
    "models.trees.tree_sum": ["TreeSum"],
    "predictor.columns": ["Category", "Spread"],
    "predictor.confidence": ["Errors"],
    "predictor.hazard_errors": ["CauseErrors", "StratumErrors"],
    "predictor.predictor": ["Predictor"],
    "predictor.reach": ["Reach"],
    "predictor.schema": ["Schema"],
    "regression.parametric": ["ParametricFit"],
    "regression.scaling": ["Standardiser"],
    "regression.terms": ["Terms"],
    "regression.time_terms": ["TimeTerms"],
}
_MODULES = {tag: f"survlab.{module}" for module, tags in _TAGS.items() for tag in tags}


def tag_of(definition: Any) -> str:
    """The name under which a class or function is saved."""
    module, name = definition.__module__, definition.__qualname__
    return name if _MODULES.get(name) == module else f"{module}:{name}"


def find_tagged(tag: str) -> Any:
    """What `tag_of` named. A user's module must have been imported already."""
    if ":" not in tag:
        return getattr(import_module(_MODULES[tag]), tag)
    module, _, name = tag.partition(":")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if found is None:
        raise SurvlabError(
            f"This model needs {name[:80]} from the module {module[:80]!r}, and loading imports "
            "nothing that a file names. If you trust it, import it first; in the shell, add "
            "import=..."
        )
    return found
