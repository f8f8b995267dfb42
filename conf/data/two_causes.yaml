# A simulated cohort with two competing risks, and proportional cause-specific hazards.
defaults: [synthetic, _self_]
name: two_causes
causes: 2
