defaults:
  - training
  - _self_

hidden: ${hidden}
dropout: ${dropout}

search_space:
  hidden: { choices: [[16], [32], [64, 64]] }
  dropout: { low: 0.0, high: 0.5 }
