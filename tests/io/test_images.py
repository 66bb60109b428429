import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from unshift.cli import main
from unshift.io import load_saved, read_task
from unshift.io.images import embed_images
from unshift.io.pictures import read_image

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TINY_VISION = TINY | {"image_size": 32, "patch_size": 8}


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch").manual_seed(0)
    return pytest.importorskip("transformers")


def save_backbone(model, folder):
    model.save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module")
def backbone(transformers, tmp_path_factory):
    model = transformers.Dinov2Model(transformers.Dinov2Config(**TINY_VISION))
    return save_backbone(model, tmp_path_factory.mktemp("backbone"))


def noise(seed=0, size=(40, 60)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size, 3), dtype=np.uint8))


def fill(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noise(seed).save(folder / name)
    return folder


@pytest.fixture
def photos(tmp_path):
    return fill(tmp_path / "photos", "007/a.png", "007/day 2/b.JPG", "猫/a.webp", "猫/b.tif", "loose.bmp")


def saved_and_read(image, path, **options):
    image.save(path, **options)
    return np.asarray(read_image(path, 512))


def test_exif_rotation_is_honoured(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = noise().transpose(Image.Transpose.ROTATE_90)
    assert np.array_equal(saved_and_read(sideways, tmp_path / "a.png", exif=exif), noise())
    assert saved_and_read(sideways, tmp_path / "a.jpg", exif=exif).shape == (40, 60, 3)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK"])
def test_colour_modes_become_rgb(tmp_path, mode):
    image = noise().convert(mode)
    assert np.array_equal(saved_and_read(image, tmp_path / "a.tif"), image.convert("RGB"))


def test_transparent_pixels_are_white(tmp_path):
    assert (saved_and_read(Image.new("RGBA", (9, 9), (9, 9, 9, 0)), tmp_path / "a.png") == 255).all()
    assert (saved_and_read(Image.new("P", (9, 9), 0), tmp_path / "b.png", transparency=0) == 255).all()


@pytest.mark.parametrize(("dtype", "step"), [(np.uint16, 257), (np.uint16, 16), (np.float32, 1 / 255)])
def test_deep_grey_keeps_its_contrast(tmp_path, dtype, step):
    ramp = np.arange(256).reshape(16, 16)
    deep = Image.fromarray((ramp * step).astype(dtype))
    assert np.array_equal(saved_and_read(deep, tmp_path / "a.tif")[..., 0], ramp)


def deep_png(path, values):
    """Write 16 bits a channel, which Pillow cannot."""
    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


@pytest.mark.parametrize("step", [4, 16, 64, 257])
@pytest.mark.parametrize(("colours", "alphas"), [(3, 0), (3, 1), (1, 1)])
def test_deep_colour_keeps_its_contrast(tmp_path, step, colours, alphas):
    picture = np.asarray(noise(), dtype=int)[..., :colours]
    values = np.dstack([picture * step, np.full((40, 60, alphas), 65535)])
    assert (np.asarray(read_image(deep_png(tmp_path / "a.png", values), 512)) == picture).all()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [1, 8])
def test_deep_colour_in_a_tiff(tmp_path, order, compression):
    pixels = (np.asarray(noise(), dtype=int) * 16).astype(f"{order}u2").tobytes()
    pixels = zlib.compress(pixels) if compression == 8 else pixels
    tags = {256: 60, 257: 40, 258: 16, 259: compression, 262: 2, 273: 110, 277: 3, 279: len(pixels)}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    (tmp_path / "a.tif").write_bytes(header + entries + bytes(4) + pixels)
    assert np.array_equal(read_image(tmp_path / "a.tif", 512), noise())


def test_colour_that_uses_all_16_bits_is_not_stretched(tmp_path):
    pale = np.asarray(noise(), dtype=int) // 2 + 50
    assert np.array_equal(read_image(deep_png(tmp_path / "a.png", pale * 257), 512), pale)


def test_large_jpegs_are_decoded_small_but_not_too_small(tmp_path):
    assert saved_and_read(Image.new("RGB", (3200, 2400)), tmp_path / "a.jpg").shape == (600, 800, 3)


def test_an_image_past_the_pixel_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 20000 20000 255 ")
    with pytest.raises(ValueError, match="exceeds limit"):
        read_image(tmp_path / "a.pgm", 512)


def test_folders_give_labels_and_paths(photos, backbone):
    features = embed_images(photos, backbone, labelled=True)
    assert features.image.tolist() == ["007/a.png", "007/day 2/b.JPG", "loose.bmp", "猫/a.webp", "猫/b.tif"]
    assert features.y.tolist() == ["007", "007", "", "猫", "猫"]
    assert (features.X.shape, features.X.dtype) == ((5, 16), np.float32)


@pytest.mark.parametrize("batch_size", [1, 2, 5, 32])
def test_rows_match_the_model_run_on_one_image(photos, backbone, transformers, batch_size):
    model = transformers.AutoModel.from_pretrained(backbone)
    processor = transformers.AutoImageProcessor.from_pretrained(backbone, backend="pil")
    features = embed_images(photos, backbone, batch_size=batch_size)
    for row, name in zip(features.X, features.image, strict=True):
        with Image.open(photos / name) as image:
            expected = model(**processor(image, return_tensors="pt")).pooler_output[0].detach()
        np.testing.assert_allclose(row, expected, atol=1e-5)


def test_images_of_a_few_pixels_work(tmp_path, backbone):
    for size in [(1, 1), (3, 3), (7, 1), (7, 3)]:
        Image.new("RGB", size, "orange").save(tmp_path / f"{size}.png")
    X = embed_images(tmp_path, backbone).X
    np.testing.assert_allclose(X, X[[0, 0, 0, 0]], atol=1e-5)


def test_unreadable_files_are_named_and_leave_the_other_rows_alone(photos, backbone):
    clean = embed_images(photos, backbone)
    (photos / "007/0-empty.jpg").touch()
    (photos / "007/0-phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    (photos / "007/cut.jpg").write_bytes((photos / "007/day 2/b.JPG").read_bytes()[:900])
    (photos / "007/gone.png").symlink_to("nowhere.png")
    Image.new("RGB", (5000, 2)).save(photos / "007/strip.png")
    for clutter in ("notes.txt", ".DS_Store", "007/._a.png", "007/Thumbs.db"):
        (photos / clutter).write_text("x")

    features = embed_images(photos, backbone, batch_size=2)
    expected = {"0-empty.jpg": "empty", "0-phone.HEIC": "unsupported", "cut.jpg": "truncated"}
    expected |= {"gone.png": "broken link", "strip.png": "100 times"}
    assert list(features.unreadable) == [f"007/{name}" for name in expected]
    assert all(words in features.unreadable[f"007/{name}"] for name, words in expected.items())
    assert features.ignored == ("notes.txt",)
    assert np.array_equal(features.image, clean.image)
    np.testing.assert_allclose(features.X, clean.X, atol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_in_another_encoding_is_reported_as_text(photos, backbone):
    fill(photos, os.fsdecode(b"caf\xe9.png"))
    ((name, reason),) = embed_images(photos, backbone).unreadable.items()
    assert name.encode().startswith(b"caf") and "rename" in reason


def test_linked_folders_are_followed_but_not_in_circles(photos, backbone, tmp_path):
    (photos / "linked").symlink_to(fill(tmp_path / "elsewhere", "c.png"))
    (photos / "007/up").symlink_to(photos)
    names = embed_images(photos, backbone).image.tolist()
    assert len(names) == 6 and "linked/c.png" in names


def test_folder_mistakes_are_found_before_the_backbone_loads(tmp_path):
    with pytest.raises(ValueError, match="not a folder"):
        embed_images(tmp_path / "missing", tmp_path)
    with pytest.raises(ValueError, match="no images"):
        embed_images(tmp_path, tmp_path)
    with pytest.raises(ValueError, match="backbone: there is no folder"):
        embed_images(fill(tmp_path, "a.png"), tmp_path / "moved")
    with pytest.raises(ValueError, match="for each class"):
        embed_images(fill(tmp_path, "a.png", "cat/b.png"), tmp_path, labelled=True)


def test_no_readable_image_is_an_error(tmp_path, backbone):
    (tmp_path / "a.jpg").touch()
    with pytest.raises(ValueError, match=r"No image .* a\.jpg: empty"):
        embed_images(tmp_path, backbone)


def test_an_unknown_device_is_named(photos, backbone):
    with pytest.raises(ValueError, match="'cuda:99' is not available"):
        embed_images(photos, backbone, device="cuda:99")


@pytest.mark.parametrize("kind", ["classifier", "convolutional", "two towers"])
def test_other_architectures_repeat_their_features(kind, transformers, photos, tmp_path):
    if kind == "classifier":  # saved without the pooler, which loading fills at random
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY_VISION))
    elif kind == "convolutional":
        model = transformers.ResNetModel(transformers.ResNetConfig(hidden_sizes=[16], depths=[1]))
    else:
        model = transformers.CLIPModel(transformers.CLIPConfig(text_config=TINY, vision_config=TINY_VISION))
    first, second = (embed_images(photos, save_backbone(model, tmp_path / name)).X for name in "ab")
    assert first.shape == (5, 16)
    assert np.array_equal(first, second)


@pytest.mark.parametrize("kind", ["IJepa", "Aimv2Vision", "ViTMSN"])
def test_without_a_class_token_the_patches_are_averaged(kind, transformers, tmp_path):
    config = getattr(transformers, f"{kind}Config")(**TINY_VISION, use_head=False)
    model = getattr(transformers, f"{kind}Model")(config).eval()
    folder = save_backbone(model, tmp_path / "model")
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    tokens = model(**processor(noise(), return_tensors="pt")).last_hidden_state[0].detach()
    X = embed_images(fill(tmp_path / "photos", "a.png"), folder).X
    np.testing.assert_allclose(X[0], tokens[0] if kind == "ViTMSN" else tokens.mean(dim=0), atol=1e-5)


def test_models_that_give_no_steady_image_features_are_refused(transformers, photos, tmp_path):
    masking = transformers.ViTMAEModel(transformers.ViTMAEConfig(**TINY_VISION))
    with pytest.raises(ValueError, match="different features each time"):
        embed_images(photos, save_backbone(masking, tmp_path / "masking"))
    text = transformers.BertModel(transformers.BertConfig(**TINY))
    with pytest.raises(ValueError, match="does not turn images into features"):
        embed_images(photos, save_backbone(text, tmp_path / "text"))


def test_missing_weights_are_refused(photos, backbone, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "deeper")
    config = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in config.items() if not key.startswith(("out_", "stage_"))}
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(ValueError, match="incomplete"):
        embed_images(photos, folder)


def test_pickled_weights_are_refused(photos, backbone, transformers, tmp_path):
    import torch

    folder = shutil.copytree(backbone, tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(transformers.AutoModel.from_pretrained(backbone).state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match="safetensors"):
        embed_images(photos, folder)


def test_a_models_own_code_is_not_run(photos, backbone, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "custom")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(ValueError, match="no code of its own"):
        embed_images(photos, folder)
    assert not (tmp_path / "ran").exists()


def test_a_kernel_from_another_repository_is_not_loaded(photos, hub):
    folder = hub("a" * 40)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"attn_implementation": "other/kernel"}))
    assert embed_images(photos, "some/model").X.shape == (5, 16)


@pytest.fixture
def hub(transformers, tmp_path, monkeypatch):
    """Publish revisions of some/model to an offline copy of the Hub's cache."""
    from huggingface_hub import constants

    from unshift.encoding.backbone import _cached_backbone

    _cached_backbone.cache_clear()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub/models--some--model"
    (repository / "refs").mkdir(parents=True)

    def publish(commit):
        (repository / "refs/main").write_text(commit)
        model = transformers.Dinov2Model(transformers.Dinov2Config(**TINY_VISION))
        return save_backbone(model, repository / "snapshots" / commit)

    return publish


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_model_and_its_embeddings_keep_to_their_revision(photos, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub("a" * 40)
    old = embed_images(photos, "some/model")
    old.save("old.npz")
    hub("b" * 40)
    new = embed_images(photos, "some/model")
    new.save("new.npz")
    assert (old.revision, new.revision) == ("a" * 40, "b" * 40) and not np.allclose(old.X, new.X)
    np.testing.assert_array_equal(read_task("old.npz", photos).X_target, old.X)

    run("adapt", "old.npz", photos, "--method", "nn", "-o", "first.csv", "--save", "model")
    assert load_saved("model").columns.backbone == "some/model@" + "a" * 40
    run("predict", "model", "old.npz", "-o", "p.csv", "--features-out", "expected.csv")
    for options in ([], ["--backbone", "some/model"]):
        result = run("predict", "model", photos, "-o", "p.csv", "--features-out", "found.csv", *options)
        assert result.exit_code == 0, result.output
        assert (tmp_path / "found.csv").read_text() == (tmp_path / "expected.csv").read_text()
    assert f"--backbone some/model@{'a' * 40}" in run("predict", "model", "new.npz", "-o", "p.csv").stderr

    replace(old, revision=None).save("unmarked.npz")
    assert read_task("unmarked.npz", "new.npz").X_target.shape == (5, 16)
    for sources in (["old.npz"], ["unmarked.npz", "old.npz"]):
        with pytest.raises(ValueError, match=r"come from some/model@b+ and the source's from some/model@a+"):
            read_task(sources, "new.npz")


def test_a_backbone_folder_may_move_but_not_change(photos, backbone, transformers, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "copy")
    embed_images(photos, backbone).save(tmp_path / "original.npz")
    (before := embed_images(photos, folder)).save(tmp_path / "copy.npz")
    read_task(tmp_path / "original.npz", tmp_path / "copy.npz")
    save_backbone(transformers.Dinov2Model(transformers.Dinov2Config(**TINY_VISION)), folder)
    assert not np.allclose(embed_images(photos, folder).X, before.X)
    with pytest.raises(ValueError, match="has changed since revision"):
        read_task(tmp_path / "copy.npz", photos)


def test_neither_the_conversion_service_nor_telemetry_is_used(photos, hub, transformers, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    (hub("a" * 40) / "model.safetensors").unlink()
    load, seen = transformers.AutoModel.from_pretrained, []

    def spy(name, **options):
        seen.append((os.environ.get("DISABLE_SAFETENSORS_CONVERSION"), options["revision"]))
        seen.append(constants.HF_HUB_DISABLE_TELEMETRY)
        return load(name, **options)

    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", spy)
    with pytest.raises(ValueError, match="safetensors"):
        embed_images(photos, "some/model")
    assert seen == [("1", "a" * 40), True]
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ and not constants.HF_HUB_DISABLE_TELEMETRY


def embed(*arguments):
    return run("embed", *arguments)


def test_the_command_writes_features_and_accounts_for_every_file(photos, backbone, tmp_path):
    (photos / "empty.jpg").touch()
    result = embed(photos, "--output", tmp_path / "out.npz", "--backbone", backbone, "--json")
    summary = json.loads(result.stdout)
    assert (summary["images"], summary["classes"]) == (5, ["007", "猫"])
    assert list(summary["unreadable"]) == ["empty.jpg"] and "empty.jpg" in result.stderr
    expected = embed_images(photos, backbone)
    with np.load(tmp_path / "out.npz") as saved:
        assert all(np.array_equal(saved[name], getattr(expected, name)) for name in ("X", "y", "image"))
        assert saved["unreadable"].tolist() == ["empty.jpg"]
        assert saved["backbone"] == str(backbone.resolve())


def test_a_flat_folder_is_saved_without_labels(tmp_path, backbone):
    result = embed(
        fill(tmp_path / "flat", "a.png", "b.png"), "-o", tmp_path / "out.npz", "--backbone", backbone
    )
    assert "2 images" in result.stdout
    with np.load(tmp_path / "out.npz") as saved:
        assert set(saved) == {"X", "image", "backbone", "revision"}


@pytest.mark.parametrize(("output", "words"), [("loose.bmp", ".npz"), ("nowhere/a.npz", "no folder")])
def test_a_bad_output_is_refused_first(photos, output, words):
    result = embed(photos, "--output", photos / output, "--backbone", photos)
    assert result.exit_code == 1 and words in result.stderr


def test_without_the_extra_the_command_says_how_to_install_it(photos, tmp_path):
    script = "import sys; sys.modules['transformers'] = None; from unshift.cli import main; main()"
    command = [sys.executable, "-c", script, "embed", photos, "-o", tmp_path / "a.npz", "--backbone", photos]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert 'pip install ".[images]"' in result.stderr and "Traceback" not in result.stderr


@pytest.mark.usefixtures("transformers")
def test_the_default_backbone_matches_webcam_photographs_to_the_catalogue(data_folder, tmp_path):
    for domain in ("amazon", "webcam"):
        for folder in (data_folder / "images" / domain).iterdir():
            (tmp_path / domain / folder.name).mkdir(parents=True)
            for path in sorted(folder.iterdir())[:2]:
                shutil.copy(path, tmp_path / domain / folder.name)
    source, target = embed_images(tmp_path / "amazon", labelled=True), embed_images(tmp_path / "webcam")
    assert (source.y[(target.X @ source.X.T).argmax(axis=1)] == target.y).mean() >= 0.9
