"""The catalogue of public datasets."""
