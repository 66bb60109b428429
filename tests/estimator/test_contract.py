"""What every estimator promises."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import EVERY_METHOD, blobs, quick

from unshift import CDDA, JDA, NearestNeighbor, stack_domains

every_method = pytest.mark.parametrize("name", EVERY_METHOD)


@every_method
def test_one_rule_labels_every_row(name):
    Xs, ys, Xt, _ = blobs(noise=2.5)
    for array in (Xs, ys, Xt):
        array.setflags(write=False)
    model = quick(name).adapt(Xs, ys, Xt)
    assert_array_equal(model.target_labels_, model.predict(Xt))
    assert_array_equal(model.target_proba_, model.predict_proba(Xt))
    new = blobs(noise=2.5, n_rows=12)[2]
    proba = model.predict_proba(new)
    assert (proba >= 0).all() and np.allclose(proba.sum(axis=1), 1)
    assert_array_equal(model.predict(new), model.classes_[proba.argmax(axis=1)])
    assert_allclose(np.vstack([model.predict_proba(row[None]) for row in new]), proba, atol=1e-9)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(new), proba)
    assert [record["round"] for record in model.history_] == list(range(1, len(model.history_) + 1))
    assert len(model.get_feature_names_out()) == model.transform(new).shape[1]


@every_method
def test_fit_in_any_order_equals_adapt_and_never_reads_target_labels(name):
    Xs, ys, Xt, yt = blobs(noise=2.5)
    expected = quick(name).adapt(Xs, ys, Xt).target_proba_
    X, y, domain = stack_domains(Xs, ys, Xt)
    order = np.random.default_rng(0).permutation(len(X))
    for hidden in (yt, np.full(len(yt), np.nan)):
        y = np.concatenate([ys, hidden])
        model = quick(name).fit(X[order], y[order], sample_domain=domain[order])
        assert_allclose(model.target_proba_, expected[order[order >= len(Xs)] - len(Xs)], atol=1e-6)


def with_rows(X, value, count=3):
    return np.vstack([np.broadcast_to(value, (count, X.shape[1])), X[count:]])


EASY = {
    "plain": lambda X: X,
    "constant and duplicate columns": lambda X: np.c_[X, X[:, :5], np.full((len(X), 2), 7.0), 0 * X[:, 0]],
    "zero rows": lambda X: with_rows(X, 0.0),
    "duplicate rows": lambda X: with_rows(X, X[0]),
    "integers": lambda X: (10 * X + 100).astype(np.uint8),
    "float16": lambda X: (300 * X).astype(np.float16),
    "tiny": lambda X: 1e-8 * X,
    "huge": lambda X: (1e8 * X).astype(np.float32),
    "extreme": lambda X: (1e25 * X).astype(np.float32),
    "far from the origin": lambda X: X + 1e8,
    "mixed units": lambda X: X * np.logspace(-4, 4, X.shape[1]),
    "sparse": lambda X: scipy.sparse.csc_matrix(np.c_[X.clip(min=0), np.zeros((len(X), 300))]),
    "lists": lambda X: X.tolist(),
}


@every_method
@pytest.mark.parametrize("form", EASY)
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.slow(keep="plain|auto|cdda")
def test_ordinary_input_works(name, form):
    Xs, ys, Xt, yt = blobs(shift=0.2)
    assert quick(name).adapt(EASY[form](Xs), ys, EASY[form](Xt)).score(EASY[form](Xt), yt) > 0.9


@every_method
@pytest.mark.parametrize(
    ("n_source", "n_target", "n_columns"), [(2, 1, 1), (3, 2, 50), (40, 1, 3), (2, 30, 2), (30, 30, 1)]
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.slow(keep="2-1-1|auto|cdda")
def test_tiny_input_works(name, n_source, n_target, n_columns):
    rng = np.random.default_rng(0)
    Xs, Xt = rng.normal(size=(n_source, n_columns)), rng.normal(size=(n_target, n_columns)) + 3
    for scale in (1, 0):
        model = quick(name).adapt(scale * Xs, np.arange(n_source) % 2, scale * Xt)
        assert_allclose(model.target_proba_.sum(axis=1), np.ones(n_target))


@every_method
def test_a_class_with_one_row_that_no_target_row_receives(name):
    Xs, ys, Xt, yt = blobs(shift=0.2)
    model = quick(name).adapt(np.vstack([Xs, np.arange(40) % 5 - 2.0]), np.append(ys, 9), Xt)
    assert model.classes_.tolist() == [0, 1, 2, 9] and model.score(Xt, yt) > 0.9


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["a", "bb", "ccc"]),
        np.array(["-1", "NA", "é"], dtype=object),
        np.array([-1, 0, 1]),
        np.array([1, 2, 255], dtype=np.uint8),
        np.array([1.0, 2.0, -1.0]),
        np.array([False, True]),
    ],
)
def test_labels_of_any_type_come_back_as_given(classes):
    Xs, ys, Xt, yt = blobs(n_classes=len(classes))
    X, y, domain = stack_domains(Xs, classes[ys], Xt)
    for model in (CDDA().adapt(Xs, pd.Series(classes[ys], dtype="category"), Xt), CDDA().fit(X, y, domain)):
        assert model.target_labels_.tolist() == classes[yt].tolist()
        assert type(model.target_labels_.tolist()[0]) is type(classes.tolist()[0])
        assert model.score(Xt, classes[yt]) == 1
        with pytest.raises(ValueError, match="label-free scorers"):
            model.score(X, y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_their_column_names(frame):
    Xs, ys, Xt, _ = blobs(n_columns=3)
    source, target = (frame(dict(zip("abc", X.T, strict=True))) for X in (Xs, Xt))
    X, y, domain = stack_domains(source, ys, target)
    model = JDA().fit(X, y, domain)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_allclose(model.predict_proba(target), JDA().adapt(Xs, ys, Xt).target_proba_, atol=1e-9)
    with pytest.raises(ValueError, match="order"):
        model.predict(target[["b", "a", "c"]])
    with pytest.raises(ValueError, match="another order"):
        JDA().adapt(source, ys, target[["b", "a", "c"]])
    with pytest.raises(ValueError, match=r"Only in X_source: \['c'\]"):
        stack_domains(source, ys, target[["a", "b"]])
    assert not hasattr(model.adapt(Xs, ys, Xt), "feature_names_in_")


@pytest.mark.parametrize("name", ["auto", "cdda", "jda", "nn", "spl"])
def test_sparse_and_dense_layouts_agree(name):
    Xs, ys, Xt, _ = blobs(n_columns=120, noise=1.5)
    Xs, Xt = (np.where(X > 1.5, X, 0) for X in (Xs, Xt))
    dense = quick(name).adapt(Xs, ys, Xt)
    sparse = quick(name).adapt(scipy.sparse.csr_array(Xs), ys, scipy.sparse.coo_array(Xt))
    assert_array_equal(sparse.target_labels_, dense.target_labels_)
    assert_array_equal(sparse.predict(Xt), dense.predict(scipy.sparse.csr_matrix(Xt)))


def test_rows_are_mapped_as_their_own_domain():
    Xs, ys, Xt, _ = blobs()
    X, y, domain = stack_domains(Xs, ys, Xt)
    order = np.random.default_rng(0).permutation(len(X))
    model = quick("sa")
    Z = model.fit_transform(X[order], y[order], sample_domain=domain[order])
    assert_allclose(
        Z, np.vstack([model.transform(Xs, sample_domain=1), model.transform(Xt)])[order], atol=1e-12
    )
    assert not np.allclose(model.transform(Xs), model.transform(Xs, sample_domain=1))


def test_without_target_rows_it_fits_the_source_and_warns():
    Xs, ys, _, _ = blobs()
    with pytest.warns(UserWarning, match=r"adapt\(X_source.*sample_domain"):
        model = CDDA().fit(Xs, ys - 1)
    assert model.classes_.tolist() == [-1, 0, 1] and len(model.target_labels_) == 0
    assert model.score(Xs, ys - 1) == 1


def test_scale_leaves_like_columns_alone_and_evens_out_mixed_ones():
    rng = np.random.default_rng(0)
    y, counts = np.arange(300) % 2, rng.poisson(20 / np.arange(1, 401), size=(300, 400))
    for X in (counts, rng.integers(256, size=(300, 64)), rng.normal(size=(300, 64))):
        assert_array_equal(NearestNeighbor().adapt(X, y, X).transform(X), X)
    table = rng.normal(size=(300, 12)) * np.logspace(0, 3, 12)
    for scale in ("auto", "standard"):
        assert_allclose(NearestNeighbor(scale=scale).adapt(table, y, table).transform(table).std(axis=0), 1)


def test_progress_goes_to_standard_error(capsys):
    JDA(verbose=True, n_iter=3).adapt(*blobs()[:3])
    printed = capsys.readouterr()
    assert "3/3" in printed.err and not printed.out


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "datetime64[D]", "timedelta64[ns]"])
def test_times_stay_times_as_labels(dtype):
    Xs, ys, Xt, yt = blobs()
    model = quick("nn").fit(*stack_domains(Xs, ys.astype(dtype), Xt))
    assert model.classes_.dtype.kind == np.dtype(dtype).kind
    assert (model.target_labels_ == yt.astype(dtype)).all()
    assert model.score(Xt, yt.astype(dtype)) == 1
