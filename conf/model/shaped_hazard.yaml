defaults:
  - shared/network@_here_
  - _self_

_target_: survlab.models.neural.heads.shaped_hazard.ShapedHazard
anchors: ${anchors}
