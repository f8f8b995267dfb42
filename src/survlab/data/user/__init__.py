"""From a user's own table to a cohort: its columns, outcomes, patients and leaks."""
