"""`python -m survlab`."""

from survlab.cli.main import program

program()
