import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from unshift.cli import main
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


def embed(*arguments):
    return CliRunner().invoke(main, ["embed", *map(str, arguments)])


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
        assert set(saved) == {"X", "image", "backbone"}


@pytest.mark.parametrize(("output", "words"), [("loose.bmp", ".npz"), ("nowhere/a.npz", "no folder")])
def test_a_bad_output_is_refused_first(photos, output, words):
    result = embed(photos, "--output", photos / output, "--backbone", photos)
    assert result.exit_code == 1 and words in result.stderr


def test_without_the_extra_the_command_says_how_to_install_it(photos, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from unshift.cli import main; main()"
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
