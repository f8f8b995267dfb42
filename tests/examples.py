"""Running the examples on a page of the docs, as they are written there."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import ROOT

_HERE_DOCUMENT = re.compile(r"python - <<'(\w+)'\n(.*?)^\1$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_files(page):
    """Save in the current folder each block whose first line names it, as `# my_file.py` does."""
    for block in blocks(page, r"\w+"):
        if named := re.fullmatch(r"# (my_\S+)\n(.*)", block, re.DOTALL):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(named[2], "utf-8")


def commands(page):
    """Each command in the page's `sh` blocks, with its continued lines or its here-document."""
    script = "".join(blocks(page, "sh"))
    pattern = rf"{_HERE_DOCUMENT.pattern}|^[^#\s](?:\\\n|[^\n])*"
    return [found[0] for found in re.finditer(pattern, script, _HERE_DOCUMENT.flags)]


def run_python(code):
    exec(code, {"__name__": "__main__"})


def run_here(command, shell):
    """`[PYTHONPATH=.] survlab ...` or `python - <<'END'`, without a new process's slow imports."""
    if document := _HERE_DOCUMENT.fullmatch(command):
        return run_python(document[2])
    python_path, program, arguments = re.fullmatch(
        r"(?:PYTHONPATH=(\S+) )?(\S+)(.*)", command, re.DOTALL
    ).groups()
    assert program == "survlab", f"only `run_in_sh` can run {command}"
    # sh itself splits the words, so that bad quoting fails as it would for a reader.
    words = subprocess.check_output(["sh", "-ec", rf"printf '%s\0' {arguments}"], text=True)
    with _importing_from(python_path):
        return shell(*words.split("\0")[:-1])


def run_in_sh(command):
    """Any command, in a real shell that finds this environment's `survlab` and `python`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Or the command would import an installed survlab that may be another checkout.
    command = command.replace("PYTHONPATH=", f"PYTHONPATH={shlex.quote(str(ROOT / 'src'))}:")
    subprocess.run(["sh", "-ec", command], check=True, env={**os.environ, "PATH": path})


@contextmanager
def _importing_from(folder):
    """Afterwards the reader's modules are forgotten, as they are when a process ends."""
    if folder is None:
        yield
        return
    folder = Path(folder).resolve()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        try:
            yield
        finally:
            for path in folder.glob("*.py"):
                sys.modules.pop(path.stem, None)
