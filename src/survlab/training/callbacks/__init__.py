"""Lightning callbacks: early stopping, scoring, and what the report shows."""
