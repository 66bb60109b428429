import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from unshift.io import ColumnChoices, read_task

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
        ({"X": XT[:, :4]}, "target.npz has 4 features a row, and the source has 5"),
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
    for name in ("huge.npz", "huge.mat"):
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
