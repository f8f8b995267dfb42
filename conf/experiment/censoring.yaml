# @package _global_
# The interpolation study over censored shares: 1,230 jobs, 61,500 fits. See docs/reproduction.md.
placement: equal
partial_intervals: drop
metrics: [c_harrell, c_uno, ibs, auc]
explain: false
anchors: 5
hidden: [8]
trainer:
  max_epochs: 200

hydra:
  sweeper:
    params:
      data: whas500,gbsg2,tcga_brca,metabric,aids,support_full
      censored_share: range(0.1,0.91,0.02)
      model: coxph,deepsurv,deephit,logistic_hazard,nmtlr
