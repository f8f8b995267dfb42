"""Curves of the rows as they were followed, with their errors and medians."""
