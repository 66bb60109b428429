"""Run the `sh` and `python` blocks of each guide as written, in order, in an empty folder.

A guide may begin with `<!-- needs: data images -->` to be skipped without the benchmark data or that extra.
"""

import itertools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GUIDES = [ROOT / "docs" / "getting-started.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]
EXTRAS = {"images": ("PIL", "torch", "transformers"), "torch": ("torch",)}


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
@pytest.mark.slow(keep="getting-started")
def test_guide_runs_as_written(guide, tmp_path, request):
    text = guide.read_text(encoding="utf-8")
    needs = "".join(re.findall(r"\A<!-- needs:(.*?)-->", text)).split()
    environment = os.environ | {"MPLBACKEND": "agg"}
    environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), environment["PATH"]])
    if "data" in needs:
        environment["UNSHIFT_DATA"] = str(request.getfixturevalue("data_folder").resolve())
    for module in (module for extra in needs for module in EXTRAS.get(extra, ())):
        pytest.importorskip(module)

    blocks = re.findall(r"^```(sh|python)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, group in itertools.groupby(blocks, key=lambda block: block[0]):
        if language == "sh" and not shutil.which("bash"):
            pytest.skip("needs bash")
        code = "\n".join(code for _, code in group)
        command = [sys.executable, "-c", code] if language == "python" else ["bash", "-e", "-c", code]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, f"{code}\n{result.stdout}\n{result.stderr}"


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md"])
def test_links_outside_the_site_lead_somewhere(page):
    """The site's build checks the links of the pages under docs/, but never reads these."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        assert (ROOT / path).exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in slugs, f"{path}#{anchor}"
