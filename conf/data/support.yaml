# SUPPORT: 9,105 seriously ill patients, without the two columns recorded after baseline.
_target_: survlab.data.datasets.survset.SurvSetTable
name: support
table: support2
drop: []
allow: []
