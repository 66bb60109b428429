"""Find the images in a folder and decode them the way a viewer shows them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

# Pillow is held to these, so that no misnamed file reaches a decoder that starts another program.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif"),
    *(".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
    # Pictures too, though not decoded: they are reported as unreadable rather than passed over.
    *(".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"),
    *(".dcm", ".psd", ".svg"),
}
# A longer strip would grow huge when a backbone enlarges its shorter side.
MAX_ASPECT_RATIO = 100
_SENSOR_BITS = 14  # 16-bit colour that stays within these comes straight from a sensor


def list_files(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield every file below a folder, through links, except hidden files and system clutter."""
    if (real := folder.resolve()) in _above:
        return
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini"):
            continue
        if path.is_dir():
            yield from list_files(path, _above | {real})
        else:
            yield path


def read_image(path: Path, min_side: int) -> Image.Image:
    """Return the upright RGB picture in a file, or raise a ValueError that says what is wrong with it.

    A large JPEG is decoded at a fraction of its size, with at least `min_side` pixels each way.
    """
    if not path.is_file():
        raise ValueError("not a file, or a broken link")
    try:
        with Image.open(path, formats=FORMATS) as image:
            if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
                raise ValueError(f"over {MAX_ASPECT_RATIO} times as long as it is wide")
            image.draft(None, (min_side, min_side))
            is_deep = any(re.search(r"(RGB[AX]?|LA);16[BLN]", str(tile.args)) for tile in image.tile)
            upright = ImageOps.exif_transpose(image)
        return _to_rgb(_deep_colour(upright, path) if is_deep else upright)
    except UnidentifiedImageError as error:
        raise ValueError("empty, damaged or in an unsupported format; save it as JPEG or PNG") from error
    except Exception as error:  # decoders report damage with many types, SyntaxError among them
        raise ValueError(getattr(error, "strerror", None) or str(error) or "damaged") from error


def _deep_colour(picture: Image.Image, path: Path) -> Image.Image:
    """Brighten 16-bit colour that uses only the low bits. Pillow has kept each value's high byte."""
    pixels = np.array(picture)
    if pixels[..., :3].max() >> (_SENSOR_BITS - 8):
        return picture
    with Image.open(path, formats=FORMATS) as image:
        is_grey = image.tile[0].args == "LA;16B"
        image.tile = [_for_low_bytes(tile) for tile in image.tile]
        low = np.asarray(ImageOps.exif_transpose(image))[..., [1, 1, 1] if is_grey else [0, 1, 2]]
    pixels[..., :3] = _stretched(pixels[..., :3] * np.float32(256) + low)
    return Image.fromarray(pixels)


def _for_low_bytes(tile: Any) -> Any:
    """Have Pillow decode a tile in the other byte order. For grey with alpha it has only the raw bytes."""
    mode, *others = (tile.args,) if isinstance(tile.args, str) else tile.args
    is_little = mode.endswith("L") or (mode.endswith("N") and sys.byteorder == "little")
    swapped = "RGBA" if mode == "LA;16B" else mode[:-1] + ("B" if is_little else "L")
    return tile._replace(args=(swapped, *others) if others else swapped)


def _stretched(values: np.ndarray) -> np.ndarray:
    """Spread values over 8 bits, as the range in use (often 12 bits) is not recorded."""
    return ((values - values.min()) * (255 / (np.ptp(values) or 1))).round().astype(np.uint8)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep grey at 255
        image = Image.fromarray(_stretched(np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
