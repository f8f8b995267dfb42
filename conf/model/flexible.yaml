defaults:
  - shared/terms@_here_
  - _self_

_target_: survlab.models.linear.parametric.RoystonParmar
knots: 2 # inner ones, of the spline of log time
scale: hazard # or odds, normal
varying: null # columns whose effects vary in time, as in [arm]
varying_knots: 0 # inner ones, of each such effect; with 0 it is a line in log time
gaps: null # for ratios: impute (the default, with one row for each patient), complete or fill

search_space:
  knots: { low: 0, high: 5 }
  scale: { choices: [hazard, odds, normal] }
