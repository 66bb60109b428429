import json

import pytest
from click.testing import CliRunner
from suite_files import use_folder, write_suite

from unshift.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UNSHIFT_RESULTS", str(tmp_path / "cells"))
    write_suite(use_folder(tmp_path / "data", monkeypatch), "coil20")
    return tmp_path


def test_the_table_is_printed_and_saved_with_its_plots(folder):
    result = CliRunner().invoke(main, "reproduce cdda --suite coil20 --skip tsl --skip printed")
    assert result.exit_code == 0
    assert "(89.31)" in result.stdout and "TSL  " not in result.stdout
    written = {path.name: path.read_bytes() for path in (folder / "reproduce-cdda").iterdir()}
    assert set(written) == {
        *(f"table.{suffix}" for suffix in ("txt", "md", "tex", "csv", "json")),
        *(f"by-{name}.png" for name in ("task", "round", "alpha")),
        "experiments.csv",
    }
    assert written["by-task.png"].startswith(b"\x89PNG")


def test_json_alone_goes_to_standard_output(folder):
    result = CliRunner().invoke(main, "reproduce cdda --no-plots --json --output here")
    assert len(json.loads(result.stdout)["cells"]) == 20
    assert not list((folder / "here").glob("*.png"))


def test_an_unwritable_folder_is_caught_before_any_fit(folder):
    result = CliRunner().invoke(main, "reproduce cdda --output no/such/folder")
    assert result.exit_code == 1 and "no folder" in result.stderr
    assert not (folder / "cells").exists()
