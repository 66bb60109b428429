"""Data frames as they are: categories, booleans, gaps and sentences."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hospitals import choice, patients, reviews
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier
from synthetic import blobs

import unshift
from unshift import AutoAdapter, diagnose, stack_domains
from unshift.report import render_report


def with_everything(seed, older=0.0):
    frame, y = patients(300, seed, older)
    frame["note"] = reviews(300, seed)[0].review.where(np.arange(300) % 9 > 0)
    return frame, y


(SOURCE, YS), (TARGET, YT) = with_everything(0), with_everything(1, older=1.0)


def in_dask(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)


FORMS = {
    "polars": pl.from_pandas,
    "dask": in_dask,
    "nullable": pd.DataFrame.convert_dtypes,
    "objects": lambda frame: frame.astype(object).where(frame.notna(), None),
    "categorical": lambda frame: frame.astype({"pain": "category"}),
    "another index": lambda frame: frame.set_axis(np.zeros(len(frame), int)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow(keep="^polars$")
def test_every_kind_of_frame_gives_one_result(form):
    source, target = FORMS[form](SOURCE), FORMS[form](TARGET)
    expected, model = AutoAdapter().adapt(SOURCE, YS, TARGET), AutoAdapter().adapt(source, YS, target)
    assert_allclose(np.asarray(model.target_proba_), expected.target_proba_, atol=1e-6)
    assert_array_equal(np.asarray(model.predict(target)), model.target_labels_)
    assert model.feature_names_in_.tolist() == list(SOURCE) and model.n_features_in_ == 5
    diagnosis = diagnose(model, source, YS, target)
    assert diagnosis.shifted_columns[0].name == "age" and diagnosis.changed == 0
    assert "Verdict" in render_report(model, source, YS, target, diagnosis=diagnosis)
    assert_allclose(diagnosis.target_shares, expected.target_shares_, atol=1e-6)


def test_a_frame_model_saves_and_takes_stacked_domains_and_single_rows(tmp_path):
    model = AutoAdapter().fit(*stack_domains(SOURCE, YS, TARGET))
    unshift.save(model, tmp_path / "model")
    loaded = unshift.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(TARGET), model.target_proba_)
    alone = [loaded.predict_proba(TARGET[row : row + 1])[0] for row in range(12)]
    assert_allclose(alone, model.target_proba_[:12], atol=1e-9)
    assert model.score(TARGET, YT) > 0.7
    assert "Balanced accuracy" in render_report(loaded, SOURCE, YS, TARGET, y_target=YT)


def test_numbers_in_a_frame_give_what_an_array_gives():
    Xs, ys, Xt, _ = blobs(shift=2.0, noise=1.5)
    model = AutoAdapter().adapt(pd.DataFrame(Xs), ys, pd.DataFrame(Xt))
    assert_allclose(model.target_proba_, AutoAdapter().adapt(Xs, ys, Xt).target_proba_, atol=1e-6)
    assert not hasattr(model, "feature_names_in_")


def test_sentences_are_learnt_from_even_in_other_spellings():
    (source, ys), (target, yt) = reviews(), reviews(seed=1)
    target["review"] = target.review.str.replace("ful", "full").str.replace("great", "GREATEST")
    assert AutoAdapter().adapt(source, ys, target).score(target, yt) > 0.95


def test_a_few_sentences_teach_new_ones():
    source, later = (
        pd.DataFrame(
            {"t": [f"the {thing} was really {how}" for thing in things for how in ("bad", "good")] * 20}
        )
        for things in (["film", "book", "show", "meal"], ["hotel", "trip"])
    )
    assert AutoAdapter().adapt(source, [0, 1] * 80, source).score(later, [0, 1] * 40) == 1


@pytest.mark.parametrize("value", ["new", None])
def test_the_fits_target_deletes_no_categories(value):
    source, y = pd.DataFrame({"x": np.sin(range(90)), "k": ["a", "b", "c"] * 30}), [0, 1, 2] * 30
    assert AutoAdapter().adapt(source, y, source[:1].assign(k=value)).score(source, y) == 1


def test_hundreds_of_categories_are_learnt_and_never_dense():
    rng = np.random.default_rng(0)
    codes = rng.integers(400, size=(12_000, 5))
    y = rng.normal(size=400)[codes[:, 0]] > 0
    frame = pd.DataFrame(codes).astype("category")
    tracemalloc.start()
    model = AutoAdapter(shift="population").adapt(frame[:6000], y[:6000], frame[6000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.score(frame[6000:], y[6000:]) > 0.98 and peak < 8 * 6000 * 2000 / 2


def with_gaps(X, share, seed=0):
    return pd.DataFrame(X).mask(np.random.default_rng(seed).random(X.shape) < share)


@pytest.mark.parametrize("shares", [(0.0, 0.5), (0.5, 0.0)])
def test_gaps_invent_no_shift(shares):
    Xs, ys, Xt, yt = blobs(n_rows=500, n_columns=20, shift=0, noise=0.6)
    source, target = with_gaps(Xs, shares[0]), with_gaps(Xt, shares[1], seed=1)
    model = AutoAdapter().adapt(source, ys, target)
    assert choice(model, "adaptation") == "none" and model.score(target, yt) > 0.9
    diagnosis = diagnose(model, source, ys, target)
    assert diagnosis.distance_before < 0.15
    assert all(column.name.startswith("gaps in") for column in diagnosis.shifted_columns)


def test_gaps_hide_no_shift():
    Xs, ys, Xt, yt = blobs(n_rows=500, n_columns=20, n_classes=5, shift=3, noise=0.7)
    source, target = pd.DataFrame(Xs), with_gaps(Xt, 0.3)
    model = AutoAdapter().adapt(source, ys, target)
    assert choice(model, "shift") == "measurement" and model.score(target, yt) > 0.95


def test_a_model_does_not_lean_on_a_column_that_the_target_lacks():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.3
    frame = pd.DataFrame({"test": y + 0.1 * rng.normal(size=2000), "sign": 2 * y + rng.normal(size=2000)})
    target = frame[1000:].assign(test=np.nan)
    model = AutoAdapter().adapt(frame[:1000], y[:1000], target)
    assert "'test'" in choice(model, "gaps") and model.score(target, y[1000:]) > 0.82
    assert model.target_shares_[1] == pytest.approx(0.3, abs=0.04)


def test_diagnose_takes_the_frames_that_another_model_takes():
    source, target = (FORMS["categorical"](frame.drop(columns="note")) for frame in (SOURCE, TARGET))
    model = HistGradientBoostingClassifier(max_iter=20).fit(source, YS)
    assert diagnose(model, source, YS, target).shifted_columns[0].name == "age"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("before", "after"),
    [(np.nan, np.sin(range(300))), (range(300), range(900, 1200)), (np.sin(range(300)), -999.0)],
)
def test_diagnose_sees_every_column_that_another_model_does(before, after):
    frame = pd.DataFrame({"x": np.cos(range(300))})
    source, target = frame.assign(id=before), frame.assign(id=after)
    source.loc[0, "x"] = np.nan
    model = DecisionTreeClassifier(max_depth=2).fit(source, YS)
    assert diagnose(model, source, YS, target).shifted_columns[0].name.endswith("id")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(age=["old", *frame.age[1:]]), "'old' at row 0, column 'age'"),
        (lambda frame: frame.assign(age=np.inf), "infinity.* row 0, column 'age'"),
        (lambda frame: frame.drop(columns="pain"), r"Only in .*\['pain'\]"),
        (lambda frame: frame[:0], "is empty"),
        (lambda frame: np.zeros((3, 5)), "columns|data frame"),
    ],
)
def test_a_bad_target_is_named_in_the_fit_and_later(change, message):
    with pytest.raises(ValueError, match=message):
        AutoAdapter().adapt(SOURCE, YS, change(TARGET))
    with pytest.raises(ValueError, match=message):
        AutoAdapter().adapt(SOURCE, YS, TARGET).predict(change(TARGET))


@pytest.mark.parametrize("values", [[[1, 2]] * 300, [[1], "a"] * 150])
def test_lists_are_refused(values):
    with pytest.raises(ValueError, match=r"not numbers, categories or text: \['odd'\]"):
        AutoAdapter().adapt(SOURCE.assign(odd=values), YS, TARGET.assign(odd=values))


DAYS = pd.date_range("2024-01-01", periods=300)


@pytest.mark.parametrize(
    "values", [range(300), DAYS, DAYS.strftime("%d %b %Y"), [f"patient {row}" for row in range(300)]]
)
def test_row_numbers_dates_and_identifiers_are_named_and_not_learnt_from(values):
    order = np.argsort(YS, kind="stable")
    source, y = SOURCE.iloc[order].reset_index(drop=True), YS[order]
    with pytest.warns(UserWarning, match="not used: 'odd'"):
        model = AutoAdapter().adapt(source.assign(odd=values), y, TARGET.assign(odd=values))
    assert_array_equal(model.target_proba_, AutoAdapter().adapt(source, y, TARGET).target_proba_)
    assert model.feature_names_in_[-1] == "odd"


def test_a_row_number_is_found_in_stacked_domains_and_left_out_of_a_later_array():
    Xs, ys, Xt, _ = blobs()
    source, target = (pd.DataFrame(X).add_prefix("x").assign(id=range(len(X))) for X in (Xs, Xt))
    with pytest.warns(UserWarning, match="not used: 'id'"):
        model = AutoAdapter().fit(*stack_domains(source, ys, target))
    assert_array_equal(model.predict(target.to_numpy()), model.target_labels_)


@pytest.mark.parametrize("values", [np.arange(40), np.linspace(0, 1, 40)])
def test_a_sorted_toy_frame_is_learnt_from_with_a_warning(values):
    frame, y = pd.DataFrame({"x": values}), np.arange(40) >= 20
    with pytest.warns(UserWarning, match="may mislead: 'x'"):
        assert AutoAdapter().adapt(frame, y, frame).score(frame, y) > 0.9


def test_a_placeholder_in_a_later_row_is_missing_and_the_frame_is_untouched(tmp_path):
    source, target = (frame[["age", "pressure"]] for frame in (SOURCE, TARGET))
    unshift.save(AutoAdapter().adapt(source, YS, target), tmp_path / "model")
    model, row = unshift.load(tmp_path / "model"), pd.DataFrame([[999.0, 130.0]], columns=list(source))
    with pytest.warns(UserWarning, match=r"1 in 'age' \(999\)"):
        assert_array_equal(model.predict_proba(row), model.predict_proba(row.assign(age=np.nan)))
    assert row.age[0] == 999


def test_a_word_for_a_gap_is_a_gap_and_a_slip_among_numbers_is_named():
    expected = AutoAdapter().adapt(SOURCE, YS, TARGET).target_proba_
    source = SOURCE.assign(pressure=SOURCE.pressure.astype(object).fillna("?"))
    assert_allclose(AutoAdapter().adapt(source, YS, TARGET).target_proba_, expected, atol=1e-6)
    with pytest.raises(ValueError, match=r"'12o' at row \d+, column 'pressure'"):
        AutoAdapter().adapt(source.replace("?", "12o"), YS, TARGET)


def test_columns_that_teach_nothing_do_no_harm():
    source, target = (frame.assign(code=[f"P{row}" for row in range(300)]) for frame in (SOURCE, TARGET))
    with pytest.warns(UserWarning, match="not used: 'pain' .*'code' "):
        assert AutoAdapter().adapt(source.assign(pain=None), YS, target).score(target, YT) > 0.7


def test_one_given_label_does_not_settle_its_rows_copies():
    source, target, given = SOURCE[["pain", "smoker"]], TARGET[["pain", "smoker"]], ["well"] + [None] * 299
    model = AutoAdapter().adapt(source, YS, target, given)
    assert model.target_proba_[0].tolist() == [0, 1] and model.target_proba_[1:].max() < 0.9


def test_a_text_does_not_drown_the_numbers_beside_it():
    Xs, ys, Xt, yt = blobs(n_rows=300, n_columns=4, shift=3, noise=0.3)
    source, target = (pd.DataFrame(X).join(reviews(300, seed)[0]) for seed, X in enumerate((Xs, Xt)))
    assert AutoAdapter(shift="measurement").adapt(source, ys, target).score(target, yt) > 0.97


def test_a_frame_model_takes_tensors():
    torch = pytest.importorskip("torch")
    Xs, ys, Xt, _ = blobs()
    model = AutoAdapter().adapt(pd.DataFrame(Xs), ys, torch.tensor(Xt))
    assert_array_equal(model.predict(torch.tensor(Xt)), model.target_labels_)
