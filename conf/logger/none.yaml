_target_: survlab.results.tracking.tracker.Tracker
