"""Every script in benchmarks/ runs, on a tiny input. They share this process, to save their imports."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn
from PIL import Image

FOLDER = Path(__file__).parents[1] / "benchmarks"
SHARED = {"harness", "situation_tasks", "field_tasks", "made_inputs", "stress_tasks"}
SCRIPTS = sorted({path.stem for path in FOLDER.glob("*.py")} - SHARED)
NEEDS = {
    "backbones": "transformers",
    "dask_cluster": "distributed",
    "gpu": "torch",
    "networks": "torch",
    "report_picture": "playwright",
    "speed": "skada",
}
ARGUMENTS = {
    "backbones": "photos photos backbone",
    "report_picture": "report.png",
    "scaling": "growth exact real million narrow-million one-row --plot growth.png",
}


@pytest.fixture(autouse=True)
def harness(monkeypatch):
    pytest.importorskip("resource")  # Windows lacks it
    monkeypatch.syspath_prepend(FOLDER)
    import harness

    monkeypatch.setenv(harness.TINY, "")  # so that what --tiny sets is undone
    with sklearn.config_context():  # importing skada changes it
        yield harness


def write_photos_and_backbone():
    import transformers

    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype="u1")):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"photos/{number % 2}/{number}.png")
    config = transformers.Dinov2Config(hidden_size=12, num_hidden_layers=1, image_size=32, patch_size=8)
    transformers.Dinov2Model(config).save_pretrained("backbone")
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    Path("backbone/preprocessor_config.json").write_text(json.dumps(settings))


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_script_runs(name, data_folder, tmp_path, monkeypatch, capsys):
    if name in NEEDS:
        pytest.importorskip(NEEDS[name])
    if name == "report_picture" and not shutil.which("chromium"):
        pytest.skip("needs chromium")
    monkeypatch.setenv("UNSHIFT_DATA", str(data_folder.resolve()))
    monkeypatch.chdir(tmp_path)
    if name == "backbones":
        write_photos_and_backbone()
    monkeypatch.setattr(sys, "argv", [name, *ARGUMENTS.get(name, "").split(), "--tiny"])
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    if name == "report_picture":
        assert Image.open("report.png").width == 1680
    else:
        assert any(character.isdigit() for character in capsys.readouterr().out)


def test_a_signature_gives_the_command_line(harness, monkeypatch):
    calls = []

    def main(first, *rest, seed=0, by_class=False, rows=(1, 2), plot=None):
        calls.append((first, rest, seed, by_class, rows, plot, harness.is_tiny()))

    for line in ("a", "a b c --seed 3 --by-class --rows 5 --rows 6 --plot p --tiny"):
        monkeypatch.setattr(sys, "argv", ["script", *line.split()])
        harness.run(main)
    assert calls == [("a", (), 0, False, (1, 2), None, False), ("a", ("b", "c"), 3, True, [5, 6], "p", True)]


@pytest.mark.slow
def test_an_isolated_call_gives_its_result_or_its_error(harness):
    assert harness.isolated(int, "7", limit=60) == 7
    assert harness.isolated(int, "seven") == "ValueError"
