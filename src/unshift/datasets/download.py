"""Find benchmark files in the data folder, and download those that are missing."""

import hashlib
import os
import stat
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import pooch
from tqdm import tqdm

HOST = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 15

_JDA = "AngryCarrot/JDA/12167daf32b01a07b85fdfa3db57a42b3be7eefe/data"
_REMOTE_FOLDERS = {
    "digits": _JDA,
    "coil20": _JDA,
    "surf": _JDA,
    "pie": _JDA,
    "decaf6": "LeiTian-qj/CMMS/1c7c45b858bd400b25c132d178c8e2f603074afc/data/Office-Caltech10",
    "imageclef": "yuntaodu/CDEM/dffff61511c39b7315cc995798318c2fd60afa14/data/image_CLEF",
    "amazon-reviews": "luffy-yu/transfer_learning_baseline_toolbox_oop/"
    "9420fd2dc5b74c665883adebc73d4162eb21e6eb/dataset/amazon_review/amazon_review",
    "gas-drift": "miltongneto/Gas-Sensor-Array-Drift/3a524004dbdc2bb0663ad8c1a47a06357bfb3af2/Dataset",
    "reuters": "ChristophRaab/pctkvm/7bc08fa1c58985fa196c078812f971eb2fc6075d/data/Reuters",
}

CHECKSUMS = dict(
    line.split()
    for line in files(__package__).joinpath("checksums.txt").read_text("ascii").splitlines()
    if not line.startswith("#")
)


class MissingDataError(FileNotFoundError):
    """No task of a suite can be loaded. The message says which file to put where."""


def data_folder() -> Path:
    """Return the folder that holds the suites: ``UNSHIFT_DATA``, or else the user's cache folder."""
    return Path(os.environ.get("UNSHIFT_DATA") or pooch.os_cache("unshift")).expanduser()


def url(file: str) -> str:
    folder, name = file.split("/")
    return f"{HOST}/{_REMOTE_FOLDERS[folder]}/{name}"


def has_checksum_of(file: str, path: Path) -> bool:
    """Say whether the content at `path` is that of the published `file`."""
    algorithm, expected = CHECKSUMS[file].split(":")
    if algorithm == "git-blob":
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == expected
    return pooch.file_hash(str(path), algorithm) == expected


def fetch_missing(wanted: Iterable[str], download: bool) -> dict[str, str]:
    """Download the wanted files that the data folder lacks. Return why, for each that is still missing."""
    import requests

    missing = {}
    for file in wanted:
        path = data_folder() / file
        if path.is_file():
            continue
        if file not in CHECKSUMS:
            missing[file] = "it has no download; docs/datasets.md says what it holds"
            continue
        if not download:
            reason = "downloads are off"
        elif _is_read_only(path.parent):
            reason = "the folder is read-only"
        elif any(_OFFLINE in earlier for earlier in missing.values()):
            reason = _OFFLINE  # One timeout is enough to wait for.
        else:
            try:
                _download(file, path)
                continue
            except (requests.ConnectionError, requests.Timeout):
                reason = _OFFLINE
            except (OSError, ValueError) as error:
                reason = f"the download failed: {error}"
        missing[file] = f"save {url(file)} there ({reason})"
    return missing


_OFFLINE = "the server could not be reached"


def _is_read_only(folder: Path) -> bool:
    nearest = next(parent for parent in (folder, *folder.absolute().parents) if parent.exists())
    # The system lets root write anywhere, but a folder marked read-only is meant to stay as it is.
    marked_writable = nearest.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    return not (marked_writable and os.access(nearest, os.W_OK))


def _download(file: str, path: Path) -> None:
    def download_and_check(address: str, temporary: str, _: object) -> None:
        with tqdm(desc=file, total=0, unit="B", unit_scale=True) as bar:
            # pooch tests the bar's truth, which tqdm takes from its total.
            bar.total = 1
            fetch = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)
            fetch(address, temporary, None)
        # Checked here because pooch knows only hashes of the bare content, and git's have a header.
        if not has_checksum_of(file, Path(temporary)):
            raise ValueError("its checksum is wrong")

    # pooch gives the file its name only once the downloader has returned.
    cache = pooch.create(path.parent, base_url="", registry={path.name: None}, urls={path.name: url(file)})
    cache.fetch(path.name, downloader=download_and_check)
