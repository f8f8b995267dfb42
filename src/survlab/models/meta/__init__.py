"""Models that are made of others: ensembles, bags, tuning, and other people's methods."""
