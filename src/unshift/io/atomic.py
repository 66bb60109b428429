"""Write outputs whole or not at all, and never over an input."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]
STANDARD_STREAM = Path("-")


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work is done, an output that is an input, is named twice or cannot be written.

    `None` stands for an output that was not asked for.
    """
    taken = [(Path(path), "an input") for path in inputs if Path(path) != STANDARD_STREAM]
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
    """Yield a draft path with the same suffix, which replaces `path` only if the block finishes."""
    with atomic_writes([path]) as (draft,):
        yield draft


@contextmanager
def atomic_writes(paths: Iterable[StrPath]) -> Iterator[list[Path]]:
    """Yield a draft for each path. None is published until all are written, and all can be replaced."""
    finals = [Path(path) for path in paths]
    with ExitStack() as stack:
        drafts = [stack.enter_context(_draft(path)) for path in finals]
        yield drafts
        for path, draft in zip(finals, drafts, strict=True):
            _check_writable(path)  # it may have been opened in a spreadsheet meanwhile
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        for path, draft in zip(finals, drafts, strict=True):
            if path == STANDARD_STREAM:
                with draft.open("rb") as written:
                    shutil.copyfileobj(written, sys.stdout.buffer)
                continue
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path.resolve())  # through a link, so that the link survives


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    _check_writable(path)
    draft = _draft_name(path)
    # Others may not read a draft in the shared temporary folder.
    draft.touch(0o600 if path == STANDARD_STREAM else 0o666)
    try:
        yield draft
    except OSError as error:
        if (error.filename is None and not isinstance(error, BrokenPipeError)) or str(error.filename) == str(
            draft
        ):
            cause = os.strerror(error.errno) if error.errno else f"Could not be written ({error})"
            raise OSError(error.errno, cause, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def _draft_name(path: Path) -> Path:
    place = Path(tempfile.gettempdir(), "out.csv") if path == STANDARD_STREAM else path
    return place.resolve().with_name(f".unshift-{secrets.token_hex(6)}{place.suffix}")


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _check_writable(path: Path) -> None:
    """Try it, since permissions do not tell: on Windows, a file that Excel has open cannot be opened."""
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device, not a file.")
    if not (probe := _draft_name(path)).parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
        if path.exists():
            path.open("rb+").close()
    except OSError as error:
        raise ValueError(
            f"Cannot write {path}: {error.strerror}. Is it read-only, or open elsewhere?"
        ) from error
