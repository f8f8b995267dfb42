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
causes: 1
entry: 0.0 # the share of the population that enters late
strata: 1
weights: false
exposure: false # start-stop rows, with a feature that changes
events: 1 # more gives repeated events
