"""Encoders: from a row's features and array to the vector that a head reads."""
