# docs/configuration.md explains every setting.
defaults:
  - _self_
  - data: gbsg2
  - model: deephit
  - encoder: mlp
  - scheduler: none
  - interp: all
  - split: holdout
  - screen: none
  - trainer: default
  - logger: wandb
  - experiment: null
  - override hydra/sweeper: survlab
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seeds: 50
metrics: all
horizon: null
censored_share: null
landmark: null # take those at risk at this time, with their values then, and restart the clock
score_val_every: null
explain: true
calibration_times: []
out: runs
overwrite: false
keep: [] # predictions, splits, models
ckpt_path: null
weight_seed: null
bag: null
tune:
  trials: null
  folds: 3
  metric: ibs

# Each model's file takes from below the settings that apply to it.
anchors: 5
placement: quantile
partial_intervals: km
hidden: [32]
dropout: 0.1
optimizer: adam
lr: 0.01
weight_decay: 0.0
batch_size: auto
patience: 10

hydra:
  mode: MULTIRUN # a single job is a sweep of one, so -m is optional
  output_subdir: null
  sweep:
    dir: ${out}/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: .
