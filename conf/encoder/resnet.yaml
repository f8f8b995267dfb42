_target_: survlab.models.neural.encoders.resnet.ResNet
width: 32
blocks: 2
dropout: ${dropout}

search_space:
  width: { choices: [16, 32, 64] }
  blocks: { low: 1, high: 3 }
