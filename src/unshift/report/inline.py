"""Plots and thumbnails as data URLs, so that the page is one file."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

from unshift.io.pictures import read_image
from unshift.report.style import FIGURE_SIZE

_THUMBNAIL_SIDE = 240
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, in whatever font has its script
    "svg.hashsalt": "unshift",  # the same run gives the same page
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.edgecolor": "#a0aec0",
    "axes.labelcolor": "#4a5568",
    "xtick.color": "#4a5568",
    "ytick.color": "#4a5568",
}


def plot_url(draw: Callable[..., object], height: float = FIGURE_SIZE[1]) -> str:
    """Call `draw(ax=...)` and return SVG, leaving pyplot and the user's matplotlib settings out of it."""
    svg = BytesIO()
    with style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((FIGURE_SIZE[0], height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return _data_url("image/svg+xml", svg)


def thumbnail_url(path: str | Path) -> str | None:
    """Return a small copy of a picture without its metadata, or None if it cannot be read."""
    try:
        image = read_image(Path(path), _THUMBNAIL_SIDE)
    except ValueError:
        return None
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.info.clear()
    jpeg = BytesIO()
    image.save(jpeg, "JPEG", quality=80)
    return _data_url("image/jpeg", jpeg)


def _data_url(kind: str, content: BytesIO) -> str:
    return f"data:{kind};base64,{b64encode(content.getvalue()).decode()}"
