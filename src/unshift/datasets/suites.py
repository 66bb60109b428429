"""Which files make up each suite, and which pairs of domains are its tasks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

from unshift.datasets import fields, readers
from unshift.datasets.readers import LabelledRows, read_matlab


@dataclass(frozen=True)
class Domain:
    """A file's path under the data folder, and how to read the domain from it."""

    file: str
    read: Callable[[Path], LabelledRows]


@dataclass(frozen=True)
class Suite:
    """Domains by name, and the (source, target) pairs that are tasks, in the literature's order."""

    description: str
    domains: Mapping[str, Domain]
    pairs: tuple[tuple[str, str], ...]
    thin_target: Callable[[Any, Any], LabelledRows] | None = None
    thin_source: Callable[[Any, Any], LabelledRows] | None = None
    is_quantity: bool = False


def task_name(source: str, target: str) -> str:
    return f"{source}>{target}"


def _all_pairs(description: str, domains: Mapping[str, Domain], **options: Any) -> Suite:
    return Suite(description, domains, tuple(permutations(domains, 2)), **options)


def _one_file_each(
    pattern: str, names: Iterable[str], read: Callable[[Path], LabelledRows]
) -> dict[str, Domain]:
    return {name: Domain(pattern.format(name), read) for name in names}


def _matlab(features: str, labels: str, samples_are_columns: bool = False) -> Callable[[Path], LabelledRows]:
    return partial(read_matlab, features=features, labels=labels, samples_are_columns=samples_are_columns)


def _two_in_one_file(file: str, first: str, second: str) -> dict[str, Domain]:
    return {
        first: Domain(file, _matlab("X_src", "Y_src", samples_are_columns=True)),
        second: Domain(file, _matlab("X_tar", "Y_tar", samples_are_columns=True)),
    }


def _poses(folder: str) -> dict[str, Domain]:
    return {
        f"PIE{number}": Domain(f"{folder}/PIE{pose}.mat", _matlab("fea", "gnd"))
        for number, pose in enumerate(("05", "07", "09", "27", "29"), start=1)
    }


def _gas_drift() -> Suite:
    batches = [f"batch{number}" for number in (1, 2, 3, 4, 5, 6, 8, 9)]
    return Suite(
        "Gas sensor readings, the first months against later ones",
        _one_file_each("gas-drift/{}.dat", batches, readers.read_gas),
        tuple((batches[0], later) for later in batches[1:]),
    )


def _reuters() -> Suite:
    domains: dict[str, Domain] = {}
    pairs: list[tuple[str, str]] = []
    for topics in ("org_vs_people", "org_vs_place", "people_vs_place"):
        file = f"reuters/{topics}_1.mat"
        first, second = (topics.replace("_vs_", "-") + half for half in "12")
        domains[first] = Domain(file, _matlab("Xs", "Ys", samples_are_columns=True))
        domains[second] = Domain(file, _matlab("Xt", "Yt", samples_are_columns=True))
        pairs += [(first, second), (second, first)]
    return Suite("News articles as sparse word weights, on different subtopics", domains, tuple(pairs))


def _field(name: str, description: str, tasks: str) -> Suite:
    pairs = tuple((source, target) for source, target in (task.split(">") for task in tasks.split()))
    file = f"fields/{name}.parquet"
    is_quantity = name in fields.REGRESSIONS
    read = partial(readers.read_field, is_quantity=is_quantity)
    domains = {end: Domain(file, partial(read, domain=end)) for pair in pairs for end in pair}
    return Suite(description, domains, pairs, is_quantity=is_quantity)


_FIELDS = {**fields.POPULATIONS, **fields.MEASUREMENTS, **fields.TEXTS, **fields.REGRESSIONS}
_OFFICE = ("amazon", "webcam", "dslr")
_OFFICE31 = _one_file_each("office31-resnet50/{}.npz", _OFFICE, readers.read_embeddings)

SUITES: Mapping[str, Suite] = {
    "digits": _all_pairs(
        "Handwritten digits from two collections",
        _two_in_one_file("digits/USPS_vs_MNIST.mat", "USPS", "MNIST"),
    ),
    "coil20": _all_pairs(
        "Twenty objects from different angles", _two_in_one_file("coil20/COIL_1.mat", "COIL1", "COIL2")
    ),
    "surf": _all_pairs(
        "Office-Caltech10 photographs as SURF word counts",
        {
            "caltech": Domain("surf/Caltech10_SURF_L10.mat", readers.read_surf),
            **_one_file_each("surf/{}_SURF_L10.mat", _OFFICE, readers.read_surf),
        },
    ),
    "pie": _all_pairs("Faces in five poses", _poses("pie")),
    "pie-rebuilt": _all_pairs("The faces of pie, rebuilt from JPEG copies", _poses("pie-rebuilt")),
    "decaf6": _all_pairs(
        "Office-Caltech10 photographs as DeCAF6 features",
        _one_file_each("decaf6/{}_decaf.mat", ("caltech", *_OFFICE), _matlab("feas", "labels")),
    ),
    "imageclef": _all_pairs(
        "ImageCLEF photographs as ResNet-50 features",
        {
            name: Domain(
                f"imageclef/imageclef-{name[0]}-resnet50-noft.mat", _matlab("resnet50_features", "labels")
            )
            for name in ("caltech", "imagenet", "pascal")
        },
    ),
    "office31-resnet50": _all_pairs("Office-31 photographs as ResNet-50 features", _OFFICE31),
    "office31-partial": _all_pairs(
        "office31-resnet50 with only ten classes left in the target",
        _OFFICE31,
        thin_target=readers.first_ten_classes,
    ),
    "office31-long-tail": _all_pairs(
        "office31-resnet50 with ever rarer classes in the target", _OFFICE31, thin_target=readers.long_tail
    ),
    "office31-open": _all_pairs(
        "office31-resnet50 with ten classes in the source, and eleven more in the target",
        _OFFICE31,
        thin_source=readers.first_ten_classes,
        thin_target=readers.first_ten_and_last_eleven,
    ),
    "office-caltech-resnet50": _all_pairs(
        "Office-Caltech10 photographs as ResNet-50 features",
        {
            "caltech": Domain("office-caltech-resnet50/caltech.npz", readers.read_office_caltech),
            **_one_file_each("office31-resnet50/{}.npz", _OFFICE, readers.read_office_caltech),
        },
    ),
    "amazon-reviews": _all_pairs(
        "Sentiment of reviews of four kinds of product",
        _one_file_each(
            "amazon-reviews/{}_400.mat", ("books", "dvd", "elec", "kitchen"), _matlab("fts", "labels")
        ),
    ),
    "gas-drift": _gas_drift(),
    "reuters": _reuters(),
    **{name: _field(name, *about) for name, about in _FIELDS.items()},
}

# Names for several suites at once.
FAMILIES: Mapping[str, tuple[str, ...]] = {
    "populations": tuple(fields.POPULATIONS),
    "measurements": tuple(fields.MEASUREMENTS),
    "texts": tuple(fields.TEXTS),
    "regressions": tuple(fields.REGRESSIONS),
}
