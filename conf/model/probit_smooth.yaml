_target_: survlab.models.linear.probit_smooth.SmoothProbit
terms: 5 # of each curve
pooling: 4.0 # how far each column's penalty is drawn toward the others'

search_space:
  terms: { low: 1, high: 8 }
  pooling: { low: 0.3, high: 30.0, log: true }
