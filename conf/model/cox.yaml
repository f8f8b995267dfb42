_target_: survlab.models.linear.cox.Cox
ties: efron # or breslow
