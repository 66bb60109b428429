"""Files of arrays: NPY, NPZ, MATLAB and svmlight."""

import codecs
import io
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from unshift.io.guards import check_archive, check_unpacked_size, reading
from unshift.io.table import BLOCK_CELLS, Request, Table
from unshift.io.variables import choose_variables

_MATLAB = "a MATLAB file"


def read_arrays(request: Request) -> Iterator[Table]:
    """Yield the features and labels in an NPY, NPZ or MATLAB file. NPY files are memory-mapped."""
    path = request.path
    variables = {".npy": _load_npy, ".npz": _load_npz, ".mat": _load_mat}[path.suffix.lower()](path)
    records = variables.get("X")
    if isinstance(records, np.ndarray) and records.dtype.names:
        with reading(path, "a table of records"):
            table = Table.of(path, {name: records[name] for name in records.dtype.names})
        yield table
        return
    table = choose_variables(variables, request)
    if not request.stream:
        yield table
        return
    size = max(BLOCK_CELLS // table.matrix.shape[1], 1024 if scipy.sparse.issparse(table.matrix) else 1)
    for start in range(0, len(table), size):
        rows = slice(start, start + size)
        columns = {name: table.column(name)[rows] for name in table.names}
        yield replace(table, column=columns.__getitem__, rows=table.rows[rows], matrix=table.matrix[rows])


def read_svmlight(request: Request) -> Iterator[Table]:
    """Yield a file of lines such as `2 1:0.5 7:1.25`."""
    from sklearn.datasets import load_svmlight_file

    path, start = request.path, 1
    with path.open("rb") as file:
        while content := file.read(8 * BLOCK_CELLS if request.stream else -1) + file.readline():
            with reading(path, "svmlight text"):
                # Whether columns count from 0 or from 1 is settled once, for all the files together.
                X, y = load_svmlight_file(io.BytesIO(content.removeprefix(codecs.BOM_UTF8)), zero_based=True)
            rows, matrix = np.arange(len(y)) + start, scipy.sparse.csr_array(X)
            start += len(y)
            yield Table.of(path, {"label": y}, rows, matrix=matrix, label="label", numbered=True)


def read_labels(path: Path) -> np.ndarray:
    """Return the labels in an NPY file, or in a text file of one label a line."""
    if path.suffix.lower() == ".npy":
        return np.atleast_1d(np.squeeze(_load_npy(path)["X"]))
    with reading(path, "UTF-8 text"):
        return np.array(path.read_text(encoding="utf-8-sig").rstrip().splitlines())


def _load_npy(path: Path) -> dict[str, Any]:
    with reading(path, "an NPY array of numbers or text"):
        return {"X": np.lib.format.open_memmap(path, mode="r")}


def _load_npz(path: Path) -> dict[str, Any]:
    check_archive(path, "an NPZ file")
    variables: dict[str, Any] = {}
    with reading(path, "an NPZ file"), np.load(path, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            return {"X": scipy.sparse.load_npz(path)}
        for name in archive:
            try:
                variables[name] = np.asarray(archive[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                variables[name] = None
    return variables


def _load_mat(path: Path) -> dict[str, Any]:
    with reading(path, _MATLAB):
        is_hdf5 = scipy.io.matlab.matfile_version(str(path))[0] == 2
        listed = [] if is_hdf5 else scipy.io.whosmat(str(path))
    if is_hdf5:
        return _load_mat_hdf5(path)
    sizes = {"double": 8, "single": 4, "sparse": 0}
    check_unpacked_size(path, sum(math.prod(shape) * sizes.get(kind, 1) for _, shape, kind in listed))
    with reading(path, _MATLAB), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of objects that are passed over anyway
        stored = scipy.io.loadmat(str(path), spmatrix=False)
    variables: dict[str, Any] = {}
    for name, value in stored.items():
        if not name.startswith("__"):
            _add_matlab_value(variables, name, value)
    return variables


def _add_matlab_value(variables: dict[str, Any], name: str, value: Any) -> None:
    if value.dtype.names and value.size == 1:  # a struct
        for field in value.dtype.names:
            _add_matlab_value(variables, f"{name}.{field}", value[field].item())
    elif value.dtype.kind in "OV":  # a cell array is of use only as a list of labels or names
        simple = value.dtype.kind == "O" and all(np.size(cell) <= 1 for cell in value.flat)
        texts = [str(np.ravel(cell)[0]) if np.size(cell) else "" for cell in value.flat] if simple else None
        variables[name] = None if texts is None else np.array(texts).reshape(value.shape)
    else:
        variables[name] = value


def _load_mat_hdf5(path: Path) -> dict[str, Any]:
    """Read version 7.3, which is HDF5 with every array's axes reversed."""
    import h5py

    with reading(path, _MATLAB):
        file = h5py.File(path, "r")
    with file:
        nodes: dict[str, Any] = {}
        with reading(path, _MATLAB):
            file.visititems(nodes.__setitem__)
        datasets = [node for node in nodes.values() if isinstance(node, h5py.Dataset)]
        check_unpacked_size(path, sum(node.nbytes for node in datasets))
        with reading(path, _MATLAB):
            if any(node.external or node.is_virtual for node in datasets):
                raise ValueError("it refers to other files")
            return {
                name.replace("/", "."): _hdf5_value(node)
                for name, node in nodes.items()
                if not name.startswith("#")
                and "MATLAB_sparse" not in node.parent.attrs
                and (isinstance(node, h5py.Dataset) or "MATLAB_sparse" in node.attrs)
            }


def _hdf5_value(node: Any) -> Any:
    if "MATLAB_sparse" in node.attrs:
        starts = node["jc"][()].astype(np.int64)
        values, rows = (node[part][()] if part in node else np.empty(0) for part in ("data", "ir"))
        shape = (int(node.attrs["MATLAB_sparse"]), len(starts) - 1)
        return scipy.sparse.csc_array((values, rows.astype(np.int64), starts), shape)
    kind = node.attrs.get("MATLAB_class", b"double")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if node.attrs.get("MATLAB_empty"):
        return np.array([""])
    if kind == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in node[()].T])
    if kind == "cell":
        cells = [_hdf5_value(node.file[reference]) for reference in node[()].flat]
        return np.array([str(cell.item()) for cell in cells]) if all(np.size(c) == 1 for c in cells) else None
    return None if "MATLAB_object_decode" in node.attrs else np.asarray(node[()]).T
