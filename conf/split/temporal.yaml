# The earlier rows train, and the later ones are tested.
_target_: survlab.data.outside_splits.Temporal
by: ??? # a column of numbers or dates, which is then no feature
test: null # the share of patients to test; a quarter unless this or `at` is given
at: null # the first value to test, such as 2015 or 2015-07-01
val: 0.2 # of the training rows, for a model that stops early
