_target_: survlab.models.neural.encoders.transformer.Transformer
width: 16 # of a token
layers: 1
heads: 2
dropout: ${dropout}

search_space:
  layers: { low: 1, high: 3 }
