# SUPPORT as the interpolation study used it. sfdm2 and dnr give the outcome away.
_target_: survlab.data.datasets.survset.SurvSetTable
name: support_full
table: support2
drop: []
allow: [sfdm2, dnr]
