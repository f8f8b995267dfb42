# @package _global_
# The learner benchmark: 14 learners on 4 datasets, 20 times 5 folds. See docs/learners.md.
# models/benchmark_<model>.yaml has the study's settings of a learner, where they are not the defaults.
defaults:
  - optional models@model: benchmark_${model}
  - override /split: kfold
  - override /interp: km

seeds: 20
metrics: [c_harrell, c_uno, ibs, auc]
explain: false
split:
  val: 0.3
trainer:
  max_epochs: 100

# The study fixed the penalties on the clinical datasets, and cross-validated them on the others.
clinical_penalty:
  veteran: { single: 1, both: 2 }
  lung: { single: 1, both: 2 }

hydra:
  sweeper:
    params:
      data: veteran,lung,ovarian1,ovarian2
      model: cox,cox_lasso,cox_ridge,cox_elastic_net,coxboost,rsf,svm,deepsurv,mtlr,cox_oscar,svrc,cox_nnet,dnnsurv,gbm
