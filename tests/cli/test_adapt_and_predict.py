import errno
import gc
import os
import shlex
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from commands import fails, run
from sensor_tables import read_output, readings
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import unshift
from unshift.io import FileTask, arrays, columnar, delimited, images, svmlight

SOURCE, TARGET = readings(), readings(seed=1, shift=0.3)
NUMBERS = ["resistance", "slope", "count"]
ADAPT = "adapt source.csv target.csv --label gas --method cdda --output out.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UNSHIFT_TRACEBACK", raising=False)
    SOURCE.to_csv("source.csv", index=False)
    TARGET.to_csv("target.csv", index=False)
    return tmp_path


def test_the_command_gives_what_python_gives():
    summary = run(f"{ADAPT} --ignore site --set n_iter=3 --json")
    model = unshift.CDDA(n_iter=3).adapt(SOURCE[NUMBERS], SOURCE.gas, TARGET[NUMBERS])
    output = read_output("out.csv")
    assert list(output) == ["sample", "prediction", "confidence"]
    assert output["sample"].tolist() == TARGET["sample"].tolist()
    assert output.prediction.tolist() == model.target_labels_.tolist()
    np.testing.assert_allclose(output.confidence.astype(float), model.target_proba_.max(axis=1), atol=1e-4)
    assert summary["accuracy"] == (output.prediction == TARGET.gas).mean()
    assert summary["predicted"] == output.prediction.value_counts().to_dict()


def test_the_default_method_and_its_summary():
    text = run("adapt source.csv target.csv --label gas -o out.csv --save model --report report.html")
    assert isinstance(unshift.load("model"), unshift.AutoAdapter)
    for expected in ("Labelled 60 rows", "four times in five", "categories: 'site'", "to report.html"):
        assert expected in text
    assert "unshift adapt source.csv target.csv --label gas" in Path("report.html").read_text("utf-8")


@pytest.mark.slow
def test_target_labels_only_score_unless_asked():
    command = "adapt source.csv target.csv --label gas -o out.csv --json"
    TARGET.drop(columns="gas").to_csv("target.csv", index=False)
    assert run(command)["accuracy"] is None
    unlabelled = Path("out.csv").read_bytes()
    TARGET.assign(gas=np.roll(TARGET.gas, 20)).to_csv("target.csv", index=False)
    assert run(command)["accuracy"] < 0.2
    assert Path("out.csv").read_bytes() == unlabelled
    assert run(f"{command} --train-on-target-labels")["accuracy"] is None
    assert Path("out.csv").read_bytes() != unlabelled


def test_markup_in_the_data_stays_text_in_the_report():
    markup = "<script>alert(1)</script>"
    for name, frame in (("source.csv", SOURCE), ("target.csv", TARGET)):
        frame = frame.replace("NA", markup).assign(sample=frame["sample"] + markup)
        frame.rename(columns={"site": markup}).to_csv(name, index=False)
    run(f"{ADAPT} --report report.html")
    page = Path("report.html").read_text("utf-8")
    assert markup not in page
    assert "&lt;script&gt;alert(1)" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--output ./target.csv", "also an input"),
        ("--save source.csv", "also an input"),
        ("--features-out out.csv", "also another output"),
        ("--save nowhere/model", "there is no folder nowhere"),
        ("--output out.doc", "end the name in one of .csv"),
        ("--report report.pdf", "end the name in one of .html"),
        ("--set depth=3", "cdda has no parameter 'depth'"),
        ("--set n_iter", "NAME=VALUE"),
        ("--method magic", "Unknown method 'magic'"),
        ("--delimiter ab", "one character"),
        ("--train-on-target-labels", "--method auto only"),
    ],
)
def test_mistakes_are_caught_before_the_fit(options, message, monkeypatch, folder):
    monkeypatch.setattr(FileTask, "fit", lambda *_: pytest.fail("the fit began"))
    assert message in fails(f"{ADAPT} {options}")
    assert sorted(path.name for path in folder.iterdir()) == ["source.csv", "target.csv"]


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (full_disk, "model: No space left on device"),
        (lambda *_, **__: signal.raise_signal(signal.SIGINT), "Aborted"),
        (lambda *_, **__: signal.raise_signal(signal.SIGTERM), "Aborted"),
    ],
)
def test_a_late_failure_publishes_nothing(failure, message, monkeypatch):
    Path("out.csv").write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", failure)
    assert message in fails(f"{ADAPT} --save model --features-out features.csv")
    assert sorted(os.listdir()) == ["out.csv", "source.csv", "target.csv"]
    assert Path("out.csv").read_text() == "old"


def test_adapted_features_in_each_format():
    for suffix in ("npz", "npy", "mat", "parquet"):
        run(f"{ADAPT} --ignore site --save model --features-out features.{suffix}")
    run("predict model target.csv -o new.csv --features-out new.parquet")
    model = unshift.load("model")
    source, target = model.transform(SOURCE[NUMBERS], sample_domain=1), model.transform(TARGET[NUMBERS])
    table = pd.read_parquet("features.parquet")
    assert table.domain.tolist() == ["source"] * 60 + ["target"] * 60
    assert table.label[:60].tolist() == SOURCE.gas.tolist()
    assert table["sample"][60:].tolist() == TARGET["sample"].tolist()
    with np.load("features.npz") as npz:
        for found, expected in (
            (table.filter(like="feature_"), np.vstack([source, target])),
            (npz["X_source"], source),
            (np.load("features.npy"), target),
            (scipy.io.loadmat("features.mat")["X_target"], target),
            (pd.read_parquet("new.parquet").filter(like="feature_"), target),
        ):
            np.testing.assert_allclose(found, expected, atol=1e-9)
    assert run("adapt features.mat --method nn -o again.csv --json")["rows"] == 60


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "npy", "svm"])
@pytest.mark.slow(keep="^csv$")
def test_predict_in_blocks_repeats_adapt(suffix, monkeypatch):
    target = readings(700, seed=1, shift=0.3)
    if suffix in ("npy", "svm"):
        target = target[NUMBERS]
        np.save("data.npy", target)
        dump_svmlight_file(target.to_numpy(), np.zeros(700), "data.svm", zero_based=False)
    else:
        target.loc[[5, 650], "slope"] = None
        target.to_parquet("data.parquet")
        target.to_excel("data.xlsx", index=False)
        target.iloc[:, ::-1].to_csv("data.csv", sep=";", decimal=",", index=False)
    target.to_csv("target.csv", index=False)
    adapted = run(f"{ADAPT} --ignore site --save model --json")
    for module in (arrays, columnar, delimited, svmlight):
        monkeypatch.setattr(module, "BLOCK_CELLS", 300)
    sizes, real = [], unshift.CDDA.predictions

    def predictions(self, X=None, ids=None):
        sizes.append(0 if X is None else X.shape[0])
        return real(self, X, ids)

    monkeypatch.setattr(unshift.CDDA, "predictions", predictions)

    predicted = run(f"predict model data.{suffix} -o new.csv --json")
    assert Path("new.csv").read_text("utf-8") == Path("out.csv").read_text("utf-8")
    assert 0 < max(sizes) <= 100 or suffix == "xlsx"
    assert not predicted["drift"]["drifted"]
    for field in ("rows", "predicted", "accuracy", "mean_confidence"):
        assert predicted[field] == adapted[field]


def test_a_bad_row_late_in_the_stream_is_named_and_nothing_is_written(monkeypatch):
    run(f"{ADAPT} --save model")
    lines = readings(700).to_csv(index=False).splitlines()
    Path("data.csv").write_text("\n".join([*lines[:300], " ", *lines[300:], "1,2,x,4,north,NA"]), "utf-8")
    monkeypatch.setattr(delimited, "BLOCK_CELLS", 300)
    assert "data.csv, row 703, column 'slope'" in fails("predict model data.csv -o new.csv")
    assert not Path("new.csv").exists()
    assert "also an input" in fails("predict model data.csv -o model")


def test_drift_is_reported_with_a_command_that_works():
    run(f"{ADAPT} --ignore site --set n_iter=2 --set kernel=none --save model.unshift")
    readings(seed=2, shift=3).to_csv("next week.csv", index=False)
    text = run("predict model.unshift 'next week.csv' -o new.csv")
    assert "has drifted" in text and "column 'resistance' is higher" in text and "poor" not in text
    run(next(line for line in text.splitlines() if "unshift sample" in line).removeprefix("  unshift "))
    assert len(read_output("new-sheet.csv")) == 60
    command = next(line for line in text.splitlines() if line.startswith("  unshift adapt"))
    run(command.removeprefix("  unshift "))
    assert (unshift.load("model-new.unshift").n_iter, unshift.load("model-new.unshift").n_features_in_) == (
        2,
        3,
    )
    assert not run("predict model-new.unshift 'next week.csv' -o new.csv --json")["drift"]["drifted"]


@pytest.mark.parametrize("as_arrays", [False, True])
def test_predict_with_a_model_saved_from_python(as_arrays):
    Xs, Xt = (frame[NUMBERS].to_numpy() if as_arrays else frame[NUMBERS] for frame in (SOURCE, TARGET))
    model = unshift.JDA().adapt(Xs, np.arange(60) // 20, Xt)
    unshift.save(model, "model")
    TARGET[["sample", *NUMBERS]].to_csv("data.csv", index=False)
    assert "Drift was not checked" in run("predict model data.csv -o new.parquet --id sample")
    assert pd.read_parquet("new.parquet").prediction.tolist() == model.target_labels_.tolist()
    TARGET[NUMBERS].assign(slope=None).to_csv("data.csv", index=False)
    assert "row 2, column 'slope': the cell is empty" in fails("predict model data.csv -o new.csv")


def test_gas_drift_gives_one_result_however_it_is_saved(data_folder):
    files = [data_folder / "gas-drift" / f"batch{number}.dat" for number in (1, 4)]
    run(f"adapt {shlex.join(map(str, files))} --method cdda -o clean.csv")
    ways = {
        "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
        "german.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
        "unicode.txt": lambda frame, path: frame.to_csv(
            path, sep="\t", encoding="utf-16", lineterminator="\r\n"
        ),
        "book.xlsx": lambda frame, path: frame.to_excel(path, startrow=2),
        "table.parquet": lambda frame, path: frame.to_parquet(path),
    }
    for name, save in ways.items():
        for side, file in zip("st", files, strict=True):
            X, y = load_svmlight_file(str(file))
            save(pd.DataFrame(X.toarray()).add_prefix("Maß ").assign(gas=y.astype(int)), f"{side}-{name}")
        run(f"adapt s-{name} t-{name} --label gas --method cdda -o out.csv")
        assert read_output("out.csv").prediction.tolist() == read_output("clean.csv").prediction.tolist(), (
            name
        )


def test_predict_reads_a_partitioned_folder():
    run(f"{ADAPT} --save model")
    TARGET.to_parquet("parts", partition_cols=["site"])
    run("predict model parts -o new.csv")
    pd.testing.assert_frame_equal(
        read_output("new.csv").sort_values("sample", ignore_index=True), read_output("out.csv")
    )


def test_the_summary_says_when_a_saved_model_holds_rows():
    assert "holds rows of your data" in run(f"{ADAPT} --save model")
    assert "holds rows of your data" not in run(f"{ADAPT} --save model --method spl")


def test_folders_of_images(monkeypatch):
    def embed_images(folder, backbone, **_):
        frame = SOURCE if folder.name == "old" else TARGET
        names = np.array([f"{name}.jpg" for name in frame["sample"]])
        classes = frame.gas.to_numpy(str) if folder.name == "old" else np.full(60, "monday")
        backbones.append(backbone)
        return images.ImageFeatures(
            folder, backbone, frame[NUMBERS].to_numpy(), classes, names, {"0.jpg": "cut short"}
        )

    backbones = []
    monkeypatch.setattr(images, "embed_images", embed_images)
    for name in ("old", "new"):
        Path(name).mkdir()
    summary = run("adapt old new --method nn --backbone some/model -o out.csv --save model --json")
    assert (summary["accuracy"], summary["unreadable"]) == (None, {"0.jpg": "cut short"})
    assert read_output("out.csv").iloc[0].tolist() == ["0.jpg", "", "", "cut short"]
    run("predict model new -o again.csv")
    assert Path("again.csv").read_bytes() == Path("out.csv").read_bytes()
    assert backbones == ["some/model"] * 3


NO_TRACEBACK = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@pytest.mark.parametrize(
    "suffix", ["csv", pytest.param("xlsx", marks=NO_TRACEBACK), "parquet", "npy", "npz", "mat"]
)
@pytest.mark.slow(keep="^csv$")
def test_running_out_of_space_in_each_format(suffix, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the limit would cut such files short
    readings(2000, seed=1).to_csv("target.csv", index=False)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        message = fails(f"{ADAPT} --method nn --features-out features.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    gc.collect()
    assert f"Error: features.{suffix}: " in message
    assert sorted(os.listdir()) == ["source.csv", "target.csv"]
