# Any scikit-survival-style estimator: model._target_=sksurv.tree.SurvivalTree +model.max_depth=3
_target_: ???
