import json
import subprocess
import sys

import click
import numpy as np
import pytest
from click.testing import CliRunner

from unshift.cli import COMMANDS, main
from unshift.cli.options import echo_json, set_option

HELP_THEN_MODULES = """
import sys
from unshift.cli import COMMANDS, main
for arguments in ([], *([name] for name in COMMANDS)):
    main([*arguments, "--help"], standalone_mode=False)
print([name for name in ("numpy", "pandas", "pyarrow", "sklearn") if name in sys.modules])
"""


def test_help_imports_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-c", HELP_THEN_MODULES], capture_output=True, text=True, check=True
    )
    assert result.stdout.splitlines()[-1] == "[]"


def test_help_lists_every_command():
    listed = CliRunner().invoke(main, ["--help"]).output.partition("Commands:")[2]
    assert [line.split()[0] for line in listed.strip().splitlines()] == list(COMMANDS)


def test_a_mistake_gives_a_message_and_no_traceback(tmp_path):
    command = [sys.executable, "-m", "unshift", "adapt", "a.csv", "b.csv", "-o", "out.csv", "--method", "nn"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (
        1,
        "",
        "Error: There is no file or folder a.csv.\n",
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [("50", 50), ("1e-3", 0.001), ("none", None), ("True", True), ("false", False), ("rbf", "rbf")],
)
def test_settings_are_typed(text, value):
    command = click.command()(set_option(lambda settings: click.echo(repr(settings))))
    assert CliRunner().invoke(command, ["--set", f"a-b={text}"]).output.strip() == repr({"a_b": value})


def test_json_is_strict(capsys):
    echo_json({"a": np.array([1.5, np.nan]), "b": np.int64(2)})
    assert json.loads(capsys.readouterr().out) == {"a": [1.5, None], "b": 2}
