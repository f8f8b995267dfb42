defaults:
  - shared/network@_here_
  - _self_

_target_: survlab.models.neural.heads.cox.CoxNetwork
