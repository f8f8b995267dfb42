"""Create a W&B workspace with each metric against anchors and against the censored share.

    survlab dashboard
    survlab dashboard entity=my-team project=survlab data=gbsg2,aids model=deephit
    survlab dashboard causes=relapse,death

entity and project default to those that `survlab train` logs to. data and model choose the runs
shown, and causes adds the scores of each competing risk. You need to be logged in (`wandb login`),
with your offline runs synced. The same command again updates the same view.
"""

from collections.abc import Sequence

from survlab.cli.options import read_options


def run(arguments: Sequence[str]) -> None:
    options = read_options(
        arguments, __doc__, dict.fromkeys(["project", "entity", "data", "model", "causes"], "")
    )
    from survlab.results.tracking.dashboard import create_dashboard
    from survlab.tables.spelling import plain

    chosen = {"dataset": options["data"], "model": options["model"]}
    only = {field: names.split(",") for field, names in chosen.items() if names}
    causes = [plain(name) for name in options["causes"].split(",") if name]  # as in the results
    print(create_dashboard(options["entity"], options["project"], only, causes))
