"""Refuse damaged, foreign and oversized files with a message that names them."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LIMIT_VARIABLE = "UNSHIFT_MAX_UNPACKED_GB"
_ORDINARY_RATIO = 100  # real data compresses less than this


def check_unpacked_size(path: Path, size: float) -> None:
    """Refuse a file that unpacks to more than 1 GB and more than 100 times its own size."""
    limit = max(float(os.environ.get(_LIMIT_VARIABLE, 1)) * 1e9, _ORDINARY_RATIO * path.stat().st_size)
    if size > limit:
        raise ValueError(
            f"{path} unpacks to at least {size / 1e9:,.2f} GB, past the limit of {limit / 1e9:,.2f} GB. "
            f"If you trust it, raise the limit with the environment variable {_LIMIT_VARIABLE}."
        )


def check_archive(path: Path, kind: str) -> None:
    """Check a ZIP-based file's directory before anything in it is unpacked."""
    with reading(path, kind), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_unpacked_size(path, size)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report whatever a parser raises, and they raise nearly anything, as a fault of the file."""
    try:
        yield
    except (MemoryError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise ValueError(
            f"{path} cannot be read as {kind}: it is cut short, damaged or another kind of file ({cause})."
        ) from error
