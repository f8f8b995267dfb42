defaults:
  - shared/penalty@_here_
  - shared/terms@_here_
  - _self_

_target_: survlab.models.linear.penalised.ElasticNetCox
l1_ratio: 0.5
summed_penalty: null

search_space:
  l1_ratio: { low: 0.05, high: 1.0 }
