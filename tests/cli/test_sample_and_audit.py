from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import fails, run
from sensor_tables import read_output, readings

import unshift
from unshift.io import ColumnChoices, images, read_task
from unshift.workflow.audit_files import with_sheet

SOURCE, TARGET = readings(), readings(200, seed=1, shift=0.45)
NUMBERS = ["resistance", "slope", "count"]
ADAPT = "adapt source.csv target.csv --label gas --ignore site"
QUICK, AUTO = f"{ADAPT} --method coral -o p.csv", f"{ADAPT} --shift population"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UNSHIFT_TRACEBACK", raising=False)
    SOURCE.to_csv("source.csv", index=False)


def labelled_sheet(target=TARGET, adapt=QUICK):
    """Adapt to `target`, draw 40 rows into s.csv and fill in their true labels."""
    target.to_csv("target.csv", index=False)
    run(adapt)
    run("sample p.csv --rows 40 -o s.csv")
    return filled("s.csv")


def filled(path):
    sheet = read_output(path)
    sheet["label"] = TARGET.gas.to_numpy()[sheet.row.astype(int) - 1]
    sheet.to_csv(path, index=False)
    return sheet


def figures(command="audit p.csv s.csv"):
    result = run(f"{command} --json")
    return [result["n_scored"], result["accuracy"], *result["accuracy_interval"], *result["shares"]]


def rewrite(path, change):
    change(read_output(path)).to_csv(path, index=False)


def test_the_sheet_is_a_seeded_sample_in_random_order_without_predictions():
    labelled_sheet()
    for name, options in {"a": "--rows 40", "b": "--rows 40 --seed 1", "all": "--rows 999"}.items():
        run(f"sample p.csv {options} -o {name}.csv")
    sheet, everything = read_output("a.csv"), read_output("all.csv")
    assert list(sheet) == ["row", "check", "sample", "label"] and set(sheet.label) == {""}
    assert sheet["sample"].tolist() == TARGET["sample"][sheet.row.astype(int) - 1].tolist()
    assert not sheet.row.astype(int).is_monotonic_increasing
    assert sheet.equals(everything[:40]) and not sheet.equals(read_output("b.csv"))
    assert sorted(everything.row.astype(int)) == list(range(1, 201))


def test_a_sheet_is_never_overwritten():
    labelled_sheet()
    work = Path("s.csv").read_bytes()
    assert "may hold someone's labels" in fails("sample p.csv -o s.csv")
    assert "also an input" in fails(f"{AUTO} --target-labels s.csv -o s.csv")
    assert Path("s.csv").read_bytes() == work


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_command_gives_what_python_gives(suffix):
    sheet = labelled_sheet()
    run(f"{QUICK} --probabilities -o all.{suffix}")
    model = unshift.CORAL().adapt(SOURCE[NUMBERS], SOURCE.gas, TARGET[NUMBERS])
    result = unshift.audit(model, TARGET.gas.where(TARGET["sample"].isin(sheet["sample"])))
    expected = [40, result.accuracy, *result.accuracy_interval, *result.shares]
    assert figures(f"audit all.{suffix} s.csv") == pytest.approx(expected, abs=1e-4)
    assert figures()[:4] == pytest.approx(expected[:4], abs=1e-4)
    assert figures()[4:] != pytest.approx(expected[4:], abs=1e-4)
    assert f"Accuracy: {result.accuracy:.1%}" in run("audit p.csv s.csv")


def test_rearranged_predictions_are_read_alike_and_stay_off_the_sheet():
    labelled_sheet(adapt=f"{QUICK} --probabilities")
    expected = figures()
    order = ["sample", "confidence", "probability_007", "probability_NA", "probability_éthanol", "prediction"]
    rewrite("p.csv", lambda table: table[order].rename(columns=str.upper))
    assert figures() == expected
    run("sample p.csv -o new.csv")
    assert list(read_output("new.csv")) == ["row", "check", "SAMPLE", "label"]
    rewrite("p.csv", lambda table: table.drop(columns="PROBABILITY_NA"))
    assert "only confidence was used" in run("audit p.csv s.csv")


def as_excel_has_it(sheet):
    labels = sheet.label.replace({"007": 7, "éthanol": "Éthanol "})
    return sheet.assign(row=sheet.row.astype(int), sample=sheet["sample"].astype(int), label=labels)


SAVED = {
    "reordered.csv": lambda sheet, path: sheet.iloc[::-1, ::-1].assign(note="ok").to_csv(path),
    "repeated.csv": lambda sheet, path: pd.concat([sheet, sheet[:5]]).to_csv(path, index=False),
    "gaps.csv": lambda sheet, path: sheet.reindex([-1, *range(20), -2, *range(20, 40)]).to_csv(
        path, index=False
    ),
    "only-ids.csv": lambda sheet, path: sheet[["sample", "label"]].to_csv(path, index=False),
    "no-ids.csv": lambda sheet, path: sheet.drop(columns="sample").to_csv(path, index=False),
    "bom.csv": lambda sheet, path: sheet.to_csv(path, index=False, encoding="utf-8-sig"),
    "german.csv": lambda sheet, path: as_excel_has_it(sheet).to_csv(path, sep=";", encoding="cp1252"),
    "book.xlsx": lambda sheet, path: as_excel_has_it(sheet).to_excel(path, startrow=2, index=False),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.slow(keep="^reordered\\.csv$")
def test_a_sheet_gives_one_result_however_it_is_saved(name):
    SAVED[name](labelled_sheet(), name)
    assert figures(f"audit p.csv {name}") == figures()


@pytest.mark.parametrize(
    ("ids", "rewritten"),
    [
        ([str(10**17 + 250 * row) for row in range(200)], lambda cell: "1E+17"),
        ([str(10**17 + 250 * row) for row in range(200)], lambda cell: cell[:15] + "000"),
        (pd.date_range("2024-01-01", periods=200).astype(str), lambda cell: f"{pd.Timestamp(cell):%d.%m.%y}"),
        ([f"={row}" for row in range(200)], lambda cell: cell.removeprefix("'")),
    ],
)
@pytest.mark.slow(keep="^ids0-<lambda>$")
def test_identifiers_that_a_spreadsheet_rewrote(ids, rewritten):
    sheet = labelled_sheet(TARGET.assign(sample=ids))
    sheet.assign(sample=sheet["sample"].map(rewritten)).to_csv("excel.csv", index=False)
    assert figures("audit p.csv excel.csv") == figures()
    run(f"{AUTO} --target-labels excel.csv -o taught.csv")
    assert set(np.flatnonzero(read_output("taught.csv").label_given == "1") + 1) == set(map(int, sheet.row))


def test_a_partly_filled_sheet():
    sheet = labelled_sheet()
    sheet[:25].to_csv("short.csv", index=False)
    sheet.assign(label=[*sheet.label[:25], "?", *[""] * 14]).to_csv("s.csv", index=False)
    assert figures() == figures("audit p.csv short.csv") and figures()[0] == 25
    assert "15 rows without a label" in run("audit p.csv s.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.assign(label=""), "no labels yet"),
        (lambda sheet: sheet.drop(columns="label"), "no column 'label'"),
        (lambda sheet: sheet[["label"]].assign(who="me"), "no column 'row'"),
        (lambda sheet: pd.concat([sheet, sheet[:1].assign(label="x")]), "row 42, column 'label': 'x' contra"),
        (lambda sheet: sheet.assign(sample=np.roll(sheet["sample"], 1)), "only some columns sorted"),
        (lambda sheet: sheet.assign(row=999, sample="?"), "no row '999'"),
    ],
)
def test_a_spoilt_sheet_is_refused(change, message):
    change(labelled_sheet()).to_csv("s.csv", index=False)
    assert message in fails("audit p.csv s.csv")


def test_sorted_predictions_are_matched_by_identifier_and_others_are_refused():
    labelled_sheet()
    expected = figures()
    rewrite("p.csv", lambda table: table.sort_values("confidence"))
    assert figures() == pytest.approx(expected)
    rewrite("p.csv", lambda table: table[1:])
    assert "drawn from 200 predictions, but p.csv has 199" in fails("audit p.csv s.csv")
    readings(200, seed=2).to_csv("target.csv", index=False)
    run(QUICK)
    assert "from another target" in fails("audit p.csv s.csv")
    assert "from another target" in fails(f"{AUTO} --target-labels s.csv -o p.csv")
    assert "lacks the columns 'prediction'" in fails("audit s.csv p.csv")


@pytest.mark.parametrize("method", ["coral", "nn"])
@pytest.mark.slow(keep="^coral$")
def test_without_identifiers_the_order_must_hold(method):
    target = TARGET.drop(columns="sample").astype({"count": float})
    target.loc[[0, 3, 199], NUMBERS] = None
    sheet = labelled_sheet(target, f"{QUICK} --method {method}")
    predictions = read_output("p.csv", skip_blank_lines=False).prediction
    result = run("audit p.csv s.csv --json")
    assert result["n_rows"] == 197
    assert result["n_right"] == np.sum(predictions.to_numpy()[sheet.row.astype(int) - 1] == sheet.label)
    run(f"{AUTO} --target-labels s.csv -o taught.csv")
    assert set(np.flatnonzero(read_output("taught.csv").label_given == "1") + 1) == set(map(int, sheet.row))
    lines = Path("p.csv").read_text("utf-8").splitlines()
    Path("p.csv").write_text("\n".join([*lines[:5], *lines[5:-1][::-1], lines[-1]]), "utf-8")
    assert "sorted or replaced" in fails("audit p.csv s.csv")


def test_sorted_predictions_without_identifiers_are_not_sampled():
    labelled_sheet()
    rewrite("p.csv", lambda table: table.drop(columns="sample").sort_values("confidence", key=pd.to_numeric))
    assert "sorted by confidence" in fails("sample p.csv -o new.csv")


def test_an_identifier_may_be_named_as_a_column_of_the_sheet():
    sheet = labelled_sheet(TARGET.rename(columns={"sample": "Label"}), f"{QUICK} --id Label")
    assert list(sheet) == ["row", "check", "Label (input)", "label"]
    assert figures()[0] == 40


def test_labels_that_are_no_class():
    sheet = labelled_sheet()
    expected = figures()
    sheet.assign(label=sheet.label.replace("NA", "argon")).to_csv("s.csv", index=False)
    result = run("audit p.csv s.csv --json")
    assert (
        result["other_labels"] == {"argon": (sheet.label == "NA").sum()} and result["accuracy"] < expected[1]
    )
    assert figures("audit p.csv s.csv --unknown NA") == expected
    assert run("audit p.csv s.csv --unknown new --json")["shares"][-1] == pytest.approx(
        result["other_share"], abs=0.05
    )
    assert "column 'label': 'argon' is none of" in fails(f"{AUTO} --target-labels s.csv -o p.csv")
    task = with_sheet(read_task("source.csv", "target.csv", ColumnChoices("gas")), "s.csv", False, "new")[0]
    assert task.y_target[sheet.row.astype(int) - 1].tolist() == sheet.label.replace("NA", "new").tolist()


def test_labels_that_may_be_either_of_two_classes():
    SOURCE.replace("NA", "07").to_csv("source.csv", index=False)
    labelled_sheet().assign(label="7").to_csv("s.csv", index=False)
    assert "row 2, column 'label': '7' may be any of the classes" in fails("audit p.csv s.csv")
    rewrite("p.csv", lambda table: table.replace("07", "7"))
    assert "may be '007' without its zeros" in run("audit p.csv s.csv")


def test_adapt_learns_from_the_sheet_and_those_rows_are_never_scored():
    sheet = labelled_sheet(adapt=f"{AUTO} -o p.csv")
    before = read_output("p.csv")
    summary = run(f"{AUTO} --target-labels s.csv -o p.csv --save model --json")
    after, on_sheet = read_output("p.csv"), TARGET["sample"].isin(sheet["sample"])
    assert "label_given" not in before and after.label_given.eq("1").equals(on_sheet)
    assert after.prediction[on_sheet].eq(TARGET.gas[on_sheet]).all()
    right = after.prediction.eq(TARGET.gas)[~on_sheet].mean()
    assert (summary["scored_rows"], summary["accuracy"]) == (160, right)
    assert right > before.prediction.eq(TARGET.gas)[~on_sheet].mean()
    assert "--target-labels" not in unshift.io.load_saved("model").command

    run("predict model target.csv -o again.csv")
    for predictions in ("p.csv", "again.csv"):
        assert "given every one of these labels" in fails(f"audit {predictions} s.csv")
    run("sample p.csv --rows 999 -o rest.csv")
    rest = filled("rest.csv")
    assert len(rest) == 160
    pd.concat([sheet, rest]).to_csv("both.csv", index=False)
    assert figures("audit p.csv both.csv") == pytest.approx([160, right, right, right, 0.335, 0.33, 0.335])


def test_the_sheet_joins_and_overrules_the_targets_own_labels():
    sheet = labelled_sheet(TARGET.assign(gas=["NA"] * 30 + [""] * 170))
    summary = run(f"{AUTO} --target-labels s.csv --train-on-target-labels -o p.csv --json")
    on_sheet, output = TARGET["sample"].isin(sheet["sample"]), read_output("p.csv")
    assert output.label_given.eq("1").equals(on_sheet | (TARGET.index < 30))
    assert output.prediction[:30].eq("NA").equals(~on_sheet[:30])
    assert summary["accuracy"] is None and any("overrules" in note for note in summary["notes"])
    assert "--method auto only" in fails(f"{QUICK} --target-labels s.csv")


def test_unreadable_images_keep_their_place(monkeypatch):
    def embed_images(folder, backbone, **_):
        frame = SOURCE if folder.name == "old" else TARGET
        names = np.array([f"{name}.jpg" for name in frame["sample"]])
        classes = frame.gas.to_numpy(str) if folder.name == "old" else np.full(200, "monday")
        lost = {"0.jpg": "cut short", "01100-b.jpg": "cut short"}
        return images.ImageFeatures(folder, backbone, frame[NUMBERS].to_numpy(), classes, names, lost)

    monkeypatch.setattr(images, "embed_images", embed_images)
    for name in ("old", "new"):
        Path(name).mkdir()
    run("adapt old new --method nn -o p.csv")
    assert run("sample p.csv --rows 999 -o s.csv --json")["rows"] == 200
    truth = dict(zip(TARGET["sample"] + ".jpg", TARGET.gas, strict=True))
    rewrite("s.csv", lambda sheet: sheet.assign(label=sheet.image.map(truth))[:40])
    assert "2 rows without a prediction" in run("audit p.csv s.csv")
    run("adapt old new --shift population --target-labels s.csv -o p.csv")
    given = read_output("p.csv").query("label_given == '1'")
    assert dict(zip(given.image, given.prediction, strict=True)) == {
        name: truth[name] for name in read_output("s.csv").image
    }
