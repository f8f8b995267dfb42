# Any table of SurvSet with one row per subject: data=survset data.name=flchain
_target_: survlab.data.datasets.survset.SurvSetTable
name: ???
drop: []
allow: []
