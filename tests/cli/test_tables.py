"""The default on tables: the kind of shift, probabilities, measured figures, text and several targets."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hospitals import patients, reviews
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score
from synthetic import blobs

import unshift
from unshift.cli import main

(SOURCE, YS), (TARGET, YT) = patients(), patients(seed=1, older=1.5)
ADAPT = "adapt source.csv target.csv --label state --output out.csv"


def write(source, target):
    source.to_csv("source.csv", index=False)
    target.to_csv("target.csv", index=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UNSHIFT_TRACEBACK", raising=False)
    write(SOURCE.assign(state=YS), TARGET.assign(state=YT))


def run(command, exit_code=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stderr if exit_code else json.loads(result.stdout) if "--json" in command else result.stdout


def test_probabilities_and_measured_figures_in_adapt_and_predict():
    summary = run(f"{ADAPT} --probabilities --save model --report report.html --json")
    output = pd.read_csv("out.csv")
    assert list(output) == ["prediction", "confidence", "probability_ill", "probability_well"]
    np.testing.assert_allclose(
        output.filter(like="probability"), unshift.load("model").target_proba_, atol=1e-6
    )
    again = run("predict model target.csv --output again.csv --probabilities --json")
    assert Path("again.csv").read_text() == Path("out.csv").read_text()
    for found in (summary, again):
        assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(YT, output.prediction))
        assert found["auc"] == pytest.approx(roc_auc_score(YT == "well", output.probability_well), abs=1e-4)
        assert found["recall"]["well"] == pytest.approx(recall_score(YT, output.prediction, pos_label="well"))
    page = Path("report.html").read_text("utf-8")
    assert f"{summary['auc']:.3f}" in page and f"{summary['recall']['well']:.1%}" in page
    assert "The two domains" in page and "After adaptation" not in page


@pytest.mark.slow
def test_the_summary_says_what_was_decided_and_shift_overrules_it():
    text = run(ADAPT)
    assert "Did not adapt (no clear sign of a measurement shift)" in text
    assert "Balanced accuracy" in text and "AUC" in text
    assert "Did not adapt (shift: population): you said so" in run(f"{ADAPT} --shift population")
    assert "Adapted (shift: measurement): you said so" in run(f"{ADAPT} --shift measurement")
    assert "--method auto only" in run(f"{ADAPT} --shift population --method cdda", 1)
    shares = run(f"""{ADAPT} --set "class_shares={{'ill': 0.7, 'well': 0.3}}" --json""")["diagnosis"]
    assert shares["target_shares"] == pytest.approx([0.7, 0.3], abs=1e-3)


def test_a_model_from_the_command_labels_a_frame():
    run(f"{ADAPT} --save model")
    model = unshift.load("model")
    np.testing.assert_allclose(model.predict_proba(TARGET), model.target_proba_, atol=1e-6)
    encoded = pd.DataFrame(model.encoder_(TARGET), columns=model.encoder_.feature_names)
    np.testing.assert_allclose(model.predict_proba(encoded), model.target_proba_, atol=1e-6)


def test_a_model_from_python_labels_a_file():
    model = unshift.AutoAdapter().adapt(SOURCE, YS, TARGET)
    unshift.save(model, "model")
    run("predict model target.csv --output out.csv --probabilities")
    np.testing.assert_allclose(pd.read_csv("out.csv").probability_ill, model.target_proba_[:, 0], atol=1e-5)


@pytest.mark.parametrize("method", ["auto", "coral"])
def test_sentences_are_learnt_from_when_named(method):
    write(*(frame.assign(state=y) for frame, y in (reviews(), reviews(seed=1))))
    assert "--text" in run(ADAPT, 1)
    assert run(f"{ADAPT} --text review --method {method} --save model --json")["accuracy"] > 0.9
    run("predict model target.csv --output again.csv")
    assert Path("again.csv").read_text() == Path("out.csv").read_text()


@pytest.mark.parametrize("method", ["auto", "coral"])
@pytest.mark.slow(keep="^auto$")
def test_hundreds_of_categories_and_a_column_that_the_target_lacks(method):
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=4000)
    names = [f"V{code}" if code < 20 else f"{code}.1" for code in codes]
    frame = pd.DataFrame({"diagnosis": names, "x": rng.normal(size=4000), "state": codes * 7 % 3 == 0})
    write(frame[:3000], frame[3000:].assign(x=None))
    summary = run(f"{ADAPT} --method {method} --save model --json")
    assert summary["features"] == 301 and summary["accuracy"] > 0.95
    assert run("predict model target.csv --output again.csv --json")["accuracy"] == summary["accuracy"]


@pytest.mark.slow
def test_each_value_of_the_domain_column_is_a_target():
    Xs, ys, Xt, yt = blobs(n_rows=450, n_columns=8, n_classes=5, shift=0, noise=0.5)
    site = np.arange(450) % 3
    Xt = Xt + 1.5 * np.random.default_rng(3).normal(size=(3, 8))[site]
    source, target = (pd.DataFrame(X).add_prefix("x").assign(state=y) for X, y in ((Xs, ys), (Xt, yt)))
    target["site"] = np.array(["a", "b", "c"])[site]
    write(source, target)
    pooled, each = run(f"{ADAPT} --json"), run(f"{ADAPT} --domain site --save model --report r.html --json")
    assert each["accuracy"] > pooled["accuracy"] + 0.05
    assert run("predict model target.csv -o again.csv --json")["accuracy"] == each["accuracy"]
    target.assign(site="d").to_csv("new.csv", index=False)
    assert "none of the targets 'a', 'b', 'c'" in run("predict model new.csv -o again.csv")

    pd.concat([source.assign(site="home"), target]).to_csv("all.csv", index=False)
    assert (
        run("adapt all.csv a b c --domain site --label state -o one.csv --json")["accuracy"]
        == each["accuracy"]
    )
    assert "'z' is not a file" in run("adapt all.csv a z --domain site --label state -o one.csv", 1)
