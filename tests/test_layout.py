"""The package's layers, as docs/development.md lists them."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import unshift
from unshift.catalog import METHODS

PACKAGE = Path(unshift.__file__).parent
# Each exports names from a higher layer on first use, or imports PyTorch's losses when it fits.
EXCEPTIONS = {("io/__init__.py", "persistence"), ("io/__init__.py", "workflow")}
EXCEPTIONS |= {("methods/dan.py", "deep"), ("methods/jan.py", "deep")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def test_imports_point_down_the_documented_list():
    page = (Path(__file__).parents[1] / "docs" / "development.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.split("## Layout")[1].split("\n## ")[0], re.MULTILINE)
    order = [name for row in rows for name in re.findall(r"`(\w+)`", row)]
    assert set(order) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    upward = {
        (path.relative_to(PACKAGE).as_posix(), name.split(".")[1])
        for depth, folder in enumerate(order)
        for path in (PACKAGE / folder).rglob("*.py")
        for name in imports(path)
        if name.startswith("unshift.") and name.split(".")[1] in order[:depth]
    }
    assert upward <= EXCEPTIONS


def test_the_saved_format_needs_no_scikit_learn():
    modules = ", ".join(f"unshift.model.{path.stem}" for path in (PACKAGE / "model").glob("[!_]*.py"))
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'sklearn' not in sys.modules"], check=True
    )


def test_every_exported_method_has_a_short_name():
    exported = {
        name for name in unshift.__all__ if ".methods." in getattr(getattr(unshift, name), "__module__", "")
    }
    assert exported == set(METHODS.values()) - {"AutoAdapter"}
