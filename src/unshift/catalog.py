"""The short name of each method, as the command line, the benchmarks and saved models spell it."""

from typing import Any

import unshift

# Saved models hold these names, so they never change. Tables follow their order.
METHODS = {
    "auto": "AutoAdapter",
    "nn": "NearestNeighbor",
    "pca": "PCANearestNeighbor",
    "gfk": "GFK",
    "sa": "SubspaceAlignment",
    "coral": "CORAL",
    "tca": "TCA",
    "tsl": "TSL",
    "jda": "JDA",
    "bda": "BDA",
    "cdda": "CDDA",
    "meda": "MEDA",
    "capls": "CAPLS",
    "spl": "SPL",
    "masf": "MASF",
    "fglsf": "FGLSF",
    "dan": "DAN",
    "jan": "JAN",
    "tjm": "TJM",
    "discriminator": "DiscriminatorWeighting",
    "kmm": "KMM",
    "kliep": "KLIEP",
    "ulsif": "ULSIF",
    "linear-ot": "LinearOT",
    "ot": "OptimalTransport",
    "jdot": "JDOT",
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
