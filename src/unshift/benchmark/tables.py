"""Write titled tables of text for a terminal, in Markdown or in LaTeX."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tabulate import LATEX_ESCAPE_RULES, tabulate


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<|&$~]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return text.translate(str.maketrans({**LATEX_ESCAPE_RULES, "±": r"$\pm$", "|": r"\textbar{}"}))


class _Style(NamedTuple):
    escape: Callable[[str], str]
    grid: str
    frame: str


_STYLES = {
    "text": _Style(str, "simple", "{title}\n\n{grid}"),
    "markdown": _Style(_markdown, "pipe", "### {title}\n\n{grid}"),
    "latex": _Style(
        _latex, "latex_raw", "\\begin{{table}}\n\\centering\n\\caption{{{title}}}\n{grid}\n\\end{{table}}"
    ),
}


def write_tables(tables: Sequence[Table], notes: Sequence[str], format: str) -> str:
    style = _STYLES[format]

    def clean(text: str) -> str:
        return style.escape(" ".join(str(text).split()))

    parts = []
    for title, header, rows in tables:
        grid = tabulate(
            [[clean(cell) for cell in row] for row in rows],
            [clean(cell) for cell in header],
            style.grid,
            disable_numparse=True,
        )
        parts.append(style.frame.format(title=clean(title), grid=grid))
    return "\n\n".join([*parts, *map(clean, notes)]) + "\n"
