"""What `survlab describe` says of a cohort and its groups. No model is fitted here."""
