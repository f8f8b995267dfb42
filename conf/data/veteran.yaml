# Veterans' Administration lung cancer trial: 137 patients.
_target_: survlab.data.datasets.survset.SurvSetTable
name: veteran
table: veteran
drop: []
allow: []
