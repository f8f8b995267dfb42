# A CSV file with the columns set (train, test, and perhaps val), iteration and row_id, both from 1.
_target_: survlab.data.split_file.SplitFile
path: ???
val: 0.2 # of the training rows, for a model that stops early
