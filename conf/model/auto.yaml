# docs/auto.md says how it works, and how to add or remove a member.
defaults:
  - shaped_hazard@members.shaped_hazard
  - logistic_hazard@members.logistic_hazard
  - cox@members.cox
  - cox_smooth@members.cox_smooth
  - probit_smooth@members.probit_smooth
  - cox_lasso@members.cox_lasso
  - rsf@members.rsf
  - gbm@members.gbm
  - _self_

_target_: survlab.models.meta.ensemble.Ensemble
folds: 5
shrinkage: 300 # with this many events, the weights are halfway from equal to those that fit best

members:
  shaped_hazard: { hidden: [64, 64], dropout: 0.2, weight_decay: 0.003 }
  logistic_hazard: { hidden: [64, 64], dropout: 0.2, weight_decay: 0.003 }
  rsf: { trees: 100, min_leaf: 10 }
  gbm: { trees: 1000, rate: 0.1, patience: 20 }

rules:
  shaped_hazard: { most_rows: 100000, most_columns: 1000 }
  logistic_hazard: { most_rows: 100000, most_columns: 1000, fewest_causes: 2 }
  cox: { most_rows: 100000, most_columns: 99 }
  cox_smooth: { most_rows: 100000 }
  probit_smooth: { most_rows: 100000, most_columns: 99 }
  cox_lasso: { most_rows: 10000, fewest_columns: 100 }
  rsf: { most_rows: 20000 }
  gbm: { most_rows: 100000, most_columns: 5000 }

search_space:
  shrinkage: { low: 10.0, high: 3000.0, log: true }
