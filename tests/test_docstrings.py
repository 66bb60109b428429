"""The docstrings' examples run, and every method has one, with a reference."""

import doctest
import importlib.resources

import pytest
from synthetic import needs_torch

import unshift
from unshift.catalog import METHODS

PUBLIC = [name for name in unshift.__all__ if callable(getattr(unshift, name))]
NEED_TORCH = ("DAN", "JAN", "DeepAdapter")


@pytest.mark.parametrize("name", [pytest.param(n, marks=[needs_torch] * (n in NEED_TORCH)) for n in PUBLIC])
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(unshift, name).__doc__, {}, name, None, None)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", [name for name in METHODS.values() if name != "AutoAdapter"])
def test_a_method_cites_its_paper_after_the_shared_parameters(name):
    text = getattr(unshift, name).__doc__
    assert text.index("\nmax_rows :") < text.index("\nAttributes\n") < text.index("\nReferences\n")


def test_every_file_of_methods_is_registered():
    folder = importlib.resources.files("unshift.methods")
    files = {
        f"unshift.methods.{path.name[:-3]}" for path in folder.iterdir() if not path.name.startswith("_")
    }
    assert files <= {getattr(unshift, name).__module__ for name in METHODS.values()}
