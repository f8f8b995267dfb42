"""Write tables and figures of the results stored in a folder, into <out>/report/.

    survlab report out=runs

It draws whatever the results allow, so it works on a sweep that is still running.
"""

from collections.abc import Sequence

from survlab.cli.options import read_options


def run(arguments: Sequence[str]) -> None:
    options = read_options(arguments, __doc__, {"out": "runs"})
    from survlab.report.write import write_report  # imports pandas, which --help can do without

    for path in write_report(options["out"]):
        print(path)
