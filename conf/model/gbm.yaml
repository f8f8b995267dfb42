_target_: survlab.models.trees.gbm.BoostedTrees
trees: 100
rate: 0.05
depth: 2
min_leaf: 10
patience: null # trees without a better validation likelihood before growth stops

search_space:
  trees: { low: 20, high: 500, log: true }
  rate: { low: 0.01, high: 0.2, log: true }
  depth: { low: 1, high: 5 }
  min_leaf: { low: 5, high: 50, log: true }
