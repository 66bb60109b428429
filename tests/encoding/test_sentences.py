import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from commands import fails, run
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import unshift
from unshift.encoding import Encoded, Encoder, SentenceEncoder
from unshift.io import ColumnChoices, ReadOptions, load, load_saved, read_task, save

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
FILLERS = ["the", "a", "film", "meal", "was", "is", "very", "text"]
# The backbone knows that each pair means the same. The source has one of each, so TF-IDF cannot.
MEANINGS = {"liked": ("good", "fine"), "disliked": ("bad", "poor")}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, "good", "fine", "bad", "poor"]
SENTENCES = ["the film was very very good", "bad", "a meal is poor", "the meal was fine"]
ADAPT = "adapt old.csv new.csv --label verdict --text review -o out.csv"


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch").manual_seed(0)
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def backbone(transformers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    config = transformers.BertConfig(**TINY, vocab_size=len(WORDS), max_position_embeddings=32)
    model = transformers.BertModel(config)
    vectors = model.embeddings.word_embeddings.weight.data
    for first, second in MEANINGS.values():
        vectors[WORDS.index(second)] = vectors[WORDS.index(first)].mul_(20)
    model.save_pretrained(folder)
    transformers.BertTokenizer({word: i for i, word in enumerate(WORDS)}).save_pretrained(folder)
    return folder


def configured(backbone, folder, pooling, modules=("Pooling",), **settings):
    shutil.copytree(backbone, folder)
    (folder / "1_Pooling").mkdir()
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": f"1_{kind}"} for kind in modules]
    files = {"modules": listed, "1_Pooling/config": pooling, "sentence_bert_config": settings}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def reviews(side, n=80):
    rng = np.random.default_rng(side)
    verdict = rng.choice(list(MEANINGS), n)
    review = [" ".join([*rng.choice(FILLERS, rng.integers(3, 7)), MEANINGS[v][side]]) for v in verdict]
    others = {"price": rng.normal(size=n).round(3), "shop": rng.choice(["north", "south"], n)}
    return pd.DataFrame({"id": [f"r{i}" for i in range(n)], "review": review, **others, "verdict": verdict})


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reviews(0).to_csv("old.csv", index=False)
    reviews(1).to_csv("new.csv", index=False)


@pytest.mark.parametrize(
    ("pooling", "is_cls"),
    [
        (None, False),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, False),
        ({"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True}, True),
        ({"pooling_mode": "cls"}, True),
    ],
)
def test_batches_are_pooled_as_the_model_says(pooling, is_cls, backbone, transformers, tmp_path):
    folder = configured(backbone, tmp_path / "model", pooling) if pooling else backbone
    model, tokenizer = (
        k.from_pretrained(folder) for k in (transformers.AutoModel, transformers.AutoTokenizer)
    )
    for text, row in zip(SENTENCES, SentenceEncoder(folder).fit_transform(SENTENCES), strict=True):
        tokens = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach().numpy()
        expected = tokens[0] if is_cls else tokens.mean(axis=0)
        np.testing.assert_allclose(row, expected / np.linalg.norm(expected), atol=1e-5)


def test_copies_are_embedded_once_and_like_lengths_together(backbone, monkeypatch):
    from unshift.encoding.backbone import SentenceBackbone

    encoder, embed, seen = SentenceEncoder(backbone, batch_size=2).fit(SENTENCES), SentenceBackbone.embed, []
    monkeypatch.setattr(
        SentenceBackbone, "embed", lambda m, ids: seen.append([*map(len, ids)]) or embed(m, ids)
    )
    X = encoder.transform([*SENTENCES, "bad", None, " ", np.nan])
    assert seen == [[8, 6], [6, 3]]
    assert np.array_equal(X[1], X[4]) and not X[5:].any()
    assert not encoder.transform([""]).any()


def test_long_texts_are_cut_at_the_models_limit_with_a_warning(backbone, tmp_path):
    short = configured(backbone, tmp_path / "short", {"pooling_mode": "mean"}, max_seq_length=8)
    for folder, limit in ((short, 8), (backbone, 30)):
        with pytest.warns(UserWarning, match=f"first {limit} tokens.* 1 of 2"):
            X = SentenceEncoder(folder).fit_transform(
                ["good " * (limit - 2) + "bad " * 999, "good " * (limit - 2)]
            )
        np.testing.assert_allclose(X[0], X[1], atol=1e-6)


def test_absent_settings_on_the_hub_are_told_from_a_failed_download(backbone, tmp_path, monkeypatch):
    import huggingface_hub as hub

    from unshift.encoding.backbone import _cached_backbone

    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    shutil.copytree(backbone, tmp_path / "hub/models--some--model/snapshots" / ("a" * 40))
    encoder, cause = SentenceEncoder("some/model@" + "a" * 40), OSError()

    def download(*_, **__):
        raise hub.errors.LocalEntryNotFoundError("not found") from cause

    monkeypatch.setattr(hub, "hf_hub_download", download)
    with pytest.raises(ValueError, match="not found"):
        encoder.fit(SENTENCES)
    cause.response = SimpleNamespace(status_code=404)
    assert encoder.fit(SENTENCES).backbone_ == encoder.backbone
    _cached_backbone.cache_clear()


def test_a_model_that_cannot_be_run_as_its_authors_did_is_refused(backbone, tmp_path):
    folders = {
        "pools by max": configured(backbone, tmp_path / "a", {"pooling_mode_max_tokens": True}),
        "Dense module": configured(backbone, tmp_path / "b", {"pooling_mode": "cls"}, ("Pooling", "Dense")),
        "tokenizer": shutil.copytree(
            backbone, tmp_path / "c", ignore=shutil.ignore_patterns("tok*", "vocab*")
        ),
    }
    for words, folder in folders.items():
        with pytest.raises(ValueError, match=words):
            SentenceEncoder(folder).fit(SENTENCES)


@pytest.mark.parametrize("columns", [["review"], ["review", "price", "shop"]])
def test_in_front_of_the_default(columns, backbone):
    both = pd.concat([reviews(0), reviews(1)])
    X = both[columns] if len(columns) > 1 else both.review.tolist()
    y, domain = both.verdict.to_numpy(), np.repeat([1, -1], 80)
    model = clone(make_pipeline(SentenceEncoder(backbone), unshift.AutoAdapter()))
    model.fit(X, np.where(domain > 0, y, None), autoadapter__sample_domain=domain)
    assert (model.predict(X[80:]) == y[80:]).mean() > 0.9
    assert list(model[0].get_feature_names_out()[16:]) == columns[1:]
    assert unshift.diagnose(model, both[columns][:80], y[:80], both[columns][80:]).accuracy > 0.5


def test_inside_the_default_and_saved_from_python(backbone):
    source, target = (reviews(side).drop(columns=["id", "verdict"]) for side in (0, 1))
    encoder = Encoder.of(source, backbone=backbone)
    save(unshift.AutoAdapter().adapt(Encoded(encoder(source), encoder), reviews(0).verdict, target), "model")
    labels = load("model").predict(target)
    assert (labels == reviews(1).verdict).mean() > 0.9
    run("predict model new.csv -o out.csv")
    assert pd.read_csv("out.csv").prediction.tolist() == labels.tolist()


@pytest.mark.parametrize("method", ["auto", "coral"])
def test_adapt_save_and_predict_with_other_columns_and_gaps(method, backbone):
    new = reviews(1)
    new.loc[0, "review"] = None
    new.loc[1:10, ["price", "shop"]] = None
    new.loc[11, ["review", "price", "shop"]] = None
    new.to_csv("new.csv", index=False)
    summary = run(f"{ADAPT} --method {method} --backbone {backbone} --save model --report r.html --json")
    assert summary["accuracy"] > 0.85 and (summary["features"], summary["rows"]) == (19, 79)
    recorded = load_saved("model").columns.backbone
    assert recorded.startswith(f"{backbone}@") and recorded in Path("r.html").read_text(encoding="utf-8")
    run("predict model new.csv -o again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("out.csv"), atol=1e-4)


def test_tf_idf_stays_the_default():
    summary = run(f"{ADAPT} --json")
    assert "Encoded as text, by TF-IDF: 'review'." in summary["notes"]


def test_beside_many_categories(backbone):
    for side, name in enumerate(("old.csv", "new.csv")):
        reviews(side, 240).assign(shop=[f"shop{i % 80}" for i in range(240)]).to_csv(name, index=False)
    assert run(f"{ADAPT} --backbone {backbone} --json")["accuracy"] > 0.9


@pytest.mark.parametrize("ignored", ["", "--ignore price --ignore shop"])
def test_a_quantity(ignored, backbone):
    for side, name in enumerate(("old.csv", "new.csv")):
        table = reviews(side)
        table.assign(verdict=10 * (table.verdict == "liked") + table.price / 10).to_csv(name, index=False)
    summary = run(f"{ADAPT} {ignored} --backbone {backbone} --save model --report r.html --json")
    assert summary["rmse"] < 2
    assert run("predict model new.csv -o again.csv --json")["rmse"] == pytest.approx(summary["rmse"], 1e-3)


def test_a_saved_models_backbone_may_move_but_not_change(backbone, tmp_path):
    folder = configured(backbone, tmp_path / "first", {"pooling_mode": "mean"})
    run(f"{ADAPT} --backbone first --save model")
    shutil.copytree(folder, "copy")
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    assert "has changed since" in fails("predict model new.csv -o p.csv")
    assert "other features" in fails(f"predict model new.csv -o p.csv --backbone {backbone}")
    assert run("predict model new.csv -o p.csv --backbone copy --json")["accuracy"] > 0.9


@pytest.mark.parametrize("suffix", ["npz", "parquet", "csv"])
def test_embed_once_and_adapt(suffix, backbone):
    for name in ("old", "new"):
        summary = run(f"embed {name}.csv --text review --backbone {backbone} -o {name}-x.{suffix} --json")
        assert (summary["rows"], summary["features"]) == (80, 16)
    summary = run(f"adapt old-x.{suffix} new-x.{suffix} --label verdict -o out.csv --json")
    assert summary["accuracy"] > 0.9 and summary["features"] == (16 if suffix == "npz" else 19)
    assert pd.read_csv("out.csv").id[3] == "r3"


def test_embed_keeps_odd_names_and_decimal_commas(backbone):
    reviews(0).rename(columns={"id": "file"}).to_csv("old.csv", index=False, sep=";", decimal=",")
    for output in ("x.npz", "x.csv"):
        run(f"embed old.csv --text review --backbone {backbone} -o {output}")
    assert pd.read_csv("x.csv").price.tolist() == reviews(0).price.tolist()
    task = read_task(
        "old.csv", "new.csv", ColumnChoices("verdict", text=("review",)), ReadOptions(backbone=str(backbone))
    )
    with np.load("x.npz") as saved:
        assert saved["file"][0] == "r0"
        np.testing.assert_allclose(saved["X"], task.X_source[:, -16:], atol=1e-6)


def test_a_file_of_sentences_alone_is_not_split_at_spaces():
    for side, name in enumerate(("old.csv", "new.csv")):
        table = reviews(side).rename(columns={"review": "text"})
        table[["text", "verdict"][: 2 - side]].to_csv(name, index=False)
    assert run("adapt old.csv new.csv --label verdict --text text -o out.csv --json")["rows"] == 80


def test_a_backbone_needs_text_and_embed_a_column():
    assert "with --text" in fails("adapt old.csv new.csv --label verdict -o out.csv --backbone some/model")
    assert "with --text" in fails("embed old.csv -o out.npz")
    run(f"{ADAPT} --save model")
    assert "leave --backbone out" in fails("predict model new.csv -o out.csv --backbone some/model")


def test_models_of_images_and_of_text_are_not_mixed_up(backbone, transformers):
    from PIL import Image

    transformers.ViTModel(transformers.ViTConfig(**TINY, image_size=32)).save_pretrained("vision")
    assert "is a model of images" in fails(f"{ADAPT} --backbone vision")
    Path("photos").mkdir()
    Image.new("RGB", (9, 9)).save("photos/a.png")
    assert "is a model of text" in fails(f"embed photos -o out.npz --backbone {backbone}")
    run(f"{ADAPT} --backbone {backbone} --save model")
    assert "not adapted on images" in fails("predict model photos -o out.csv")


def test_without_the_extra_the_command_says_how_to_install_it():
    script = "import sys; sys.modules['transformers'] = None; from unshift.cli import main; main()"
    command = [sys.executable, "-c", script, *ADAPT.split(), "--backbone", "some/model"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert 'pip install ".[images]"' in result.stderr and "Traceback" not in result.stderr
