"""Write outputs whole or not at all, and never over an input."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work is done, an output that is an input, is named twice or cannot be written.

    `None` stands for an output that was not asked for.
    """
    taken = [(Path(path), "an input") for path in inputs]
    for path in (Path(output) for output in outputs if output is not None):
        for other, role in taken:
            if _same_file(path, other):
                raise ValueError(f"Cannot write {path}: it is also {role}. Choose another name.")
            if path.suffix.lower() == ".parquet" and path.resolve().is_relative_to(other.resolve()):
                raise ValueError(f"Cannot write {path}: it would become part of the input {other}.")
        _check_writable(path)
        taken.append((path, "another output"))


@contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which replaces `path` only if the block finishes.

    Enter several on one `ExitStack` to publish none of them until all are written.
    """
    _check_writable(Path(path))
    final = Path(path).resolve()  # through a link, so that the link survives
    draft = final.with_name(f".unshift-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        if error.filename is None or str(error.filename) == str(draft):
            cause = os.strerror(error.errno) if error.errno else f"Could not be written ({error})"
            raise OSError(error.errno, cause, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _check_writable(path: Path) -> None:
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device, not a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise ValueError(f"Cannot write {path}: the file is read-only.")
    if not folder.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from error
