optimizer: ${optimizer}
lr: ${lr}
weight_decay: ${weight_decay}
batch_size: ${batch_size}
patience: ${patience}

search_space:
  lr: { low: 0.001, high: 0.05, log: true }
  weight_decay: { low: 1e-05, high: 0.1, log: true }
