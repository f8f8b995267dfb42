"""From overrides to stored results, for the shell and for Python alike."""
