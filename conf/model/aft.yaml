defaults:
  - shared/terms@_here_
  - _self_

_target_: survlab.models.linear.parametric.AcceleratedFailure
distribution: weibull # or log_normal, log_logistic, generalised_gamma
gaps: null # for time ratios: impute (the default, with one row for each patient), complete or fill

search_space:
  distribution: { choices: [weibull, log_normal, log_logistic, generalised_gamma] }
