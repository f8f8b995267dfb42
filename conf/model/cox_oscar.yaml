defaults:
  - shared/penalty@_here_
  - shared/terms@_here_
  - _self_

_target_: survlab.models.linear.cox_oscar.OscarCox
grouping: 0.5 # 0 is the lasso

search_space:
  grouping: { low: 0.0, high: 1.0 }
