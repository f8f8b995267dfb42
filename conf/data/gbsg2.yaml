# German Breast Cancer Study Group 2: recurrence-free survival of 686 patients.
_target_: survlab.data.datasets.survset.SurvSetTable
name: gbsg2
table: GBSG2
drop: []
allow: []
