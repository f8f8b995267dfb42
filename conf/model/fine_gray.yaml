defaults:
  - shared/terms@_here_
  - _self_

_target_: survlab.models.linear.fine_gray.FineGray
gaps: null # for hazard ratios: impute (the default, with one row for each patient), complete or fill
