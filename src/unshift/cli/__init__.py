"""The `unshift` command. Each subcommand is the object `command` in the module of its name.

Those modules import the library inside their functions, so `--help` answers at once.
"""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import unshift

COMMANDS = ("demo", "adapt", "predict", "sample", "audit", "embed", "benchmark", "reproduce")
_OBJECTS_PER_COLLECTION = 500_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"unshift.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        """Run a subcommand, turning the library's errors and warnings into plain messages."""
        try:
            with warnings.catch_warnings(), _termination_as_interrupt():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except (ValueError, OSError, MemoryError, ImportError) as error:
            if isinstance(error, BrokenPipeError) or os.environ.get("UNSHIFT_TRACEBACK"):
                raise
            raise click.ClickException(_describe(error)) from error


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind as Ctrl-C does, so that half-written files are removed."""
    is_main = threading.current_thread() is threading.main_thread()
    # Windows has no SIGHUP, and under nohup it is to be ignored.
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    previous = {
        n: signal.signal(n, signal.default_int_handler)
        for n in numbers
        if signal.getsignal(n) == signal.SIG_DFL
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(unshift.__version__, prog_name="unshift")
def main() -> None:
    """Label data from a new camera, sensor, site or year, using labelled data from the old one."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may have letters that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")


def run() -> None:
    """Run the command as a whole process."""
    # Importing the libraries makes many objects that all stay. Searching them for cycles, again and again
    # and once more at exit, would slow a short command.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    main(prog_name="unshift")
