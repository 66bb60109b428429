"""Turn a suite's files into tasks."""

import warnings

from unshift.datasets.download import CHECKSUMS, MissingDataError, data_folder, fetch_missing, has_checksum_of
from unshift.datasets.readers import LabelledRows
from unshift.datasets.suites import SUITES, Domain, task_name
from unshift.datasets.task import Task


class DataWarning(UserWarning):
    """A suite was loaded, but not whole or not as published."""


def load_suite(name: str, *, download: bool = True) -> list[Task]:
    """Return the tasks of a benchmark suite.

    Files are read from ``UNSHIFT_DATA`` (default: the user's cache folder). Missing ones are downloaded
    and checked. If some cannot be had, the tasks that do not need them are returned, with a `DataWarning`
    that says which file to put where; if no task is left, that is a `MissingDataError`.

    Parameters
    ----------
    name : str
        A key of `SUITES`.
    download : bool, default=True
        Whether missing files may be downloaded.
    """
    if name not in SUITES:
        raise ValueError(f"Unknown suite {name!r}. Choose from: {', '.join(SUITES)}.")
    suite = SUITES[name]
    files = dict.fromkeys(domain.file for domain in suite.domains.values())
    missing = fetch_missing(files, download)
    pairs = [pair for pair in suite.pairs if all(suite.domains[end].file not in missing for end in pair)]
    advice = "".join(f"\n  {data_folder() / file}: {remedy}" for file, remedy in missing.items())
    if not pairs:
        raise MissingDataError(f"Suite {name} cannot be loaded. Missing:{advice}")
    if missing:
        message = f"Suite {name}: only {len(pairs)} of {len(suite.pairs)} tasks are at hand. Missing:{advice}"
        warnings.warn(message, DataWarning, stacklevel=2)

    whole = {key: _read(domain) for key, domain in suite.domains.items() if domain.file not in missing}
    for file in files:
        if file in CHECKSUMS and file not in missing and not has_checksum_of(file, data_folder() / file):
            message = (
                f"{data_folder() / file} is not the published file: its checksum differs, so results on "
                "it may not compare with published ones. Remove it to download it again."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
    sources, targets = (
        {key: thin(*rows) for key, rows in whole.items()} if thin else whole
        for thin in (suite.thin_source, suite.thin_target)
    )
    return [Task(task_name(source, target), *sources[source], *targets[target]) for source, target in pairs]


def _read(domain: Domain) -> LabelledRows:
    path = data_folder() / domain.file
    try:
        X, y = domain.read(path)
    except KeyError as error:
        raise ValueError(f"{path} lacks a variable that this suite needs: {error}.") from error
    except Exception as error:  # Each format's parser has its own errors for a damaged file.
        raise ValueError(f"{path} is damaged or of another format ({error}). Replace it.") from error
    if X.shape[0] != len(y):
        raise ValueError(f"{path} has {X.shape[0]} samples but {len(y)} labels.")
    return X, y
