# Worcester Heart Attack Study: the 461 patients who left hospital alive.
_target_: survlab.data.datasets.survset.SurvSetTable
name: whas500
table: whas500
drop: []
allow: []
