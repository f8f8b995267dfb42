defaults:
  - shared/intervals@_here_
  - _self_

_target_: survlab.models.neural.heads.pc_hazard.PcHazard
