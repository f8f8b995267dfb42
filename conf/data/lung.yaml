# NCCTG lung cancer: 228 patients, without their institution.
_target_: survlab.data.datasets.survset.SurvSetTable
name: lung
table: cancer
omit: [inst]
drop: []
allow: []
