import io
import json

import numpy as np
import pandas as pd
import pytest

from unshift.benchmark import Results


def make_results(method="mine", **columns):
    accuracy = {("one", "a>b"): (50, 54), ("one", "b>a"): (70, 70), ("two", "c>d"): (90, 92)}
    cells = pd.DataFrame(
        {"suite": suite, "task": task, "method": method, "seed": seed, "accuracy": float(value)}
        for (suite, task), values in accuracy.items()
        for seed, value in enumerate(values)
    )
    return Results(cells.assign(**{"seconds": 0.25, "rounds": None, "error": ""} | columns), ["A note."])


def row(text, label):
    return " ".join(next(line for line in text.splitlines() if line.startswith(label)).split())


def test_tables_give_tasks_suite_means_and_the_mean_of_all_tasks():
    text = make_results().render()
    assert row(text, "a>b") == "a>b 52.00 ± 2.83 (0.25 s)"
    assert row(text, "Mean ") == "Mean 61.00 ± 1.41 (0.25 s)"
    assert row(text, "All") == "All 3 tasks 71.00 ± 1.41 (0.25 s)"
    assert "over 2 seeds" in text and "A note." in text


def test_a_published_mean_is_shown_only_when_every_task_has_a_figure():
    text = make_results(published=[51, 51, 72, 72, np.nan, np.nan]).render()
    assert row(text, "Mean ") == "Mean 61.00 ± 1.41 (61.50)"
    assert row(text, "c>d") == "c>d 91.00 ± 1.41"
    assert row(text, "All") == "All 3 tasks 71.00 ± 1.41"


def test_no_mean_leaves_out_a_failed_fit():
    text = make_results(accuracy=[np.nan, 54, 70, 70, 90, 92], error=["Boom", *[""] * 5]).render()
    assert [row(text, label).split()[-1] for label in ("a>b", "Mean ", "All")] == ["failed"] * 3
    assert "mine failed on one a>b: Boom" in text


def test_csv_and_json_hold_every_fit():
    results = make_results()
    assert list(pd.read_csv(io.StringIO(results.render("csv")))["accuracy"]) == [50, 54, 70, 70, 90, 92]
    parsed = json.loads(results.render("json"))
    assert [suite["accuracy"] for suite in parsed["suites"]] == [61, 91]
    assert len(parsed["cells"]) == 6 and parsed["notes"] == ["A note."]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("out.csv", "'=a_b|<i>&50%"),
        ("out.md", r"=a\_b\|\<i>\&50%"),
        ("out.tex", r"=a\_b\textbar{}\ensuremath{<}i\ensuremath{>}\&50\%"),
        ("OUT.TXT", "=a_b|<i>&50%"),
    ],
)
def test_a_users_label_stays_text(tmp_path, name, expected):
    make_results("=a_b|<i>&50%").save(tmp_path / name)
    assert expected in (tmp_path / name).read_text(encoding="utf-8")


def test_unknown_formats_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv"):
        make_results().save(tmp_path / "out.pdf")
    with pytest.raises(ValueError, match="markdown"):
        make_results().render("html")
