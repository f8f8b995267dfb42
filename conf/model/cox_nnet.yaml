defaults:
  - shared/training@_here_
  - _self_

_target_: survlab.models.neural.heads.cox.CoxNetwork
activation: tanh
hidden: [32]
dropout: 0.3
weight_decay: 0.01

search_space:
  dropout: { low: 0.0, high: 0.7 }
