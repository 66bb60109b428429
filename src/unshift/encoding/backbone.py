"""A pretrained vision model from Hugging Face or a folder, used as a fixed feature extractor."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

try:
    import torch
    import transformers
    from huggingface_hub import constants as hub_settings
except ImportError as error:
    raise ImportError(
        'Images need the "images" extra. In a clone of unshift, run: pip install ".[images]"'
    ) from error

# Without it, a model that lacks safetensors is sent to a conversion service, whose pull request is loaded.
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


def load_backbone(name: str, revision: str | None = None, device: str | None = None) -> "Backbone":
    """Load a model at a revision, by default its latest: a commit on the Hub, or a folder's checksum."""
    with _loading(name):
        if Path(name).is_dir():
            found = _checksum(Path(name))
        else:  # the Hub's cache names each snapshot's folder after its commit
            found = Path(transformers.utils.cached_file(name, "config.json", revision=revision)).parent.name
    if revision not in (None, found):
        raise ValueError(
            f"The backbone {name!r} has changed since revision {revision}, so its features would differ. "
            "Give a copy of the earlier folder with --backbone, or embed and adapt again."
        )
    return _cached_backbone(name, found, device)


class Backbone:
    """Loads safetensors weights only, and never code that comes with a model."""

    def __init__(self, name: str, revision: str, device: str | None = None) -> None:
        self.revision, self.device = revision, _choose_device(device)
        with _loading(name):
            model, loading = transformers.AutoModel.from_pretrained(
                name,
                revision=revision,
                use_safetensors=True,
                trust_remote_code=False,
                attn_implementation=None,  # a configuration may name a kernel in another repository
                dtype=torch.float32,
                output_loading_info=True,
            )
            # Pillow's resizing gives the same features with and without torchvision installed.
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                name, revision=revision, backend="pil", trust_remote_code=False
            )

        # transformers fills missing weights at random. Classifiers are often saved without the pooler.
        missing = loading["missing_keys"]
        if needed := sorted(key for key in missing if "pooler." not in key):
            raise ValueError(f"The backbone {name!r} is incomplete: it has no weights for {needed[0]}.")
        self._has_pooler = not missing
        self._model = getattr(model, "vision_model", model).eval().to(self.device)  # CLIP has a text half
        self._has_class_token = any(
            re.search("cls_|class_(emb|token)", key) for key in self._model.state_dict()
        )
        self._check_repeatable(name)

    def prepare(self, image: Image.Image) -> np.ndarray:
        """Resize and normalise a picture as the model was trained to expect."""
        return np.asarray(self._processor(image)["pixel_values"][0], dtype=np.float32)

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """Return one row for each prepared picture: the pooled output, class token or mean of the patches."""
        with torch.inference_mode():
            try:
                output = self._model(pixel_values=torch.from_numpy(np.stack(prepared)).to(self.device))
            except torch.OutOfMemoryError as error:
                raise MemoryError(f"{self.device} ran out of memory. Use smaller batches.") from error
            pooled = output.get("pooler_output") if self._has_pooler else None
            if pooled is None:
                hidden = output["last_hidden_state"]
                if hidden.ndim == 4:  # images x channels x height x width
                    pooled = hidden.mean(dim=(2, 3))
                else:
                    pooled = hidden[:, 0] if self._has_class_token else hidden.mean(dim=1)
            return pooled.flatten(1).cpu().numpy().copy()  # a view would keep every token alive

    def _check_repeatable(self, name: str) -> None:
        picture = Image.radial_gradient("L").convert("RGB")
        try:
            first, second = self.embed([self.prepare(picture)] * 2)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise ValueError(f"The backbone {name!r} does not turn images into features: {error}") from error
        if not np.linalg.norm(first - second) <= 1e-4 * np.linalg.norm(first):
            raise ValueError(f"The backbone {name!r} gives one image different features each time.")


_cached_backbone = lru_cache(maxsize=1)(Backbone)  # a source and its target share one model


def _checksum(folder: Path) -> str:
    """Return a digest of the settings and weights, as long as a commit's."""
    digest = hashlib.sha256()
    patterns = ("[!.]*.safetensors", "config.json", "*processor_config.json")
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _choose_device(name: str | None) -> torch.device:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"The device {name!r} is not available. Try cpu.") from error


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keep transformers quiet and to the model's own repository, and explain its failures."""
    # The table of unused classifier weights reads like a failure. Downloads keep their bar.
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    conversion, telemetry = os.environ.get(_NO_CONVERSION), hub_settings.HF_HUB_DISABLE_TELEMETRY
    os.environ[_NO_CONVERSION], hub_settings.HF_HUB_DISABLE_TELEMETRY = "1", True
    try:
        yield
    except Exception as error:  # transformers, the Hub client and safetensors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"Cannot load the backbone {name!r}: {cause}\n"
            "A backbone is a Hugging Face model name or a folder, with config.json, "
            "preprocessor_config.json and safetensors weights, that needs no code of its own."
        ) from error
    finally:
        transformers.logging.set_verbosity(level)
        transformers.logging.set_tqdm_hook(hook)
        hub_settings.HF_HUB_DISABLE_TELEMETRY = telemetry
        os.environ.pop(_NO_CONVERSION, None)
        if conversion is not None:
            os.environ[_NO_CONVERSION] = conversion
