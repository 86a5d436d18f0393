"""Runs a page of the docs from its own text.

A Python block that starts `# name.py` is saved as that file. In a console block, a line that
starts `$ python` is run, and must print the lines below it, in which `...` stands for anything.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys

from tests.helpers import ROOT


def run_page(name, folder, wanted=lambda command: True, path=()):
    """Returns the commands that were run."""
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    for source, file in re.findall(r"^```python\n(# (\w+\.py)\n.*?)^```", text, re.M | re.S):
        (folder / file).write_text(source, encoding="utf-8")
    transcript = "".join(re.findall(r"^```console\n(.*?)^```", text, re.M | re.S))
    steps = [part.split("\n", 1) for part in re.split(r"^\$ ", transcript, flags=re.M)[1:]]
    steps = [(command, expected) for command, expected in steps if wanted(command)]
    paths = [*path, str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    for command, expected in steps:
        program, *arguments = shlex.split(command)
        assert program == "python", command
        printed = subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout
        matches = doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS)
        assert matches, f"$ {command}\n{printed}\nbut {name} says:\n{expected}"
    return [command for command, _ in steps]
