"""A pretrained vision model from Hugging Face or a folder, used as a fixed feature extractor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import Image

try:
    import torch
    import transformers
except ImportError as error:
    raise ImportError(
        'Images need the "images" extra. In a clone of unshift, run: pip install ".[images]"'
    ) from error


class Backbone:
    """Loads safetensors weights only, and never code that comes with a model."""

    def __init__(self, name: str, device: str | None = None) -> None:
        self.device = _choose_device(device)
        try:
            with _quiet_transformers():
                model, loading = transformers.AutoModel.from_pretrained(
                    name,
                    use_safetensors=True,
                    trust_remote_code=False,
                    dtype=torch.float32,
                    output_loading_info=True,
                )
                # Pillow's resizing gives the same features with and without torchvision installed.
                self._processor = transformers.AutoImageProcessor.from_pretrained(
                    name, backend="pil", trust_remote_code=False
                )
        except Exception as error:  # transformers, the Hub client and safetensors share no base class
            cause = str(error).strip().partition("\n")[0]
            raise ValueError(
                f"Cannot load the backbone {name!r}: {cause}\n"
                "A backbone is a Hugging Face model name or a folder, with config.json, "
                "preprocessor_config.json and safetensors weights, that needs no code of its own."
            ) from error

        # transformers fills missing weights at random. Classifiers are often saved without the pooler.
        missing = loading["missing_keys"]
        if needed := sorted(key for key in missing if "pooler." not in key):
            raise ValueError(f"The backbone {name!r} is incomplete: it has no weights for {needed[0]}.")
        self._has_pooler = not missing
        self._model = getattr(model, "vision_model", model).eval().to(self.device)  # CLIP has a text half
        self._check_repeatable(name)

    def prepare(self, image: Image.Image) -> np.ndarray:
        """Resize and normalise a picture as the model was trained to expect."""
        return np.asarray(self._processor(image)["pixel_values"][0], dtype=np.float32)

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """Return one row for each prepared picture: the pooled output, or else the class token."""
        with torch.inference_mode():
            try:
                output = self._model(pixel_values=torch.from_numpy(np.stack(prepared)).to(self.device))
            except torch.OutOfMemoryError as error:
                raise MemoryError(f"{self.device} ran out of memory. Use smaller batches.") from error
            pooled = output.get("pooler_output") if self._has_pooler else None
            if pooled is None:
                hidden = output["last_hidden_state"]
                pooled = hidden[:, 0] if hidden.ndim == 3 else hidden.mean(dim=(2, 3))
            return pooled.flatten(1).cpu().numpy().copy()  # a view would keep every token alive

    def _check_repeatable(self, name: str) -> None:
        picture = Image.radial_gradient("L").convert("RGB")
        try:
            first, second = self.embed([self.prepare(picture)] * 2)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise ValueError(f"The backbone {name!r} does not turn images into features: {error}") from error
        if not np.linalg.norm(first - second) <= 1e-4 * np.linalg.norm(first):
            raise ValueError(f"The backbone {name!r} gives one image different features each time.")


def _choose_device(name: str | None) -> torch.device:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"The device {name!r} is not available. Try cpu.") from error


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide the table of unused classifier weights, which reads like a failure. Downloads keep their bar."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
        transformers.logging.set_tqdm_hook(hook)
