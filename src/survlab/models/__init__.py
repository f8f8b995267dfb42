"""The base classes of the model families. The packages below have the models themselves."""
