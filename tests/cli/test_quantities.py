"""A quantity from the command line."""

import numpy as np
import pandas as pd
import pytest
from commands import fails, run
from quantities import houses, rmse, spectra

ADAPT = "adapt source.csv target.csv --label price -o p.csv"
SOURCE, TARGET = (X.assign(price=y) for X, y in (houses(), houses(200, seed=1, boom=1.3)))
TARGET.insert(0, "id", [f"h{row}" for row in range(200)])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SOURCE.to_csv("source.csv", index=False)
    TARGET.to_csv("target.csv", index=False)


def test_prices_are_regressed_and_predict_repeats_them():
    text = run(f"{ADAPT} --save model --report r.html --features-out f.parquet")
    assert "Predicted a quantity" in text and "Measured RMSE" in text and "voids the guarantee" in text
    found = pd.read_csv("p.csv")
    assert list(found) == ["id", "prediction", "low", "high"]
    assert (found.low < found.prediction).all() and (found.prediction < found.high).all()
    summary = run("predict model target.csv -o again.csv --json")
    assert summary["task"] == "regress" and summary["rmse"] == pytest.approx(
        rmse(found.prediction, TARGET.price)
    )
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), found)
    assert pd.read_parquet("f.parquet")["label"][:300].tolist() == SOURCE.price.tolist()
    assert "--probabilities is for classes" in fails("predict model target.csv -o q.csv --probabilities")


def test_a_sheet_audits_and_then_corrects_the_predictions():
    before = run(f"{ADAPT} --json")
    run("sample p.csv --rows 40 -o sheet.csv")
    sheet = pd.read_csv("sheet.csv").sample(frac=1, random_state=0)
    sheet["label"] = sheet["id"].map(TARGET.set_index("id").price) + 0.5
    sheet.to_csv("sheet.csv", index=False, sep=";", decimal=",")
    audit = run("audit p.csv sheet.csv --json")
    assert audit["rmse_interval"][0] < before["rmse"] < audit["rmse_interval"][1]
    assert audit["mean_interval"][0] < TARGET.price.mean() < audit["mean_interval"][1]

    after = run(f"{ADAPT} --target-labels sheet.csv --save model --json")
    assert after["rmse"] < 0.3 * before["rmse"] and after["scored_rows"] == 160 and after["covered"] > 0.75
    assert not any("voids" in note for note in after["notes"])
    assert run("predict model target.csv -o again.csv --json")["scored_rows"] == 160
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("p.csv"))
    assert "not given" in fails("audit p.csv sheet.csv")


@pytest.mark.parametrize("form", ["{:,.2f}", "${:,.0f}", " {:.0f} "])
def test_spellings_of_a_number_and_of_a_gap_give_the_clean_result(form):
    SOURCE[3:].to_csv("source.csv", index=False)
    run(ADAPT)
    expected = pd.read_csv("p.csv")
    gaps = ["", "NA", "-"]
    SOURCE.assign(price=[*gaps, *map(form.format, SOURCE.price[3:])]).to_csv("source.csv", index=False)
    assert "left out 3 rows without a label" in run(ADAPT)
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), expected)


def test_a_slip_among_the_numbers_is_named():
    SOURCE.assign(price=["12o000", *SOURCE.price[1:]]).to_csv("source.csv", index=False)
    assert "row 2, column 'price': '12o000' is not a number" in fails(ADAPT)


@pytest.mark.slow
def test_codes_stay_classes_and_doubtful_numbers_stop():
    TARGET.drop(columns="price").to_csv("target.csv", index=False)
    for classes, task in ((10, "classify"), (30, "classify")):
        SOURCE.assign(price=pd.qcut(SOURCE.price, classes, labels=False) + 1).to_csv(
            "source.csv", index=False
        )
        assert run(f"{ADAPT} --json")["task"] == task
    assert run(f"{ADAPT} --task regress --json")["task"] == "regress"
    SOURCE.assign(
        price=pd.qcut(SOURCE.price, 30, labels=False).sample(300, replace=True, random_state=0).values + 18
    ).to_csv("source.csv", index=False)
    assert "--task regress" in fails(ADAPT)
    assert run(f"{ADAPT} --task classify --json")["task"] == "classify"


def test_other_methods_and_arrays():
    (Xs, ys), (Xt, yt) = spectra(), spectra(seed=1, offset=1.5)
    np.savez("s.npz", X=Xs, y=ys)
    np.savez("t.npz", X=Xt, y=yt)
    command = "adapt s.npz t.npz -o p.csv"
    assert run(f"{command} --method linear-ot --set reg=1.0 --save model --json")["rmse"] < 1
    assert run("predict model t.npz -o again.csv --json")["rmse"] < 1
    assert "effective sample of" in run(f"{command} --method kmm")
    assert "needs no class" in fails(f"{command} --method cdda")
    assert "--unknown is for classes" in fails(f"{command} --unknown other")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["ND"] * 45 + [*SOURCE.price[45:]], "'ND' is not a number"),
        ([f"{price} kg" for price in SOURCE.price], "numbers with a unit"),
        ([f"EUR {price}" for price in SOURCE.price], "numbers with a unit"),
        (["05.5", *SOURCE.price[1:] / 1000], "--task regress"),
    ],
)
def test_an_untidy_quantity_never_passes_for_classes(labels, message):
    SOURCE.assign(price=labels).to_csv("source.csv", index=False)
    assert message in fails(ADAPT)


def test_an_identifier_may_be_called_low():
    TARGET.rename(columns={"id": "low"}).to_csv("target.csv", index=False)
    run(f"{ADAPT} --id low")
    run("sample p.csv --rows 30 -o sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=TARGET.price.to_numpy()[sheet.row - 1]).to_csv("sheet.csv", index=False)
    assert run(f"{ADAPT} --id low --target-labels sheet.csv --json")["scored_rows"] == 170
