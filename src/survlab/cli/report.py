"""Write a page, tables and figures of the results stored in a folder, into <out>/report/.

    survlab report out=runs
    survlab report out=runs metric=c_harrell

Open index.html: it needs no network, and can be mailed. Models are ranked by `metric`, by default
the Brier score: at the horizon if there is one, and else integrated over time. It works on a sweep
that is still running.
"""

from collections.abc import Sequence

from survlab.cli.options import read_options


def run(arguments: Sequence[str]) -> None:
    options = read_options(arguments, __doc__, {"out": "runs", "metric": None})
    from survlab.report.write import write_report  # imports pandas, which --help can do without

    for path in write_report(options["out"], options["metric"]):
        print(path)
