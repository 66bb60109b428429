"""A backbone is recorded as NAME@REVISION, since the weights behind a name can change."""

import re
from pathlib import Path


def split_revision(backbone: str) -> tuple[str, str | None]:
    """Return the name and the revision, which older files lack."""
    match = re.fullmatch(r"(.+)@([0-9a-f]{40})", backbone)
    return (match[1], match[2]) if match else (backbone, None)


def locate_backbone(name: str) -> str:
    """Return a name that means the same model from any working folder."""
    local = Path(name).expanduser()
    if local.is_dir():
        return str(local.resolve())
    if local.is_absolute() or local.exists() or name.startswith("."):
        raise ValueError(f"Cannot load the backbone: there is no folder {name}.")
    return name


def with_revision(name: str, revision: str | None) -> str:
    return f"{name}@{revision}" if revision else name


def pinned(wanted: str | None, recorded: str | None) -> str | None:
    """Return the `recorded` backbone with its revision, unless another one is `wanted`."""
    return recorded if recorded and wanted in (None, split_revision(recorded)[0]) else wanted


def give_same_features(first: str, second: str) -> bool:
    (name, revision), (other_name, other_revision) = split_revision(first), split_revision(second)
    return revision == other_revision if revision and other_revision else name == other_name
