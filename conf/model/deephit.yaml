defaults:
  - shared/discrete@_here_
  - _self_

_target_: survlab.models.neural.heads.deephit.DeepHit
alpha: 0.5 # weight of the likelihood; the rest goes to the ranking term
sigma: 0.1
