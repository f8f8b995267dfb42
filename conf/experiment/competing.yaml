# @package _global_
# The study over anchor counts, for the incidences of competing risks: 87 jobs.
# See docs/reproduction.md.
placement: equal
partial_intervals: drop
metrics: [c_harrell, c_uno, ibs, auc]
explain: false

hydra:
  sweeper:
    params:
      data: follic,two_causes,three_causes
      model: coxph,deepsurv,deephit,logistic_hazard,nmtlr
      anchors: range(2,11)
