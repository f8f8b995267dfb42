defaults:
  - shared/terms@_here_
  - _self_

_target_: survlab.models.linear.coxboost.CoxBoost
steps: 10
penalty: 100

search_space:
  steps: { low: 5, high: 500, log: true }
  penalty: { low: 10.0, high: 3000.0, log: true }
