_target_: survlab.models.trees.forest.SurvivalForest
trees: 500
candidates: null # columns tried at each node; null is the square root of their number
min_leaf: 5

search_space:
  min_leaf: { low: 2, high: 50, log: true }
  candidates: { low: 1, high: 50, log: true }
