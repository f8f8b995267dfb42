# Each group, such as a centre, is tested once by a model of all the others.
_target_: survlab.data.outside_splits.LeaveGroupOut
by: ??? # the column of groups, which is then no feature
val: 0.2 # of the training rows, for a model that stops early
