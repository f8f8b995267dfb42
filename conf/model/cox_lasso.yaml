defaults:
  - shared/penalty@_here_
  - shared/terms@_here_
  - _self_

_target_: survlab.models.linear.penalised.ElasticNetCox
l1_ratio: 1.0
summed_penalty: null

search_space:
  penalty: { low: 0.0005, high: 0.3, log: true }
