_target_: survlab.models.linear.mtlr.Mtlr
c1: 1.0 # the ridge penalty

search_space:
  c1: { low: 0.003, high: 30.0, log: true }
