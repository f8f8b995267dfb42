# Your own file: text, a workbook, Parquet, Stata, SPSS, SAS or R. docs/your-data.md explains each setting.
_target_: survlab.data.user.source.FileSource
path: ???
name: null # in the results; the file's by default
event: ???
event_value: []
censor_value: []
time: null # a duration; or else the two dates
start: null
end: null
causes: [] # the values of `event` that are competing events
entry: null # when a row comes under observation, on the scale of `time`
weights: null
strata: null
until: null # censor all follow-up at this time
id: null
repeated: null # first or separate, if a patient has several rows
where: null
arrays: null # a .npy file with an image, sequence or embedding for each row
join: null
recode: null
reference: null
features: [] # all by default
drop: []
allow: []
categorical: []
missing: []
sheet: null
encoding: null
decimal: null
dates: null
