import struct
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from click.testing import CliRunner
from sklearn.datasets import dump_svmlight_file

from unshift.cli import main
from unshift.encoding.encoder import Repairs
from unshift.io import ColumnChoices, predict_file, read_task
from unshift.io.readers import read_blocks
from unshift.io.table import Request

RANDOM = np.random.default_rng(0)
XS, XT = RANDOM.random((12, 5)), RANDOM.random((9, 5))
YS, YT = np.arange(12) % 2 * 2.0 - 1, np.arange(9) % 2 * 2.0 - 1
WORDS = [str(int(label)) for label in YS]


def dense(X):
    return X.toarray() if scipy.sparse.issparse(X) else X


def save_hdf5(path, variables):
    """Write the layout of MATLAB's version 7.3."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if scipy.sparse.issparse(value):
                matrix, node = scipy.sparse.csc_array(value), file.create_group(name)
                node.update(data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8"))
                node.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
            elif value.dtype == object:
                texts = [
                    file.create_dataset(f"#refs#/{name}{row}", data=[[ord(c)] for c in text], dtype="u2")
                    for row, text in enumerate(value)
                ]
                for text in texts:
                    text.attrs["MATLAB_class"] = np.bytes_("char")
                file.create_dataset(name, data=[[text.ref for text in texts]], dtype=h5py.ref_dtype)
                file[name].attrs["MATLAB_class"] = np.bytes_("cell")
            else:
                file[name] = np.atleast_2d(value.T)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def column(values):
    return scipy.sparse.csc_array(values[:, None])


PAIRS = {
    "features by rows": {"X_src": XS.T, "Y_src": YS[:, None], "X_tar": XT.T, "Y_tar": YT[:, None]},
    "sparse": {
        "Xs": scipy.sparse.csc_array(XS.T),
        "Ys": column(YS),
        "Xt": scipy.sparse.csc_array(XT.T),
        "Yt": column(YT),
    },
    "no target labels": {"Xs": XS.T, "Ys": YS, "Xt": XT.T},
    "labels in cells": {"source_X": XS, "source_y": np.array(WORDS, dtype=object), "target_X": XT},
}
SINGLES = {
    "fts": {"fts": XS, "labels": YS[:, None]},
    "beside another vector": {"fea": XS, "gnd": YS, "img": np.arange(12.0)},
    "axes of length one": {"resnet50_features": XS[:, :, None, None], "labels": YS[None]},
    "unusual names": {"A": XS.T, "b": YS},
}


@pytest.mark.parametrize("save", [scipy.io.savemat, save_hdf5])
@pytest.mark.parametrize("layout", PAIRS)
def test_both_domains_in_one_matlab_file(layout, save, tmp_path):
    path = tmp_path / "pair.mat"
    save(path, PAIRS[layout])
    for task in (read_task(path), read_task(path, path)):
        np.testing.assert_array_equal(dense(task.X_source), XS)
        np.testing.assert_array_equal(dense(task.X_target), XT)
        assert task.y_source.tolist() == WORDS
        assert (task.y_target is None) == (len(PAIRS[layout]) == 3)
        assert scipy.sparse.issparse(task.X_source) == (layout == "sparse")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_hdf5, None])
@pytest.mark.parametrize("layout", SINGLES)
def test_one_domain_a_file(layout, save, tmp_path):
    path = tmp_path / ("one.mat" if save else "one.npz")
    save(path, SINGLES[layout]) if save else np.savez(path, **SINGLES[layout])
    task = read_task(path, path)
    np.testing.assert_array_equal(task.X_source, XS)
    np.testing.assert_array_equal(task.X_target, XS)
    assert task.y_source.tolist() == WORDS
    with pytest.raises(ValueError, match="Give a source and a target"):
        read_task(path)


def test_a_matlab_struct(tmp_path):
    scipy.io.savemat(tmp_path / "struct.mat", {"set": {"X": XS, "y": YS, "note": "made up"}})
    np.testing.assert_array_equal(read_task(tmp_path / "struct.mat", tmp_path / "struct.mat").X_source, XS)


def test_unclear_variables_are_listed_and_can_be_named(tmp_path):
    path = tmp_path / "unclear.mat"
    scipy.io.savemat(path, {"A": XS, "B": XT.T, "u": YS, "v": -YS})
    with pytest.raises(ValueError, match=r"which variable holds the features.*A \(12 x 5\), B \(5 x 9\)"):
        read_task(path, path)
    with pytest.raises(ValueError, match="which variable holds the labels"):
        read_task(f"{path}:A", f"{path}:B")
    for task in (
        read_task(f"{path}:A,u", f"{path}:B.T"),
        read_task(f"{path}:A", f"{path}:B", ColumnChoices("u")),
    ):
        assert task.y_source.tolist() == WORDS
        np.testing.assert_array_equal(task.X_target, XT)


def test_a_square_matlab_matrix_is_asked_about(tmp_path):
    path = tmp_path / "square.mat"
    scipy.io.savemat(path, {"X": XS[:5], "y": YS[:5]})
    with pytest.raises(ValueError, match="is square"):
        read_task(path, path)
    np.testing.assert_array_equal(read_task(f"{path}:X.T,y", f"{path}:X").X_source, XS[:5].T)


def test_npy_is_mapped_and_takes_a_file_of_labels(tmp_path):
    path, labels = tmp_path / "X.npy", tmp_path / "y.npy"
    np.save(path, XS.astype("float32"))
    np.save(labels, YS)
    task = read_task(path, path, ColumnChoices(str(labels)))
    assert isinstance(task.X_source, np.memmap)
    assert task.X_target.dtype == np.float32
    assert task.y_source.tolist() == WORDS
    with pytest.raises(ValueError, match=r"--label labels\.npy"):
        read_task(path, path)
    np.save(labels, YT)
    with pytest.raises(ValueError, match="9 labels for the 12 rows"):
        read_task(path, path, ColumnChoices(str(labels)))


def test_pickled_arrays_are_never_opened(tmp_path):
    np.savez(tmp_path / "objects.npz", X=XS, y=np.array(WORDS, dtype=object))
    with pytest.raises(ValueError, match="unreadable objects"):
        read_task(tmp_path / "objects.npz", tmp_path / "objects.npz")


def test_wrong_widths_backbones_and_values_are_named(tmp_path):
    source, target = tmp_path / "source.npz", tmp_path / "target.npz"
    np.savez(source, X=XS, y=YS, backbone="one")
    for variables, message in (
        ({"X": XT[:, :4]}, "target.npz has 4 features per row, and the source has 5"),
        ({"X": np.where(XT[2, 3] == XT, np.nan, XT)}, "target.npz, row 3, column 4: nan"),
        ({"X": XT, "backbone": "other"}, "come from other and the source's from one"),
    ):
        np.savez(target, **variables)
        with pytest.raises(ValueError, match=message):
            read_task(source, target)


@pytest.mark.parametrize("zero_based", [True, False])
def test_svmlight_files_that_omit_their_first_and_last_columns(zero_based, tmp_path):
    target = XT * [0, 1, 1, 1, 0]
    dump_svmlight_file(XS, YS, str(tmp_path / "source.dat"), zero_based=zero_based, comment="made up")
    dump_svmlight_file(target, YT, str(tmp_path / "target.txt"), zero_based=zero_based)
    task = read_task(tmp_path / "source.dat", tmp_path / "target.txt")
    np.testing.assert_allclose(task.X_source, XS)
    np.testing.assert_allclose(task.X_target, target)
    assert task.y_source.tolist() == WORDS


@pytest.mark.parametrize("name", ["X.npy", "X.npz", "X.mat", "hdf5.mat"])
def test_a_truncated_file_is_refused(name, tmp_path):
    path = tmp_path / name
    saves = {
        "X.npy": lambda p, v: np.save(p, XS),
        "X.npz": lambda p, v: np.savez(p, **v),
        "X.mat": scipy.io.savemat,
    }
    saves.get(name, save_hdf5)(path, {"y": YS, "X": XS})
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match=f"{name}.*cut short"):
        read_task(path, path)


def test_files_that_unpack_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHIFT_MAX_UNPACKED_GB", "0.001")
    np.savez_compressed(tmp_path / "huge.npz", X=np.zeros((1000, 1000)))
    scipy.io.savemat(tmp_path / "huge.mat", {"X": np.zeros((1000, 1000))}, do_compression=True)
    scipy.io.savemat(tmp_path / "struct.mat", {"set": {"X": np.zeros((1000, 1000))}}, do_compression=True)
    for name in ("huge.npz", "huge.mat", "struct.mat"):
        with pytest.raises(ValueError, match=f"{name} unpacks to"):
            read_task(tmp_path / name, tmp_path / name)


@pytest.mark.parametrize(
    ("files", "source_shape", "target_rows", "n_classes"),
    [
        (["digits/USPS_vs_MNIST.mat"], (1800, 256), 2000, 10),
        (["coil20/COIL_1.mat"], (720, 1024), 720, 20),
        (["reuters/org_vs_people_1.mat"], (1237, 4771), 1208, 2),
        (["surf/dslr_SURF_L10.mat", "surf/webcam_SURF_L10.mat"], (157, 800), 295, 10),
        (["pie-rebuilt/PIE07.mat", "pie-rebuilt/PIE09.mat"], (1629, 1024), 1632, 68),
        (["decaf6/dslr_decaf.mat", "decaf6/webcam_decaf.mat"], (157, 4096), 295, 10),
        (["amazon-reviews/books_400.mat", "amazon-reviews/dvd_400.mat"], (2000, 400), 1999, 2),
        (["office31-resnet50/dslr.npz", "office31-resnet50/webcam.npz"], (498, 2048), 795, 31),
        (["gas-drift/batch1.dat", "gas-drift/batch4.dat"], (445, 128), 161, 6),
    ],
)
def test_files_as_the_field_shares_them(files, source_shape, target_rows, n_classes, data_folder):
    task = read_task(*(data_folder / name for name in files))
    assert task.X_source.shape == source_shape
    assert task.X_target.shape == (target_rows, source_shape[1])
    assert len(set(task.y_source)) == n_classes
    assert set(task.y_target) <= set(task.y_source)


def test_svmlight_files_that_count_differently_are_refused(tmp_path):
    dump_svmlight_file(XS, YS, str(tmp_path / "source.svm"), zero_based=True)
    dump_svmlight_file(XT, YT, str(tmp_path / "target.svm"), zero_based=False)
    with pytest.raises(ValueError, match="from 0 and some from 1"):
        read_task(tmp_path / "source.svm", tmp_path / "target.svm")


def test_the_sources_labels_never_score_a_target_of_the_same_length(tmp_path):
    path = tmp_path / "pair.npz"
    np.savez(path, old=XS, new=XS + 1, kind=YS)
    assert read_task(f"{path}:old", f"{path}:new", ColumnChoices("kind")).y_target is None


def patterned(kind, rows, seed):
    """Return rows whose class shows in whether the odd or the even columns are larger."""
    random, y = np.random.default_rng(seed), np.arange(rows) % 2
    X = random.random((rows, 20)) + 5 * (np.arange(20) % 2 == y[:, None])
    shares = {
        "dense": 1,
        "sparse": 0.4,
        "words": np.tile([0.1, 0.9, 0.8, 0.1, 0.3], 4),
        "blank edges": np.r_[0, np.tile([0.1, 0.9, 0.8], 6), 0],
    }
    return X * (random.random(X.shape) < shares[kind]), y


def svmlight(path, X, y, zero_based, **options):
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, **options)
    return path


def adapted(tmp_path, kind, zero_based):
    files = [svmlight(tmp_path / f"{seed}.svm", *patterned(kind, 200, seed), zero_based) for seed in (0, 1)]
    arguments = ["adapt", *files, "--method", "nn", "-o", tmp_path / "p.csv", "--save", tmp_path / "model"]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output

    def predict(X, y, zero_based, **options):
        data = svmlight(tmp_path / "new.svm", X, y, zero_based, **options)
        predict_file(tmp_path / "model", data, tmp_path / "new.csv")
        return pd.read_csv(tmp_path / "new.csv").prediction.tolist()

    return predict


@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize("kind", ["dense", "sparse", "words"])
def test_predict_reads_svmlight_that_counts_the_other_way(kind, zero_based, tmp_path):
    predict, (X, y) = adapted(tmp_path, kind, zero_based), patterned(kind, 200, 2)
    alike = predict(X, y, zero_based)
    assert (alike == y).mean() > 0.9
    assert predict(X, y, not zero_based) == alike


@pytest.mark.parametrize("zero_based", [True, False])
def test_svmlight_is_not_shifted_when_no_file_uses_its_edge_columns(zero_based, tmp_path):
    predict, (X, y) = adapted(tmp_path, "blank edges", zero_based), patterned("blank edges", 200, 2)
    assert (predict(X, y, zero_based) == y).mean() > 0.9
    with pytest.raises(ValueError, match="may count its columns differently"):
        predict(X, y, not zero_based)
    with pytest.raises(ValueError, match="from 0 and some from 1"):
        read_task(tmp_path / "0.svm", tmp_path / "new.svm")


def test_svmlight_is_compared_with_the_target_when_the_source_differs(tmp_path):
    bump = np.exp(-(((np.arange(20) - 10) / 2.5) ** 2)) * (np.arange(20) > 0)
    rows = [(np.random.default_rng(seed).random((200, 20)) < bump) * 1.0 for seed in (0, 1)]
    source = svmlight(tmp_path / "source.svm", *patterned("dense", 2000, 0), False)
    columns = read_task(source, svmlight(tmp_path / "target.svm", rows[0], np.ones(200), False)).columns
    (block,) = read_blocks(Request(svmlight(tmp_path / "new.svm", rows[1], np.ones(200), True), stream=True))
    with pytest.raises(ValueError, match="may count its columns differently"):
        columns.read(block, Repairs())


def test_svmlight_that_fits_either_way_needs_a_comment(tmp_path):
    predict, (X, y) = adapted(tmp_path, "dense", True), patterned("dense", 50, 2)
    X[:, [0, -1]] = 0
    for zero_based in (True, False):
        with pytest.raises(ValueError, match="# Column indices are zero-based"):
            predict(X, y, zero_based)
        assert predict(X, y, zero_based, comment="made up") == y.tolist()


def test_all_blocks_of_an_svmlight_file_count_alike(tmp_path, monkeypatch):
    predict, (X, y) = adapted(tmp_path, "dense", True), patterned("dense", 50, 2)
    monkeypatch.setattr("unshift.io.svmlight.BLOCK_CELLS", 100)
    assert predict(X * ((np.arange(50) < 10)[:, None] | (np.arange(20) < 19)), y, False) == y.tolist()
    X[:-1, 0] = 0
    assert predict(X, y, True, comment="long " * 1000) == y.tolist()
    assert predict(X, y, True) == y.tolist()


@pytest.mark.parametrize("head", ["# a\n\n# b\n", "  # a\r\n", "\n", "# at 0:30" * 1000 + "\n", "2\n"])
def test_svmlight_is_recognised_below_comments(head, tmp_path):
    path = tmp_path / "data.txt"
    path.write_text(head + "1 1:0.5# first\n2 2:1.5 # at 0:30\n")
    np.testing.assert_array_equal(dense(read_task(path, path).X_source)[-2:], [[0.5, 0], [0, 1.5]])


def matlab_object(name, kind):
    """Return a variable as MATLAB's versions 5 to 7 store a string, a table or a datetime."""

    def element(code, content):
        return struct.pack("=II", code, len(content)) + content + bytes(-len(content) % 8)

    def flags(matlab_class):
        return element(6, struct.pack("=II", matlab_class, 0))

    reference = flags(13) + element(5, struct.pack("=ii", 6, 1)) + element(1, b"") + element(6, bytes(24))
    texts = b"".join(element(1, text.encode()) for text in (name, "MCOS", kind))
    return element(14, flags(17) + texts + element(14, reference))


def test_matlab_objects_are_passed_over_unless_they_are_the_labels(tmp_path):
    path = tmp_path / "objects.mat"
    scipy.io.savemat(path, {"X": XS, "b": YS}, do_compression=True)
    path.write_bytes(path.read_bytes() + matlab_object("when", "datetime") + matlab_object("T", "table"))
    assert read_task(path, path).y_source.tolist() == WORDS
    path.write_bytes(path.read_bytes() + matlab_object("labels", "string"))
    with pytest.raises(ValueError, match=r"labels \(unreadable objects\).*cellstr"):
        read_task(path, path)


@pytest.mark.parametrize("name", ["parabola", "some_functions", "sqr", "testobject_7.4_GLNX86"])
def test_functions_and_objects_that_matlab_wrote_are_passed_over(name, tmp_path):
    written, path = Path(scipy.io.matlab.__file__).parent / f"tests/data/{name}.mat", tmp_path / "a.mat"
    if not written.exists():
        pytest.skip("SciPy was installed without its test data")
    scipy.io.savemat(path, {"X": XS, "y": YS})
    path.write_bytes(path.read_bytes() + written.read_bytes()[128:])
    np.testing.assert_array_equal(read_task(path, path).X_source, XS)


def test_nested_cells_are_passed_over_in_version_7_3(tmp_path):
    path = tmp_path / "nested.mat"
    save_hdf5(path, {"X": XS, "y": np.array(WORDS, dtype=object), "matrix": XT[:, :, None] * XT[0]})
    with h5py.File(path, "r+") as file:
        cells = {"inner": file["matrix"], "outer": "inner", "structs": file.create_group("#refs#/struct")}
        for name, cell in cells.items():
            reference = (file[cell] if isinstance(cell, str) else cell).ref
            file.create_dataset(name, data=[[reference]], dtype=h5py.ref_dtype)
            file[name].attrs["MATLAB_class"] = np.bytes_("cell")
    assert read_task(path, path).y_source.tolist() == WORDS


CUBE, ONE_HOT = RANDOM.random((12, 4, 5)), np.eye(3)[np.arange(12) % 3]


@pytest.mark.parametrize(
    ("variables", "in_numpy", "in_matlab"),
    [
        ({"X": CUBE, "y": YS}, "X.reshape(len(X), -1)", "reshape(X, size(X, 1), [])"),
        ({"X": CUBE, "y": YS, "other": XS}, "X.reshape(len(X), -1)", "reshape(X, size(X, 1), [])"),
        ({"A": CUBE, "B": ONE_HOT}, "A.reshape(len(A), -1)", "reshape(A, size(A, 1), [])"),
        ({"X": XS, "y": ONE_HOT, "fold": YS}, "y.argmax(axis=1)", "[~, y] = max(y, [], 2)"),
        ({"A": XS.T, "B": ONE_HOT.T}, "B.argmax(axis=0)", "[~, B] = max(B, [], 1)"),
    ],
)
def test_cubes_and_one_hot_labels_are_refused_with_the_remedy(variables, in_numpy, in_matlab, tmp_path):
    np.savez(tmp_path / "a.npz", **variables)
    scipy.io.savemat(tmp_path / "a.mat", variables)
    for name, remedy in (("a.npz", in_numpy), ("a.mat", in_matlab)):
        with pytest.raises(ValueError) as error:
            read_task(tmp_path / name, tmp_path / name)
        assert str(error.value).endswith(remedy)


def test_npy_cubes_and_one_hot_labels_are_refused_with_the_remedy(tmp_path):
    path, labels = tmp_path / "X.npy", tmp_path / "y.npy"
    np.save(labels, ONE_HOT)
    for X, remedy in ((CUBE, r"X\.reshape\(len\(X\), -1\)"), (XS, r"y\.argmax\(axis=1\)")):
        np.save(path, X)
        with pytest.raises(ValueError, match=remedy):
            read_task(path, path, ColumnChoices(str(labels)))
