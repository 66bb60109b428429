"""A benchmark's cells, their means, and the forms they are written in."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from unshift.benchmark.tables import Table, write_tables
from unshift.diagnostics.quantity_audit import figure
from unshift.io.atomic import atomic_write

SUFFIXES = {".txt": "text", ".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}


def format_of(path: str | os.PathLike[str]) -> str:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise ValueError(f"Cannot tell the format of {path}. End its name in one of: {', '.join(SUFFIXES)}.")
    return SUFFIXES[Path(path).suffix.lower()]


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """What a benchmark measured. Printing it gives the tables.

    Attributes
    ----------
    cells : DataFrame
        One row per fit: suite, task, method, seed, accuracy, auc for two classes and hos for an open set (per
        cent), rmse for a quantity, seconds, rounds (the accuracy after each) and error (empty unless it
        failed). A reproduction adds published and published_on.
    notes : list of str
        What a reader of the tables has to know.
    titles : dict
        A suite's heading, where that is more than its name.
    """

    cells: pd.DataFrame
    notes: Sequence[str] = ()
    titles: Mapping[str, str] = field(default_factory=dict)

    @property
    def failures(self) -> pd.DataFrame:
        return self.cells[self.cells["error"] != ""]

    def by_task(self) -> pd.DataFrame:
        """Return each method's accuracy, its deviation over seeds and seconds a fit, on each task."""
        return _summarise(self.cells, ["suite", "task", "method"])

    def by_suite(self) -> pd.DataFrame:
        """Return the same as means over each suite's tasks. A mean that includes a failed fit is NaN."""
        return _summarise(self.cells, ["suite", "method"])

    def render(self, format: str = "text") -> str:
        """Return the results as "text", "markdown" or "latex" tables, or every fit as "csv" or "json"."""
        if format not in SUFFIXES.values():
            raise ValueError(f"Unknown format {format!r}. Choose from: {', '.join(SUFFIXES.values())}.")
        if format == "csv":
            return self.cells.drop(columns="rounds").map(_as_text).to_csv(index=False, lineterminator="\n")
        if format == "json":
            frames = {"suites": self.by_suite(), "tasks": self.by_task(), "cells": self.cells}
            records = {name: json.loads(frame.to_json(orient="records")) for name, frame in frames.items()}
            return json.dumps({"notes": list(self.notes), **records}, indent=2) + "\n"
        return write_tables(list(self._tables()), [self._legend(), *self.notes, *self.errors()], format)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results in the format that the name ends in: .txt, .md, .tex, .csv or .json."""
        text = self.render(format_of(path))
        with atomic_write(path) as draft:
            draft.write_text(text, encoding="utf-8")

    def errors(self) -> list[str]:
        """Return one line for each distinct failure of a method."""
        lines = []
        for (method, error), failed in self.failures.groupby(["method", "error"], sort=False):
            first = failed.iloc[0]
            others = f" and in {len(failed) - 1} more" if len(failed) > 1 else ""
            lines.append(f"{method} failed on {first['suite']} {first['task']}{others}: {error}")
        return lines

    def __repr__(self) -> str:
        return self.render()

    @property
    def _has_quantities(self) -> bool:
        return "rmse" in self.cells and bool(self.cells["rmse"].notna().any())

    def _legend(self) -> str:
        seeds = self.cells["seed"].nunique()
        deviation = f" ± the standard deviation over {seeds} seeds" if seeds > 1 else ""
        beside = "the published figure" if "published" in self.cells else "the time of a fit"
        errors = ", or for a quantity the root mean squared error" * self._has_quantities
        return f"Accuracy on the target in per cent{deviation}{errors}; in brackets, {beside}."

    def _tables(self) -> Iterator[Table]:
        header = list(self.cells["method"].unique())
        by_suite = dict(list(self.by_suite().groupby("suite", sort=False)))
        for suite, tasks in self.by_task().groupby("suite", sort=False):
            rows = [_row(task, methods) for task, methods in tasks.groupby("task", sort=False)]
            yield Table(self._title(suite), ["Task", *header], [*rows, _row("Mean", by_suite[suite])])
        if len(by_suite) > 1:
            rows = [_row(self._title(suite), methods) for suite, methods in by_suite.items()]
            yield Table("Means", ["Suite", *header], [*rows, *self._overall_row()])

    def _overall_row(self) -> Iterator[list[str]]:
        tasks = self.cells.drop_duplicates(["suite", "task"])
        if self._has_quantities:  # their errors are in different units
            return
        # A task run on the paper's data and on its stand-in would count twice.
        if "published_on" in tasks and tasks[["published_on", "task"]].dropna().duplicated().any():
            return
        label = f"All {len(tasks)} tasks" + (", stand-ins included" if self.titles else "")
        yield _row(label, _summarise(self.cells, ["method"]))

    def _title(self, suite: str) -> str:
        return self.titles.get(suite, suite)


def strict_mean(groups: Any) -> Any:
    """Return each group's mean, or NaN where a value is missing. pandas 2 has no `skipna` for groups."""
    return groups.mean().where(groups.count().eq(groups.size(), axis=0))


def _summarise(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Average over tasks within each seed, then over seeds, so the deviation is that of the mean shown."""
    values = [name for name in ("accuracy", "auc", "hos", "rmse", "seconds", "published") if name in cells]
    by_seed = strict_mean(cells.groupby([*keys, "seed"], sort=False, dropna=False)[values])
    seeds = by_seed.groupby(keys, sort=False)
    summary = strict_mean(seeds)
    summary.insert(1, "deviation", seeds["accuracy"].std().where(summary["accuracy"].notna()))
    return summary.reset_index()


def _row(label: str, methods: pd.DataFrame) -> list[str]:
    return [label, *(_cell(method) for method in methods.to_dict("records"))]


def _cell(summary: Mapping[str, Any]) -> str:
    if pd.notna(summary.get("rmse")):
        return f"RMSE {figure(summary['rmse'])} ({summary['seconds']:.2f} s)"
    if pd.isna(summary["accuracy"]):
        return "failed"
    text = f"{summary['accuracy']:.2f}"
    if pd.notna(summary["deviation"]):
        text += f" ± {summary['deviation']:.2f}"
    if "published" not in summary:
        more = [
            f"{name.upper()} {summary[name]:.2f}, " for name in ("auc", "hos") if pd.notna(summary.get(name))
        ]
        return f"{text} ({''.join(more)}{summary['seconds']:.2f} s)"
    return f"{text} ({summary['published']:.2f})" if pd.notna(summary["published"]) else text


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
