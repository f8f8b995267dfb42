# Any table of SurvSet: data=survset data.name=flchain
_target_: survlab.data.datasets.survset.SurvSetTable
name: ???
drop: []
allow: []
