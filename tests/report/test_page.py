import os
import re
import shutil
from base64 import b64decode
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from PIL import Image
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import unshift
from unshift import JDA, NearestNeighbor, diagnose, stack_domains
from unshift.report import render_report

MARKUP = "<script>document.title='ran'</script><img src=x>"
AWKWARD = [MARKUP, "$x^$ & \"'", "{{ 7 * 7 }}", "非常に長いラベル" * 9, "مستشعر الغاز", "W" * 300, "bell\x07"]


def task(n_rows=100, n_classes=2, width=5):
    X, y = make_blobs(2 * n_rows, n_features=width, centers=n_classes, random_state=0)
    return X[:n_rows], y[:n_rows], X[n_rows:] + 1, y[n_rows:]


def plots(page):
    """Return each plot's title and the texts in it. Parsing also shows that the SVG is well formed."""
    found = re.findall(r'alt="Plot: ([^"]+)" src="data:image/svg\+xml;base64,([^"]+)"', page)
    return {
        title: [text.text for text in ElementTree.fromstring(b64decode(svg)).findall(".//{*}text")]
        for title, svg in found
    }


@pytest.fixture(scope="module")
def fit():
    X_source, y_source, X_target, _ = task()
    return JDA(n_iter=3).adapt(X_source, y_source, X_target), X_source, y_source, X_target


@pytest.fixture(scope="module")
def awkward_page():
    X_source, y_source, X_target, y_target = task(300, len(AWKWARD), len(AWKWARD))
    X_target[:3] += 200 * np.eye(3, len(AWKWARD))
    X_source, X_target = (pd.DataFrame(X, columns=AWKWARD) for X in (X_source, X_target + 9))
    names = np.array(AWKWARD)
    model = JDA(n_iter=3).adapt(X_source, names[y_source], X_target)
    model.choices_ = [{"decision": MARKUP, "choice": MARKUP, "reason": MARKUP}]
    return render_report(
        *(model, X_source, names[y_source], X_target),
        y_target=names[y_target],
        ids={MARKUP: names[y_target]},
        notes=[*AWKWARD, "caf\udce9"],
        settings={MARKUP: "W" * 300},
    )


def test_the_page_has_every_plot_and_users_text_stays_text(awkward_page):
    drawn = plots(awkward_page)
    assert list(drawn) == [
        *("Before adaptation", "After adaptation", "Most shifted columns"),
        *("Class shares", "Confidence", "Convergence", "Confusion matrix"),
    ]
    assert all(AWKWARD[1] in drawn[title] for title in ("Class shares", "Confusion matrix"))
    assert "<script" not in awkward_page and "{{ 7 * 7 }}" in awkward_page


def test_the_page_presents_the_diagnosis_it_is_given(fit):
    diagnosis = replace(
        diagnose(*fit),
        verdict="poor",
        warnings=("A warning.",),
        accuracy=0.42,
        rows_to_label=np.array([7, 3]),
        unfamiliar_rows=np.arange(50, 90),
    )
    ids = pd.DataFrame({"id": [f"{row:03}" for row in range(100)]}, index=np.arange(100)[::-1])
    page = render_report(*fit, diagnosis=diagnosis, ids=ids)
    assert f"<h1>{diagnosis.headline}</h1>" in page and "<li>A warning.</li>" in page
    assert diagnosis.accuracy_text in re.sub("<[^>]+>", "", page)
    assert re.findall(r'class="id">(\d+)', page) == [f"{row:03}" for row in (7, 3, *range(50, 70))]
    assert "Confusion matrix" not in page and "Measured accuracy" not in page


def test_the_page_holds_what_is_needed_to_repeat_the_run(fit):
    page = render_report(*fit, settings={"Command": "unshift adapt a b"})
    assert all(f"{name}=" in page for name in fit[0].get_params())
    assert "unshift adapt a b" in page and f"unshift {unshift.__version__}" in page


def test_only_known_labels_are_scored(fit):
    truth = fit[0].target_labels_.astype(object)
    truth[:10], truth[40:] = 1 - truth[:10], None
    assert "<b>75.0%</b><small>on the 40 rows" in render_report(*fit, y_target=truth)


def test_true_labels_bring_true_shares_the_plain_model_and_their_own_verdict(fit):
    blind, wrong = diagnose(*fit), np.where(np.arange(100) < 25, 2, 1 - fit[0].target_labels_)
    assert blind.verdict == "good" and "estimated for a source-only model" in render_report(
        *fit, diagnosis=blind
    )
    page = render_report(*fit, diagnosis=blind, y_target=wrong)
    assert "Verdict: poor" in page and "measured for a source-only model" in page
    assert re.search(r"not in the source.*25\.0%", page) and "True" in plots(page)["Class shares"]
    assert "trouble" not in page


def test_rows_other_than_the_fitted_ones_are_predicted_afresh(fit):
    model, X_source, y_source, X_target = fit
    page = render_report(model, X_source, y_source, X_target[::-1], y_target=model.target_labels_[::-1])
    assert "<b>100.0%</b>" in page


def test_a_users_matplotlib_settings_neither_change_the_page_nor_are_changed(fit):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 40}):
        page = render_report(*fit)
        assert matplotlib.rcParams["font.size"] == 40
    assert page == render_report(*fit)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ids": {"id": [1, 2]}}, "'id' has 2 values for 100"),
        ({"ids": list(range(100))}, "data frame, or a mapping"),
        ({"images": ["a.png"]}, "images has 1 values"),
        ({"y_target": [0]}, "1 labels for 100 rows"),
        ({"y_target": ["zero"] * 100}, "both be text"),
    ],
)
def test_mismatched_arguments_are_refused(fit, options, words):
    with pytest.raises(ValueError, match=words):
        render_report(*fit, **options)


@pytest.mark.parametrize("kind", ["sparse", "one column", "one target row", "constant", "1000 classes"])
@pytest.mark.slow(keep="one|constant")
def test_unusual_shapes_give_a_small_whole_page(kind):
    X_source, y_source, X_target, y_target = task(6000, 1000) if kind == "1000 classes" else task()
    if kind == "sparse":
        X_source, X_target = (scipy.sparse.random_array((100, 30_000), density=0.002, rng=i) for i in (0, 1))
    elif kind == "one column":
        X_source, X_target = X_source[:, :1], X_target[:, :1]
    elif kind == "one target row":
        X_target, y_target = X_target[:1], y_target[:1]
    elif kind == "constant":
        X_source, X_target = np.ones_like(X_source), np.ones_like(X_target)
    model = NearestNeighbor().adapt(X_source, y_source, X_target)
    page = render_report(model, X_source, y_source, X_target, y_target=y_target)
    assert {"Before adaptation", "Class shares", "Confidence", "Confusion matrix"} <= set(plots(page))
    assert len(page) < 800_000 and not re.search(r">[^<]*\bnan\b", page)


def test_pipelines_and_other_libraries_classifiers(fit):
    _, X_source, y_source, X_target = fit
    X, y, domain = stack_domains(X_source, y_source, X_target)
    pipeline = make_pipeline(StandardScaler(), JDA(n_iter=3)).fit(X, y, jda__sample_domain=domain)
    assert "Convergence" in plots(render_report(pipeline, X_source, y_source, X_target))
    page = render_report(LinearSVC().fit(X_source, y_source), X_source, y_source, X_target)
    assert "Confidence" not in page and "After adaptation" not in page


def test_thumbnails_show_their_own_rows_without_metadata(fit, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    for row, colour in [(4, "black"), (9, "white")]:
        Image.new("RGB", (900, 600), colour).save(tmp_path / f"{row}.jpg", exif=exif, comment="A camera")
    diagnosis = replace(diagnose(*fit), rows_to_label=np.array([9, 0, 4]), unfamiliar_rows=np.arange(0))
    page = render_report(*fit, diagnosis=diagnosis, images=[tmp_path / f"{row}.jpg" for row in range(100)])
    files = [b64decode(text) for text in re.findall(r'data:image/jpeg;base64,([^"]+)', page)]
    thumbnails = [Image.open(BytesIO(file)) for file in files]
    assert [(image.size, image.getpixel((0, 0))[0]) for image in thumbnails] == [
        ((240, 160), 255),
        ((240, 160), 0),
    ]
    assert not any(b"A camera" in file for file in files)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.mark.parametrize("width", [320, 768, 1280])
def test_the_page_in_a_browser(browser, awkward_page, tmp_path, width):
    file = tmp_path / "report.html"
    file.write_text(awkward_page, encoding="utf-8")
    page = browser.new_page(viewport={"width": width, "height": 640}, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(file.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert not complaints and page.title().startswith("unshift report")
    assert page.locator("script").count() == 0
    assert {MARKUP, AWKWARD[3], AWKWARD[4]} <= set(page.locator("#classes td").all_inner_texts())
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0 && i.width > 250)") == [True] * 7
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.querySelectorAll('.card')].every(c => c.scrollWidth <= c.clientWidth)")
    verdict = page.locator("h1").bounding_box()
    assert verdict["y"] + verdict["height"] < 320
