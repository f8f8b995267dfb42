defaults:
  - shared/discrete@_here_
  - _self_

_target_: survlab.models.neural.heads.logistic_hazard.LogisticHazard
