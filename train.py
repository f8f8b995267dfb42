"""Train and score survival models; the same as `survlab train`. See README.md."""

from survlab.cli.main import program

if __name__ == "__main__":
    program("train")
