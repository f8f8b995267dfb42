# Australian AIDS survival: 2,839 patients.
_target_: survlab.data.datasets.survset.SurvSetTable
name: aids
table: Aids2
drop: []
allow: []
