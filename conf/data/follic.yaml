# Follicular lymphoma: 541 patients, with relapse and death without relapse as competing risks.
_target_: survlab.data.datasets.survset.SurvSetTable
name: follic
drop: []
allow: []
