"""Ordinary files that are easily misread, each with its right result."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from commands import fails, run
from sensor_tables import read_output

from unshift.io import ColumnChoices, ReadOptions, delimited, read_task
from unshift.io.atomic import atomic_writes
from unshift.io.readers import read_table
from unshift.io.table import Request
from unshift.workflow.file_task import FileTask

CASES = Path(__file__).parents[1] / "cases"
SOURCE, TARGET = (pd.read_csv(CASES / f"{name}.csv") for name in ("source", "target"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(CASES, tmp_path / "cases"))


def adapt(source="source.csv", target="target.csv", options=""):
    return run(f"adapt {source} {target} --label grade -o p.csv --json {options}")


def read(source="source.csv", target="target.csv", **options):
    return read_task(source, target, ColumnChoices("grade"), ReadOptions(**options))


def test_a_folder_from_dask_keeps_its_order_and_index():
    dd = pytest.importorskip("dask.dataframe")

    np.testing.assert_array_equal(read(target="parts_target").X_target, read().X_target)
    dd.from_pandas(TARGET.drop(columns="id"), npartitions=12).to_parquet("parts")
    adapt(target="parts", options="--save model")
    run("predict model parts -o q.csv")
    for output in map(read_output, ("p.csv", "q.csv")):
        assert output["index"].tolist() == list(map(str, range(200)))
        assert np.mean(output.prediction == TARGET.grade) > 0.95


def test_labels_in_the_names_of_folders_stay_as_typed():
    assert set(read("hive_source").y_source) == {"007", "01", "1"}


def test_a_folder_may_hold_its_keys_twice_and_files_of_differing_types_and_columns():
    assert len(read(target="polars_target").X_target) == 200
    Path("parts").mkdir()
    first = TARGET[:100].assign(weight=TARGET.weight[:100].astype(int), site=None).drop(columns="ph")
    for name, part in {"a": first, "b": TARGET[100:]}.items():
        part.to_parquet(f"parts/{name}.parquet", index=False)
    np.testing.assert_array_equal(read(target="parts").X_target[100:], read().X_target[100:])


@pytest.mark.parametrize("name", ["year=2023/a.parquet", "data:2020.parquet"])
def test_the_path_of_a_single_file_means_nothing(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(SOURCE.to_parquet())
    assert read(name, name).columns.names == read().columns.names
    assert not any("year" in note for note in read(name, name).notes if name not in note)


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_an_index_that_is_only_in_the_metadata_is_copied(suffix):
    table = pa.Table.from_pandas(
        TARGET.drop(columns="id").set_axis(pd.RangeIndex(500, 900, 2, name="serial"))
    )
    {"parquet": pyarrow.parquet.write_table, "feather": pa.feather.write_feather}[suffix](
        table, f"t.{suffix}"
    )
    assert read(target=f"t.{suffix}").ids["serial"].to_pylist() == list(range(500, 900, 2))


def test_long_numbers_that_identify_keep_their_digits():
    adapt(target="barcode_target.xlsx")
    assert read_output("p.csv").id.str.fullmatch(r"400638\d{7}").all()
    TARGET.assign(id=[np.nan, *(4006381334767.0 + np.arange(199))]).to_parquet("floats.parquet")
    adapt(target="floats.parquet")
    assert read_output("p.csv").id[:2].tolist() == ["", "4006381334767"]


def test_stray_quotes_are_named_but_text_of_several_lines_is_read():
    with pytest.raises(ValueError, match=r"quotes_target.tsv, row 22, .*quotation mark"):
        read(target="quotes_target.tsv")
    TARGET.assign(remark=["one, two\nthree, four"] * 199 + ["ends here\n"]).to_csv("lines.csv", index=False)
    np.testing.assert_array_equal(read(target="lines.csv").X_target, read().X_target)


def test_a_bare_na_among_quoted_labels_is_missing_and_any_other_is_a_class():
    found = adapt("rna_source.csv", "rna_target.csv")
    assert "NA" not in found["predicted"] and found["accuracy"] > 0.95
    for quoting in (0, 2):
        SOURCE.replace({"grade": {"mid": "NA"}}).to_csv("na.csv", index=False, quoting=quoting)
        assert "NA" in (task := read("na.csv")).y_source
        assert any("'NA' in 'grade' was taken as a class" in note for note in task.notes)


def test_a_placeholder_is_a_gap_even_in_a_single_row():
    found = adapt(target="sentinel_target.csv", options="--save model")
    assert found["accuracy"] > 0.95
    assert any("12 in 'weight' (-999)" in note for note in found["notes"])
    TARGET[:1].assign(weight=9999).to_csv("one.csv", index=False)
    assert "1 in 'weight' (9999)" in run("predict model one.csv -o q.csv")


def test_a_value_that_looks_like_a_placeholder_may_be_real():
    noise = np.random.default_rng(0).random(len(SOURCE))
    SOURCE.assign(balance=(2000 * noise - 999).round().clip(-999), days=np.where(noise < 0.8, 999, 3)).to_csv(
        "s.csv", index=False
    )
    assert not any("stand for a missing" in note for note in read("s.csv", "s.csv").notes)


@pytest.mark.parametrize("source", [("TRUE", "FALSE"), ("Y", "N"), (1, 0)])
@pytest.mark.parametrize("target", [("yes", "no"), ("True", "False"), (1, 0)])
@pytest.mark.slow(keep="^target0-source0$")
def test_every_spelling_of_a_flag_is_one_column(source, target):
    for name, (yes, no) in {"source": source, "target": target}.items():
        table = pd.read_csv(f"flag_{name}.csv", dtype=str)
        table.assign(flag=np.where(table.flag.isin(["TRUE", "yes"]), yes, no)).to_csv(
            f"{name}.csv", index=False
        )
    assert adapt(options="--save model")["accuracy"] > 0.92
    assert run("predict model flag_target.csv -o q.csv --json")["accuracy"] > 0.92


def test_zeros_and_ones_match_true_and_false():
    assert adapt("bool01_source.csv", "boolTRUE_target.csv")["accuracy"] > 0.9


def test_a_quantity_is_not_taken_for_classes_unless_one_says_so():
    command = "adapt dose_source.csv target.csv --label dose --method nn -o p.csv"
    assert run(f"{command} --json")["task"] == "regress"
    assert len(run(f"{command} --task classify --json")["predicted"]) > 10


@pytest.mark.parametrize("name", ["units_{}.csv", "tworow_{}.xlsx", "rtable_{}.txt"])
def test_a_longer_header_or_spaces_give_the_clean_result(name):
    adapt(options="--method nn")
    clean = read_output("p.csv")
    adapt(name.format("source"), name.format("target"), "--method nn --save model")
    run(f"predict model {name.format('target')} -o q.csv")
    for output in map(read_output, ("p.csv", "q.csv")):
        assert output.id.tolist() == clean.id.tolist()
        assert np.mean(output.prediction == clean.prediction) > 0.98


def test_a_slip_in_the_first_row_is_no_row_of_units():
    TARGET.assign(weight=["heavy", *TARGET.weight[1:]], length=[None, *TARGET.length[1:]], ph=None).to_csv(
        "t.csv", index=False
    )
    with pytest.raises(ValueError, match="row 2, column 'weight': 'heavy' is not a number"):
        read(target="t.csv")


def test_bare_numbers_take_a_file_of_labels():
    run("adapt bare_source.txt bare_target.txt --label bare_labels.txt --header-row 0 -o p.csv")
    assert np.mean(read_output("p.csv").prediction == TARGET.grade) > 0.95


def test_a_late_decimal_comma_is_read_by_predict(monkeypatch):
    adapt(options="--method nn --save model")
    table = TARGET.dropna().astype(dict.fromkeys(["length", "weight", "ph"], int)).astype({"ph": object})
    table.loc[table.index[-1], "ph"] = "3,5"
    table.to_csv("late.csv", sep="\t", index=False)
    monkeypatch.setattr(delimited, "BLOCK_CELLS", 1000)
    assert run("predict model late.csv -o q.csv --json")["rows"] == len(table)


def test_compressed_and_zipped_tables():
    Path("T.CSV.GZ").write_bytes(gzip.compress(Path("target.csv").read_bytes()))
    with zipfile.ZipFile("one.zip", "w") as one, zipfile.ZipFile("two.zip", "w") as two:
        one.write("target.csv", "export/target.csv")
        one.writestr("__MACOSX/export/._target.csv", "")
        two.write("target.csv")
        two.write("quotes_target.tsv")
    for name in ("T.CSV.GZ", "one.zip", "two.zip:target.csv"):
        np.testing.assert_array_equal(read(target=name).X_target, read().X_target)
    with pytest.raises(ValueError, match=r"holds 'target.csv', 'quotes_target.tsv'"):
        read(target="two.zip")
    with pytest.raises(ValueError, match=r"^two.zip:quotes_target.tsv, row 22"):
        read(target="two.zip:quotes_target.tsv")


@pytest.mark.slow
def test_standard_input_and_output():
    def piped(command, content):
        return subprocess.run(
            [sys.executable, "-m", "unshift", *command.split()], input=content, capture_output=True
        )

    adapt(options="--method nn --save model")
    for command in ("adapt source.csv - --label grade --method nn -o -", "predict model - -o -"):
        result = piped(command, Path("target.csv").read_bytes())
        assert result.stdout == Path("p.csv").read_bytes()
        assert b"Labelled 200 rows" in result.stderr
    assert b"standard input is empty" in piped("predict model - -o -", b"").stderr


def test_no_output_is_replaced_if_a_later_one_cannot_be(monkeypatch):
    def in_use(path, mode="r", *args, opened=Path.open, **kwargs):
        if path.name == "target.csv" and mode == "rb+":
            raise PermissionError(13, "The file is in use")
        return opened(path, mode, *args, **kwargs)

    before = sorted(Path().iterdir()), Path("source.csv").read_bytes()
    with (
        pytest.raises(ValueError, match=r"target\.csv: The file is in use"),
        atomic_writes(["source.csv", "target.csv"]) as drafts,
    ):
        for draft in drafts:
            draft.write_text("new")
        monkeypatch.setattr(Path, "open", in_use)
    assert (sorted(Path().iterdir()), Path("source.csv").read_bytes()) == before


@pytest.mark.skipif(os.name == "nt", reason="needs SIGHUP")
def test_a_closed_terminal_leaves_no_draft(monkeypatch):
    before, previous = sorted(Path().iterdir()), signal.signal(signal.SIGHUP, signal.SIG_DFL)
    monkeypatch.setattr(FileTask, "predictions", lambda *_: signal.raise_signal(signal.SIGHUP))
    try:
        assert "Aborted" in fails("adapt source.csv target.csv --label grade --method nn -o p.csv")
    finally:
        signal.signal(signal.SIGHUP, previous)
    assert sorted(Path().iterdir()) == before


@pytest.mark.slow
def test_ten_thousand_columns():
    wide = (
        pd.DataFrame(np.random.default_rng(0).random((12, 10_000)).round(3))
        .add_prefix("x")
        .assign(grade=["a", "b"] * 6)
    )
    wide.to_csv("wide.csv", sep=";", decimal=",", index=False)
    np.testing.assert_array_equal(read("wide.csv", "wide.csv", decimal=",").X_target, wide.iloc[:, :-1])


@pytest.mark.parametrize(
    "remarks",
    [
        ["Action|Drama"],
        ["Mozilla (X11; Linux)"],
        ["1", "1,2", "1,2,3"],
        ["1,2", *[""] * 199],
        ["\n".join(["so long and thanks"] * 31)],
    ],
)
def test_a_column_of_remarks_sways_neither_the_separator_nor_the_decimal_mark(remarks):
    table = TARGET[["length", "grade"]].assign(length=TARGET.length.map("{:.3f}".format))
    table.to_csv("plain.csv", index=False)
    table.assign(remark=np.resize(remarks, 200)).to_csv("t.csv", index=False)
    if remarks[-1]:
        np.testing.assert_array_equal(
            read("plain.csv", "t.csv").X_target, read("plain.csv", "plain.csv").X_target
        )
    else:
        with pytest.raises(ValueError, match="--decimal"):
            read("plain.csv", "t.csv")


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ('text,grade\n"Hello John,\nthanks",a\nfine,b\n', "Hello John,\nthanks"),
        ("text\nfar away\nnorth east\n", "far away"),
        ("text,x,z\ns0,ND,ND\n" + "s1,1,2\n" * 9, "s0"),
        ("text,x\n<LOD,<LOD\n" + "1,2\n" * 9, "<LOD"),
        ('"text","x"\nNA,1\nEU,2\n', "NA"),
    ],
)
def test_a_first_row_that_looks_like_something_else_is_kept(content, first):
    Path("t.csv").write_text(content)
    assert read_table(Request(Path("t.csv"), expected=("text",))).column("text")[0].as_py() == first


@pytest.mark.parametrize(
    ("cell", "sep", "value"), [('"$1,286.60"', ",", 1286.6), ("58.6%", ";", 0.586), ("0,50 €", ";", 0.5)]
)
def test_a_unit_does_not_hide_the_decimal_mark(cell, sep, value):
    Path("t.csv").write_text(f"price{sep}grade\n{cell}{sep}a\n{cell}{sep}b\n", "utf-8")
    assert read("t.csv", "t.csv").X_target[0, 0] == pytest.approx(value)


def test_json_lines_keep_long_identifiers_and_take_nan():
    records = TARGET.assign(
        id=[2**63 + row for row in range(200)], ph=[np.nan, "NA", *TARGET.ph[2:]]
    ).to_dict("records")
    Path("t.jsonl").write_text("\n".join(map(json.dumps, records)))
    adapt(target="t.jsonl", options="--method nn")
    assert read_output("p.csv").id.tolist() == [str(2**63 + row) for row in range(200)]


def test_an_index_does_not_replace_a_column_of_its_name():
    TARGET.rename_axis("length").to_parquet("t.parquet")
    np.testing.assert_array_equal(read(target="t.parquet").X_target, read().X_target)
