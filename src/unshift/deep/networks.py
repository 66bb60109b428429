"""The default networks, the classifier on top of any network, and random distortions of images."""

import math
from collections.abc import Mapping

import torch
from torch import nn

from unshift.core.backend import Array

N_FEATURES = 128
_MOST_CHANNELS = 16
# Rotation in radians, the logarithm of the scale, shear, and a move as a share of half the side.
_TURN, _ZOOM, _SHEAR, _MOVE = 0.2, 0.25, 0.15, 0.15


def layout_of(shape: tuple[int, ...]) -> str:
    """Tell what one sample is. Of two axes, the first is a signal's channels if it is far the shorter."""
    if len(shape) == 2:
        return "signal" if shape[0] <= _MOST_CHANNELS and 2 * shape[0] < shape[1] else "grey image"
    return {1: "row", 3: "image"}.get(len(shape), "other")


def default_network(shape: tuple[int, ...]) -> nn.Module:
    """Return a small network for samples of that shape: columns, channels x time, or an image."""
    layout = layout_of(shape)
    if layout == "other" or (layout == "image" and shape[2] <= 4 < shape[0]):
        raise ValueError(
            f"The samples have the shape {shape}. Images should be channels x height x width: move the "
            "channels with np.moveaxis(X, -1, 1). For other shapes, pass a network."
        )
    if layout == "grey image":
        return nn.Sequential(nn.Unflatten(1, (1, shape[0])), *default_network((1, *shape)))
    if layout == "row":
        layers = [nn.Linear(shape[0], 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Dropout(0.2)]
        return nn.Sequential(*layers, *_bottleneck(256))
    (channels, *sides), layers = shape, []
    kinds = {1: (nn.Conv1d, nn.MaxPool1d, nn.BatchNorm1d), 2: (nn.Conv2d, nn.MaxPool2d, nn.BatchNorm2d)}
    convolution, pool, norm = kinds[len(sides)]
    # Each stage halves the sides, until about 16 places are left.
    while not layers or math.prod(sides) > 24:
        width = min(max(2 * channels, 32 if math.prod(sides) < 500 else 16), 128)
        layers += [
            convolution(channels, width, 5 if not layers else 3, padding="same"),
            pool(2, ceil_mode=True),
            norm(width),
            nn.ReLU(),
        ]
        channels, sides = width, [-(-side // 2) for side in sides]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), *_bottleneck(channels * math.prod(sides)))


def _bottleneck(width: int) -> list[nn.Module]:
    return [nn.Linear(width, N_FEATURES), nn.BatchNorm1d(N_FEATURES), nn.ReLU()]


class ClassifyingNetwork(nn.Module):
    """A network, whose output is the features, and one linear layer that scores the classes."""

    def __init__(self, body: nn.Module, example: Array, n_classes: int) -> None:
        super().__init__()
        self.body = body.eval()
        with torch.no_grad():
            self.head = nn.Linear(self.features(example).shape[1], n_classes, device=example.device)

    def features(self, samples: Array) -> Array:
        output = self.body(samples)
        if isinstance(output, Mapping):  # as from Hugging Face's models
            output = next(
                output[key] for key in ("pooler_output", "logits", *output) if output.get(key) is not None
            )
        return (output[0] if isinstance(output, tuple) else output).flatten(1).float()

    def forward(self, samples: Array) -> tuple[Array, Array]:
        return (features := self.features(samples)), self.head(features)


def distorted(images: Array) -> Array:
    """Turn, stretch, shear and move each image a little, at random."""
    turn, wide, tall, zoom, shear, right, down = 2 * torch.rand(7, len(images), device=images.device) - 1
    cos, sin = (_TURN * turn).cos(), (_TURN * turn).sin()
    wide, tall = ((_ZOOM * (zoom + own / 2)).exp() for own in (wide, tall))
    matrix = [wide * cos, _SHEAR * shear - sin, _MOVE * right, sin, tall * cos, _MOVE * down]
    shape, images = images.shape, images.reshape(len(images), -1, *images.shape[-2:])
    grid = nn.functional.affine_grid(torch.stack(matrix, dim=1).view(-1, 2, 3), list(images.shape), False)
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False).view(shape)
