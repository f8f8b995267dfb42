_target_: survlab.results.tracking.runs.WandbTracker
project: null # WANDB_PROJECT, or else survlab
entity: null
mode: auto # online when logged in; or offline
tags: [] # added to WANDB_TAGS
group: null # WANDB_RUN_GROUP, or else one for each sweep
agent: false # log the one job to the run that `wandb agent` was given
