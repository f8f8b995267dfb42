"""Objects as JSON and raw arrays, for saved models and checkpoints."""
