"""Models that are linear in the features, or in fixed functions of them."""
