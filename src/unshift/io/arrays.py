"""Files of arrays: NPY, NPZ and MATLAB."""

import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from unshift.io.guards import check_archive, check_unpacked_size, reading
from unshift.io.table import BLOCK_CELLS, Request, Table
from unshift.io.variables import choose_variables, refuse_one_hot

_MATLAB = "a MATLAB file"
_MATLAB_COMPRESSED = 15  # the type of a data element that is a zlib stream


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


def read_labels(path: Path) -> np.ndarray:
    """Return the labels in an NPY file, or in a text file of one label a line."""
    if path.suffix.lower() == ".npy":
        labels = np.atleast_1d(np.squeeze(_load_npy(path)["X"]))
        refuse_one_hot(labels, "y", path)
        return labels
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
        version = scipy.io.matlab.matfile_version(str(path))[0]  # 0 for MATLAB's 4, 1 for 5 to 7, 2 for 7.3
        size = sum(_compressed_variable_sizes(path)) if version == 1 else 0
    if version == 2:
        return _load_mat_hdf5(path)
    check_unpacked_size(path, size)
    with reading(path, _MATLAB), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of objects that are passed over anyway
        stored = scipy.io.loadmat(str(path), spmatrix=False)
    return dict(_matlab_variables({name: stored[name] for name in stored if not name.startswith("__")}))


def _compressed_variable_sizes(path: Path) -> Iterator[int]:
    """Yield the unpacked sizes from the variables' tags. `whosmat` fails on objects and skips structs."""
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(128).endswith(b"IM") else ">II")
        while header := file.read(tag.size):
            kind, length = tag.unpack(header)
            end = file.tell() + length
            if kind == _MATLAB_COMPRESSED:
                yield tag.unpack(zlib.decompressobj().decompress(file.read(4096), tag.size))[1]
            file.seek(end)


def _matlab_variables(stored: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in stored.items():
        if isinstance(value, scipy.io.matlab.MatlabOpaque) and name == "None":  # string, table, datetime
            yield value.item(0)[0].decode("latin-1"), None
        elif type(value) is not np.ndarray:
            yield name, value if scipy.sparse.issparse(value) else None
        elif value.dtype.names and value.size == 1:  # a struct
            yield from _matlab_variables({f"{name}.{key}": value[key].item() for key in value.dtype.names})
        else:
            yield name, _cell_texts(list(value.flat), value.shape) if value.dtype.kind in "OV" else value


def _cell_texts(cells: list[Any], shape: tuple[int, ...]) -> np.ndarray | None:
    """A cell array is of use only as a list of labels or names."""
    if not all(type(cell) is np.ndarray and cell.size <= 1 and not cell.dtype.hasobject for cell in cells):
        return None
    return np.array([str(cell.flat[0]) if cell.size else "" for cell in cells]).reshape(shape)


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


def _hdf5_value(node: Any, in_cell: bool = False) -> Any:
    if "MATLAB_sparse" in node.attrs:
        starts = node["jc"][()].astype(np.int64)
        values, rows = (node[part][()] if part in node else np.empty(0) for part in ("data", "ir"))
        shape = (int(node.attrs["MATLAB_sparse"]), len(starts) - 1)
        return scipy.sparse.csc_array((values, rows.astype(np.int64), starts), shape)
    if not hasattr(node, "dtype") or node.dtype.names or "MATLAB_object_decode" in node.attrs:
        return None  # a struct or a function in a cell, complex numbers, or an object
    if node.attrs.get("MATLAB_empty"):
        return np.array([""])
    if node.attrs.get("MATLAB_class") in ("char", b"char"):
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in node[()].T])
    values = np.asarray(node[()]).T
    if not values.dtype.hasobject:
        return values
    if in_cell:
        return None
    return _cell_texts([_hdf5_value(node.file[cell], in_cell=True) for cell in values.flat], values.shape)
