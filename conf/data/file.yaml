# Your own CSV, TSV, Excel or Parquet file. docs/your-data.md explains each setting.
_target_: survlab.data.user_table.FileSource
path: ???
name: null # in the results; the file's by default
event: ???
event_value: []
time: null # a duration; or else the two dates
start: null
end: null
id: null
features: [] # all by default
drop: []
allow: []
categorical: []
missing: []
sheet: null
encoding: null
decimal: null
dates: null
