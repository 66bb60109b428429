"""Running the command line in a test's own process."""

import json
import shlex

from click.testing import CliRunner

from unshift.cli import main


def run(command):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in command else result.stdout


def fails(command):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code != 0
    assert not result.stdout
    return result.stderr
