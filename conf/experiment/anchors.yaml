# @package _global_
# The interpolation study over anchor counts: 174 jobs, 8,700 fits. See docs/reproduction.md.
placement: equal
partial_intervals: drop
metrics: [c_harrell, c_uno, ibs, auc]
explain: false

hydra:
  sweeper:
    params:
      data: whas500,gbsg2,tcga_brca,metabric,aids,support_full
      model: coxph,deepsurv,deephit,logistic_hazard,nmtlr
      anchors: range(2,11)
