# A simulated cohort with three competing risks, whose cause-specific hazards cross.
defaults: [synthetic, _self_]
name: three_causes
causes: 3
hazards: crossing
