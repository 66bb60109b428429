import gzip
import re
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from sensor_tables import readings

from unshift.io import ColumnChoices, columnar, delimited, read_task
from unshift.io.table import Request

FRAME = readings()
TEXT = FRAME.to_csv(index=False, lineterminator="\n")
LINES = TEXT.splitlines(keepends=True)


def spelled(pattern, translation=None, sep=","):
    frame = FRAME.copy()
    for name in ("resistance", "count"):
        frame[name] = [
            pattern.format(value).translate(str.maketrans(translation or {})) for value in frame[name]
        ]
    return frame.to_csv(index=False, sep=sep, decimal="," if sep == ";" else ".")


SAVED_AS = {
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "thousands commas": spelled("{:,}"),
    "thousands points": spelled("{:,}", {",": ".", ".": ","}, ";"),
    "thousands spaces": spelled("{:,}", {",": "\u00a0", ".": ","}, ";"),
    "exponents": spelled("{:.8E}"),
    "minus signs": TEXT.replace("-", "\u2212"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "utf-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": TEXT.replace("\n", "\r"),
    "decomposed accents": TEXT.replace("é", "e\u0301"),
    "title": "Gas readings, March\n\n" + TEXT,
    "title from a spreadsheet": "Gas readings,,,,,\n,,,,,\n" + TEXT,
    "title of two lines": '"Gas\nreadings"\n' + TEXT,
    "group headings": "a,b,b,b,c,c\n" + TEXT,
    "separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": "".join([*LINES[:9], "\n", ",,,,,\n", "  \n", *LINES[9:], "\n\n"]),
    "saved index": FRAME.to_csv(),
    "index saved twice": FRAME.reset_index(names="Unnamed: 0")
    .reset_index(names="Unnamed: 0.1")
    .to_csv(index=False),
    "row names from R": FRAME.to_csv(sep="\t", index_label=False),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "trailing separator below the header": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "letter case": LINES[0].upper() + "".join(LINES[1:]).replace("north", "North"),
    "stray spaces": TEXT.replace(",", " , ").replace("\n", " \n"),
}


def assert_same(task, expected):
    for name in ("X_source", "y_source", "X_target", "y_target"):
        np.testing.assert_array_equal(getattr(task, name), getattr(expected, name), err_msg=name)


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_the_clean_file_gives_its_values(read, clean):
    task = read(clean)
    assert task.columns.feature_names == ["resistance", "slope", "count", "site=north", "site=Zürich"]
    expected = np.column_stack(
        [FRAME.resistance, FRAME.slope, FRAME["count"], FRAME.site == "north", FRAME.site != "north"]
    )
    np.testing.assert_array_equal(task.X_source, expected)
    assert task.y_source.tolist() == FRAME.gas.tolist()
    assert task.ids["sample"].to_pylist() == FRAME["sample"].tolist()


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.slow(keep="^semicolons$")
def test_text_as_people_save_it(way, read, clean, tmp_path):
    path = write(tmp_path / "saved.csv", SAVED_AS[way])
    assert_same(read(path, clean), read(clean))
    assert_same(read(clean, path), read(clean))


def test_other_containers(read, clean, tmp_path):
    FRAME.to_excel(tmp_path / "plain.XLSX", index=False, engine="xlsxwriter")
    FRAME.astype(str).to_excel(tmp_path / "text.xlsx", startrow=2, startcol=1)
    FRAME.to_parquet(tmp_path / "plain.parquet")
    FRAME.astype({"site": "category"}).set_index(FRAME.index.to_numpy() * 2).to_parquet(
        tmp_path / "indexed.parquet"
    )
    write(tmp_path / "packed.csv.gz", gzip.compress(TEXT.encode()))
    np.save(
        tmp_path / "records.npy",
        FRAME.to_records(index=False, column_dtypes=dict.fromkeys(["sample", "site", "gas"], "U9")),
    )
    for name in (
        "plain.XLSX",
        "text.xlsx",
        "plain.parquet",
        "indexed.parquet",
        "packed.csv.gz",
        "records.npy",
    ):
        assert_same(read(tmp_path / name), read(clean))


def test_columns_in_another_order(read, clean):
    assert_same(read(clean, FRAME.iloc[:, ::-1]), read(clean))


def test_names_that_differ_only_in_case_stay_apart(read):
    frame = FRAME.rename(columns={"resistance": "T", "slope": "t"})
    np.testing.assert_array_equal(read(frame, frame.iloc[:, ::-1]).X_target, read(frame).X_source)
    with pytest.raises(ValueError, match=r"lacks columns .* 't'"):
        read(frame, frame.drop(columns="t"))


def test_a_file_without_a_header(read, clean, tmp_path):
    path = write(tmp_path / "bare.csv", "".join(LINES[1:]))
    with pytest.raises(ValueError, match="--header-row"):
        read(path)
    assert_same(read(path, options={"header_row": 0}, label="6"), read(clean))


@pytest.mark.parametrize(("sep", "cell"), [(";", "1,{}"), (";", "1.{}"), ("\t", "1,{}")])
def test_a_mark_that_may_be_decimal_or_thousands_is_asked_about(sep, cell, read, tmp_path):
    digits = np.random.default_rng(0).integers(100, 999, 60)
    path = tmp_path / "marks.csv"
    pd.DataFrame({"mass": [cell.format(value) for value in digits], "gas": FRAME.gas}).to_csv(
        path, sep=sep, index=False
    )
    with pytest.raises(ValueError, match=r"marks.csv, row 2, column 'mass'.*--decimal"):
        read(path)
    mark, other = (",", ".") if "," in cell else (".", ",")
    np.testing.assert_allclose(read(path, options={"decimal": mark}).X_source[:, 0], 1 + digits / 1000)
    np.testing.assert_allclose(read(path, options={"decimal": other}).X_source[:, 0], 1000 + digits)


def test_encodings(read, tmp_path):
    text = TEXT.replace("éthanol", "этанол").replace("Zürich", "Москва")
    path = write(tmp_path / "cyrillic.csv", text.encode("cp1251"))
    with pytest.raises(ValueError, match="--encoding"):
        read(path)
    assert "этанол" in read(path, options={"encoding": "cp1251"}).y_source
    with pytest.raises(ValueError, match="no encoding 'klingon'"):
        read(path, options={"encoding": "klingon"})


def test_the_only_accent_may_come_late(read, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_SCAN_BYTES", 100)
    text = TEXT.replace("é", "e").replace("ü", "u") + "99999,1.5,1.5,1,north,crème\n"
    assert read(write(tmp_path / "late.csv", text.encode("cp1252"))).y_source[-1] == "crème"


def test_labels_that_look_like_fractions_stay_as_typed(read):
    frame = FRAME.assign(gas=FRAME.gas.map({"éthanol": "1.10", "007": "1.1", "NA": "2.50"}))
    assert set(read(frame).y_source) == set(read(frame).y_target) == {"1.10", "1.1", "2.50"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "".join([*LINES[:5], "\n", " \n", "9,about 5,1,1,north,NA\n", *LINES[5:]]),
            "row 8, column 'resistance': 'about 5'",
        ),
        ("Title\n" + TEXT + "9,inf,1,1,north,NA\n", "row 63, column 'resistance': the value is infinite"),
        (TEXT + '9,"12,5",1,1,north,NA\n', "pass --decimal ','"),
        (TEXT[:-15], "row 61: 3 cells where the header has 6"),
        (TEXT.replace(",007\n", ',"007\n', 1), "row 22, column 'gas': a quotation mark is never closed"),
        (TEXT.replace("slope", "count"), "more than one column is named 'count'"),
        (LINES[0], "has no rows"),
        ("\n\n", "is empty"),
        ("", "is empty"),
        (b"PK\x03\x04\x00\x00" * 9, "is not plain text"),
    ],
    ids=range(10),
)
def test_faults_are_named(content, message, read, tmp_path):
    with pytest.raises(ValueError, match=f"bad.csv.*{re.escape(message)}"):
        read(write(tmp_path / "bad.csv", content))


def test_sheets(read, clean, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Readings follow"]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="March", index=False)
    assert_same(read(path), read(clean))
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as book:
        FRAME[:7].to_excel(book, sheet_name="April", index=False)
    with pytest.raises(ValueError, match=r"sheets 'March', 'April'. Name one"):
        read(path)
    assert len(read(f"{path}:March", f"{path}:april").X_target) == 7
    with pytest.raises(ValueError, match="no sheet 'May'"):
        read(f"{path}:May")


def test_a_workbook_with_numbers_both_typed_and_as_text(read, clean, tmp_path):
    frame = FRAME.astype({"slope": object})
    frame.loc[::2, "slope"] = [str(value).replace(".", ",") for value in frame.slope[::2]]
    frame.to_excel(tmp_path / "mixed.xlsx", index=False)
    assert_same(read(tmp_path / "mixed.xlsx"), read(clean))


def test_large_parquet_is_read_by_column_and_stays_float32(read, tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "_WHOLE_CELLS", 0)
    frame = FRAME.astype({"resistance": "float32", "slope": "float32", "count": "int16"})
    frame.to_parquet(tmp_path / "parts", partition_cols=["gas"])
    task = read(tmp_path / "parts")
    assert task.X_source.dtype == np.float32
    by_id = frame.set_index("sample").loc[task.ids["sample"].to_pylist()]
    np.testing.assert_array_equal(task.X_target[:, 1], by_id.slope)
    assert task.y_source.tolist() == by_id.gas.tolist()


def test_parquet_with_a_column_of_embeddings(read, tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 5)).astype("float32")
    path = tmp_path / "vectors.parquet"
    pyarrow.parquet.write_table(
        pa.table({"id": range(60), "vector": list(X), "gas": FRAME.gas}), path, row_group_size=25
    )
    task = read(path)
    np.testing.assert_array_equal(task.X_target, X, strict=True)
    assert list(task.ids) == ["id"]
    pyarrow.parquet.write_table(pa.table({"vector": [*X[:59], X[59, :2]], "gas": FRAME.gas}), path)
    with pytest.raises(ValueError, match="row 60: a list of 2 features"):
        read(path)


@pytest.mark.parametrize(
    "suffix", [".xlsx", ".xls", ".parquet", ".npy", ".npz", ".mat", ".svm", ".csv.gz", ".pdf"]
)
def test_a_foreign_file_is_refused(suffix, read, tmp_path):
    with pytest.raises(ValueError, match=f"foreign{suffix}"):
        read(write(tmp_path / f"foreign{suffix}", TEXT))


@pytest.mark.parametrize("name", ["cut.xlsx", "cut.parquet", "cut.csv.gz"])
def test_a_truncated_file_is_refused(name, read, tmp_path):
    path = tmp_path / name
    {".xlsx": FRAME.to_excel, ".parquet": FRAME.to_parquet, ".gz": FRAME.to_csv}[path.suffix](path)
    with pytest.raises(ValueError, match=f"{name}.*cut short"):
        read(write(path, path.read_bytes()[:-40]))


def test_files_that_unpack_past_the_limit_are_refused(read, tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHIFT_MAX_UNPACKED_GB", "0.001")
    with zipfile.ZipFile(tmp_path / "huge.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(5_000_000))
    write(tmp_path / "huge.csv.gz", gzip.compress(b"1,2\n" * 2_000_000))
    pyarrow.parquet.write_table(
        pa.table({"a": np.zeros(5_000_000, "int8")}), tmp_path / "huge.parquet", compression="zstd"
    )
    for name in ("huge.xlsx", "huge.csv.gz", "huge.parquet"):
        with pytest.raises(ValueError, match=f"{name} unpacks to .* UNSHIFT_MAX_UNPACKED_GB"):
            read(tmp_path / name)


def test_a_sheet_of_billions_of_empty_cells_is_refused(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "gas")
        sheet.write(1_048_575, 16_383, 1)
    with pytest.raises(ValueError, match=r"far\.xlsx"):
        read(tmp_path / "far.xlsx")


def test_percent_and_currency_formats(read):
    counts = FRAME["count"] % 100
    frame = FRAME.assign(
        slope=[f"{value}%" for value in counts], count=[f"${value:,}" for value in FRAME["count"]]
    )
    np.testing.assert_array_equal(
        read(frame).X_source[:, 1:3], np.column_stack([counts / 100, FRAME["count"]])
    )
    frame.loc[3, "slope"] = "12"
    with pytest.raises(ValueError, match="column 'slope'"):
        read(frame)


@pytest.mark.parametrize("last_cell", ["0.5", "n/a"])
def test_a_long_files_measurements_are_parsed_at_once_and_its_labels_stay_as_typed(tmp_path, last_cell):
    rng, path = np.random.default_rng(0), tmp_path / "long.csv"
    frame = pd.DataFrame(rng.normal(size=(3000, 60)).round(5)).add_prefix("x")
    frame = frame.assign(grade=["1.5", "2.50"] * 1500, lot=["3.1", "3.10"] * 1500, last=0.25)
    path.write_text(frame.to_csv(index=False).rstrip().removesuffix("0.25") + last_cell)
    (table,) = delimited.read_delimited(Request(path, verbatim=("grade", "lot")))
    assert pa.types.is_floating(table.column("x0").type) == (last_cell == "0.5")

    task = read_task(path, path, ColumnChoices(label="grade", ids=("lot",)))
    assert np.array_equal(task.X_target[:, :60], frame.iloc[:, :60])
    assert task.y_target.tolist() == frame["grade"].tolist()
    assert task.ids["lot"].to_pylist() == frame["lot"].tolist()
