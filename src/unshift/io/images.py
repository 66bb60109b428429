"""Turn a folder of images into one row of features an image."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm.auto import tqdm

from unshift.encoding.embedding import locate_backbone, split_revision
from unshift.io.atomic import StrPath
from unshift.io.pictures import SUFFIXES, list_files, read_image
from unshift.io.writers import write_npz

if TYPE_CHECKING:
    from unshift.encoding.backbone import ImageBackbone

DEFAULT_BACKBONE = "facebook/dinov2-small"
_DECODED_SIDE = 512  # twice what most backbones take, so that their own resizing decides the pixels


@dataclass(frozen=True)
class ImageFeatures:
    """The features of the readable images in `folder`, in order of their paths.

    `image` holds paths relative to `folder`, and `y` their first part: the class folder, or "" for an
    image directly in `folder`. `unreadable` maps each image that has no row to the reason, and `ignored`
    lists the files whose names are not those of images. `revision` tells the backbone's versions apart.
    """

    folder: Path
    backbone: str
    X: np.ndarray
    y: np.ndarray
    image: np.ndarray
    unreadable: dict[str, str]
    ignored: tuple[str, ...] = ()
    revision: str | None = None

    def save(self, path: StrPath) -> None:
        """Write an NPZ file with `X`, `image`, `backbone` and any of `revision`, `y` and `unreadable`."""
        arrays = {"X": self.X, "image": self.image, "backbone": np.array(self.backbone)}
        if self.revision:
            arrays["revision"] = np.array(self.revision)
        if (self.y != "").any():
            arrays["y"] = self.y
        if self.unreadable:
            arrays["unreadable"] = np.array(list(self.unreadable))
        write_npz(path, arrays)


def embed_images(
    folder: StrPath,
    backbone: StrPath = DEFAULT_BACKBONE,
    *,
    labelled: bool = False,
    batch_size: int | None = None,
    device: str | None = None,
    verbose: bool = False,
) -> ImageFeatures:
    """Run every image below `folder` through a pretrained model.

    Parameters
    ----------
    folder : str or path
        The folder of images.
    backbone : str or path
        A Hugging Face model name, or a folder that holds such a model. `NAME@REVISION` pins its version.
    labelled : bool, default=False
        Require a folder for each class, as a source needs.
    batch_size : int, optional
        The number of images embedded at once. The default is 8 on a CPU and 64 on a GPU.
    device : str, optional
        A PyTorch device. The default is a GPU when there is one.
    verbose : bool, default=False
        Show progress on standard error.

    Returns
    -------
    ImageFeatures
        One row of features per readable image.
    """
    folder = Path(folder)
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
    names, ignored = _find_images(folder)
    if labelled and len({_class_of(name) for name in names} - {""}) < 2:
        raise ValueError(
            f"{folder} needs a folder of images for each class, such as {folder / 'cat'} and "
            f"{folder / 'dog'}, and at least two classes."
        )
    locate_backbone(split_revision(os.fspath(backbone))[0])
    from unshift.encoding.backbone import ImageBackbone, load_backbone  # slow to import, so after the checks

    model = load_backbone(ImageBackbone, os.fspath(backbone), device)
    batch_size = batch_size or (8 if model.device.type == "cpu" else 64)  # a few images stay in a CPU's cache
    X, unreadable = _embed_files(model, folder, names, batch_size, verbose)
    readable = [name for name in names if name not in unreadable]
    y = np.array([_class_of(name) for name in readable])
    unreadable = {_printable(name): reason for name, reason in unreadable.items()}
    return ImageFeatures(folder, model.name, X, y, np.array(readable), unreadable, ignored, model.revision)


def _find_images(folder: Path) -> tuple[list[str], tuple[str, ...]]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    files = sorted(path.relative_to(folder).as_posix() for path in list_files(folder))
    images = [name for name in files if Path(name).suffix.lower() in SUFFIXES]
    if not images:
        raise ValueError(f"There are no images (.jpg, .png, .tif, .webp and the like) in {folder}.")
    return images, tuple(_printable(name) for name in sorted(set(files) - set(images)))


def _class_of(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def _embed_files(
    model: "ImageBackbone", folder: Path, names: list[str], batch_size: int, verbose: bool
) -> tuple[np.ndarray, dict[str, str]]:
    def prepare(name: str) -> np.ndarray:
        if name != _printable(name):
            raise ValueError("its name is not valid UTF-8; rename it")
        return model.prepare(read_image(folder / name, _DECODED_SIDE))

    blocks, unreadable = [], {}
    with (
        ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool,
        tqdm(total=len(names), desc=f"Embedding {folder.name}", unit="image", disable=not verbose) as bar,
    ):
        ahead: dict[str, Future[np.ndarray]] = {}
        for start in range(0, len(names) + batch_size, batch_size):
            # The next batch is decoded while the model works on this one.
            batch = ahead
            ahead = {name: pool.submit(prepare, name) for name in names[start : start + batch_size]}
            prepared = []
            for name, future in batch.items():
                try:
                    prepared.append(future.result())
                except ValueError as error:
                    unreadable[name] = str(error)
            if prepared:
                blocks.append(model.embed(prepared))
            bar.update(len(batch))
    if not blocks:
        first = names[0]
        raise ValueError(f"No image in {folder} can be read. {_printable(first)}: {unreadable[first]}.")
    return np.concatenate(blocks), unreadable
