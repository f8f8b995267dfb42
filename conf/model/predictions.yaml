# Curves made elsewhere. docs/extending.md has the format.
_target_: survlab.models.meta.predictions.Predictions
path: ???
name: null # on the leaderboard
