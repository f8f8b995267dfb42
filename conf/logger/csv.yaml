_target_: survlab.results.tracking.files.CsvTracker
