"""Landmarks, blocks, tensors and Dask."""

import os
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from synthetic import EVERY_METHOD, blobs, quick

from unshift import CDDA, JDA, TCA, NearestNeighbor, diagnose, stack_domains
from unshift.core.sampling import choose_landmarks
from unshift.methods import tca


@pytest.mark.parametrize("name", ["auto", "cdda", "jda", "fglsf", "spl"])
def test_landmarks_label_every_row_about_as_well(name):
    Xs, ys, Xt, yt = blobs(n_rows=1500, noise=1.0)
    exact, sampled = (quick(name, max_rows=rows).adapt(Xs, ys, Xt) for rows in (None, 300))
    assert (len(exact.target_rows_), len(sampled.target_rows_)) == (1500, 300)
    assert_array_equal(sampled.target_labels_, sampled.predict(Xt))
    assert sampled.score(Xt, yt) > exact.score(Xt, yt) - 0.02


def test_spare_source_rows_are_pooled_into_the_landmarks_that_label_them_rightly():
    Xs, ys, Xt, _ = blobs(n_rows=300, n_columns=10, noise=1.5)
    model = NearestNeighbor(max_rows=90, scale=None)
    pooled = model.adapt(Xs, ys, Xt).model_.rule
    # The landmarks are evenly spaced within each class, along the fit's first random direction.
    direction = np.random.default_rng(np.random.RandomState(0).randint(2**31)).standard_normal(10)
    chosen = choose_landmarks(Xs @ direction, ys, np.full(3, 0.3))
    cells = cdist(Xs, Xs[chosen]).argmin(axis=1)
    expected = [Xs[(cells == cell) & (ys == ys[row])].mean(axis=0) for cell, row in enumerate(chosen)]
    assert_allclose(pooled.rows, expected)


@pytest.mark.parametrize("layout", ["array", "tensor"])
def test_a_large_fit_ignores_the_order_of_the_rows(layout):
    convert = pytest.importorskip("torch").tensor if layout == "tensor" else np.asarray
    Xs, ys, Xt, _ = blobs(n_rows=12_000, n_columns=12, n_classes=12, noise=1.0)
    order = np.random.default_rng(0).permutation(12_000)
    fits = [
        JDA(max_rows=5000, n_iter=2).adapt(convert(Xs[rows]), ys[rows], convert(Xt[rows]))
        for rows in (np.arange(12_000), order)
    ]
    assert_array_equal(fits[0].target_labels_[order], fits[1].target_labels_)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_memory_map_is_never_copied_whole(tmp_path):
    Xs, ys, Xt, _ = blobs(n_rows=60_000, n_columns=256)
    X, y, domain = stack_domains(Xs.astype(np.float32), ys, Xt.astype(np.float32))
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert peak_bytes(lambda: JDA(max_rows=300, n_iter=2).fit(mapped, y, domain)) < X.nbytes / 3


@pytest.mark.parametrize("name", ["auto", "cdda", "jda", "nn", "coral"])
@pytest.mark.slow(keep="cdda|jda|nn|coral")
def test_wide_sparse_input_is_never_made_dense(name):
    Xs, ys, Xt, yt = blobs(n_rows=300, noise=0.4)
    rare = scipy.sparse.random_array((300, 50_000), density=1e-4, rng=0)
    Xs, Xt = (scipy.sparse.hstack([X.clip(min=0), rare]) for X in (Xs, Xt))
    model = quick(name)
    assert peak_bytes(lambda: model.adapt(Xs, ys, Xt)) < 8 * 600 * 50_000 / 2
    assert model.score(Xt, yt) > 0.9


@pytest.mark.parametrize("name", EVERY_METHOD)
@pytest.mark.parametrize("n_columns", [6, 300])
def test_tensors_run_the_same_code(name, n_columns):
    torch = pytest.importorskip("torch")
    Xs, ys, Xt, _ = blobs(n_columns=n_columns, noise=0.07 * n_columns**0.5, shift=0.3)
    Xs, Xt = Xs.astype(np.float32), Xt.astype(np.float32)
    model = quick(name).adapt(torch.tensor(Xs, requires_grad=True), torch.tensor(ys), torch.tensor(Xt))
    assert np.mean(model.target_labels_ == quick(name).adapt(Xs, ys, Xt).target_labels_) > 0.95
    assert_allclose(model.predict_proba(Xt), model.predict_proba(torch.tensor(Xt)), atol=1e-8)


@pytest.mark.parametrize("name", EVERY_METHOD)
@pytest.mark.parametrize(("n_columns", "shift"), [(6, 1.0), (300, 1.0), (40, 0.0)])
def test_tensors_never_mix_with_host_arrays(name, n_columns, shift, monkeypatch):
    """CPU tensors forgive what a GPU would not, so this forbids it."""
    torch = pytest.importorskip("torch")

    class NoHostOperands(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function not in (torch.asarray, torch.as_tensor):
                assert not any(isinstance(operand, np.ndarray) for operand in args), function
            return function(*args, **kwargs or {})

    Xs, ys, Xt, _ = blobs(n_columns=n_columns, shift=shift)
    source, target = (torch.tensor(np.vstack([X, X[:3]]), dtype=torch.float32) for X in (Xs, Xt))
    known = {"y_target": [0] + [None] * 92} if name == "auto" else {}
    monkeypatch.setattr(
        torch.Tensor, "__array__", lambda *_, **__: pytest.fail("an implicit copy to the host")
    )
    # Any tensor that is made without naming its device lands on "meta", and fails when it is used.
    with torch.device("cpu" if name in ("dan", "jan") else "meta"), NoHostOperands():
        model = quick(name).adapt(source, np.append(ys, ys[:3]), target, **known)
    assert model.target_proba_.shape == (93, 3)


@pytest.mark.parametrize("name", ["dan", "jan"])
@pytest.mark.parametrize("mode", ["inference_mode", "no_grad"])
@pytest.mark.parametrize("as_tensors", [False, True])
def test_heads_train_where_the_caller_switched_gradients_off(name, mode, as_tensors):
    torch = pytest.importorskip("torch")
    Xs, ys, Xt, _ = blobs()
    convert = torch.tensor if as_tensors else np.asarray
    expected = quick(name).adapt(convert(Xs), convert(ys), convert(Xt)).target_proba_
    with getattr(torch, mode)():
        model = quick(name).adapt(convert(Xs), convert(ys), convert(Xt))
        assert not torch.is_grad_enabled()
    assert_array_equal(model.target_proba_, expected)


@pytest.mark.parametrize("name", ["auto", "cdda", "dan"])
def test_tensors_on_apples_gpu_are_computed_on_the_host(name):
    torch = pytest.importorskip("torch")

    class OnApplesGpu(torch.Tensor):
        """Names that device, and like it holds no float64."""

        device = torch.device("mps")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            assert not (isinstance(result, cls) and result.dtype == torch.float64)
            return result

    Xs, ys, Xt, yt = blobs()
    source, target = (torch.tensor(X).float().as_subclass(OnApplesGpu) for X in (Xs, Xt))
    model = quick(name).adapt(source, ys, target)
    assert model.score(target, yt) > 0.9 and diagnose(model, source, ys, target).accuracy > 0.8


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_kernel_tca_never_holds_the_kernel_of_all_its_landmarks(monkeypatch, layout):
    monkeypatch.setattr(tca, "_KERNEL_ROWS_A_DOMAIN", 500)
    Xs, ys, Xt, yt = blobs(n_rows=15_000, n_columns=20)
    source, target = (layout(X * (X > 0.8)) for X in (Xs, Xt))
    tracemalloc.start()
    model = TCA(kernel="rbf", n_anchors=400, n_components=10).adapt(source, ys, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 30_000 * 400
    assert len(model.model_.rule.rows) > 10_000 and np.mean(model.target_labels_ == yt) > 0.9


def test_a_missing_gpu_stops_a_fit_but_not_a_fitted_model():
    pytest.importorskip("torch")
    Xs, ys, Xt, _ = blobs()
    with pytest.raises(ValueError, match="no such GPU"):
        CDDA(device="cuda:99").adapt(Xs, ys, Xt)
    model = CDDA().adapt(Xs, ys, Xt).set_params(device="cuda:99")
    assert_array_equal(model.predict(Xt), model.target_labels_)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("name", ["auto", "cdda", "jda"])
@pytest.mark.parametrize("max_rows", ["auto", 150])
def test_dask_arrays_give_the_in_memory_result(client, name, max_rows):
    import dask.array as da

    Xs, ys, Xt, _ = blobs(n_rows=400, noise=2.0)
    expected = quick(name, max_rows=max_rows).adapt(Xs, ys, Xt)
    X, y, domain = (da.from_array(part, chunks=130) for part in stack_domains(Xs, ys, Xt))
    model = quick(name, max_rows=max_rows).fit(X.rechunk({1: 25}), y, domain)
    assert_array_equal(model.target_labels_, expected.target_labels_)
    assert_allclose(model.target_proba_.compute(), expected.target_proba_, atol=1e-9)
    assert_array_equal(model.predict(X[400:]).compute(), expected.target_labels_)


def test_partitioned_parquet_and_its_errors(client, tmp_path):
    import dask.dataframe as dd

    Xs, ys, Xt, yt = blobs(n_rows=2000)
    for name, X, y in (("source", Xs, ys), ("target", Xt, yt)):
        frame = pd.DataFrame(X).add_prefix("x").assign(label=np.array(list("abc"))[y])
        dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path / name)
    source, target = (dd.read_parquet(tmp_path / name) for name in ("source", "target"))
    model = CDDA(max_rows=200).adapt(
        source.drop(columns="label"), source["label"], target.drop(columns="label")
    )
    assert (
        len(model.target_rows_) == 200 and model.score(target.drop(columns="label"), target["label"]) > 0.98
    )
    with pytest.raises(ValueError, match="another order"):
        model.predict(target[list(target.columns[-2::-1])])
    with pytest.raises(ValueError, match=r"not numbers.*label"):
        CDDA().adapt(source, source["label"], target)
    Xt[1500, 3] = np.nan
    with pytest.raises(ValueError, match="NaN at row 1500, column 3"):
        CDDA().adapt(Xs, ys, dd.from_array(Xt, chunksize=600))


@pytest.mark.slow
def test_a_worker_killed_during_the_fit(client, tmp_path):
    import dask.array as da

    Xs, ys, Xt, _ = blobs(n_rows=400, noise=2.0)
    killed = tmp_path / "killed"

    def kill_once(block, block_id=None):
        if block_id[0] == 2 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    target = da.from_array(Xt, chunks=(100, -1)).map_blocks(kill_once, meta=Xt[:0])
    model = CDDA().adapt(da.from_array(Xs, chunks=(100, -1)), ys, target)
    assert killed.exists()
    assert_array_equal(model.target_labels_, CDDA().adapt(Xs, ys, Xt).target_labels_)
