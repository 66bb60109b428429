"""The short name of each method, as the command line, the benchmarks and saved models spell it."""

import re
from importlib.resources import files
from typing import Any

import unshift

# A method's short name is that of its file, but for these. Saved models hold it, so it never changes.
_ABBREVIATED = {
    "discriminator_weighting": "discriminator",
    "nearest_neighbor": "nn",
    "optimal_transport": "ot",
    "subspace_alignment": "sa",
}
# Read as text, so that the command line can list the methods without importing them.
_EXPORTS = (files(unshift) / "__init__.pyi").read_text(encoding="utf-8")

METHODS = {"auto": "AutoAdapter"} | {
    _ABBREVIATED.get(module, module.replace("_", "-")): name
    for module, name in re.findall(r"^from \.methods\.(\w+) import \(?\s*(\w+)", _EXPORTS, re.MULTILINE)
}


def short_name(name: str) -> str:
    """Return a method's short name, given that or its class name in any letter case."""
    for short, class_name in METHODS.items():
        if name.lower() in (short, class_name.lower()):
            return short
    raise ValueError(f"Unknown method {name!r}. Choose from: {', '.join(METHODS)}.")


def make_method(name: str, **params: Any) -> Any:
    """Return a new estimator of the named method, with the given parameters set."""
    return getattr(unshift, METHODS[short_name(name)])().set_params(**params)
