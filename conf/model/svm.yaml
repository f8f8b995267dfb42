_target_: survlab.models.linear.svm.SurvivalSvm
objective: ranking
kernel: linear # or rbf
cost: 1.0

search_space:
  cost: { low: 0.01, high: 100.0, log: true }
