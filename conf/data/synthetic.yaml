# A simulated cohort whose true curves are known. docs/datasets.md has the formula.
_target_: survlab.data.synthetic.Synthetic
rows: 1000
columns: 10
censored: 0.3
hazards: proportional # or crossing
nonlinear: false
effect: 1.0 # scales the log risk; 0 is noise
resolution: 0.0 # times are rounded up to a multiple of it
seed: 0
