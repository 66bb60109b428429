import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hospitals import reviews
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

from unshift.core.sampling import fingerprints
from unshift.encoding import Encoder
from unshift.encoding.cells import kinds_of
from unshift.encoding.encoder import cells_of
from unshift.encoding.missing import HideValues, medians, missing_shares
from unshift.encoding.text import Vocabulary

ROWS = range(60)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([True, None, False] * 20, "number"),
        ([f"{row / 7:.2f}" for row in ROWS], "number"),
        (["01", "02", "10"] * 20, "category"),
        (["250.1", "428", "V57"] * 20, "category"),
        ([f"{row}.5" for row in ROWS] + ["V57"], "category"),
        (["New York", "San Jose"] * 30, "category"),
        ([f"P{row}" for row in ROWS], "identifier"),
        (["1", "2", "10"] * 20, "category"),
        (["1", "2", "?"] * 20, "number"),
        (["1", "2", "3+ or so"] * 20, "category"),
        ([">7", ">8", "None"] * 20, "category"),
        (["yes", "no"] * 30, "category"),
        (["same"] * 60, "nothing"),
        (pd.to_timedelta(np.sin(ROWS), "h").tolist(), "number"),
        ([f"room {row}" for row in ROWS], "identifier"),
        ([f"room {chr(0x100 + row)}" for row in ROWS], "text"),
        (["it was a fine day", "it was a poor day", ""] * 20, "text"),
        (["income is < 50 k", "income is > 50 k", "income is not known"] * 20, "category"),
        (["it was a fine day"] * 60, "nothing"),
        (["08:00", "12:00", "18:00"] * 20, "category"),
        (["2020-01", "2020-02", "2020-03"] * 20, "category"),
        (["1.2.10", "1.3.11", "2.0.12"] * 20, "category"),
        ([f"2020-01-{row % 20 + 1:02d}" for row in ROWS], "identifier"),
        ([f"2020-01-01T10:{row:02d}:00.5+01:00" for row in ROWS], "identifier"),
        ([f"Jan 5, 2020, 1:{row:02d} PM EST" for row in ROWS], "identifier"),
        ([f"2020-01-05 patient {row} reports fever" for row in ROWS], "text"),
        (range(1980, 2020), "number"),
        (np.random.default_rng(0).permutation(60), "number"),
        (range(1, 61), "identifier"),
        (range(5000, 5200), "identifier"),
        ([f"it was fine on day {row}" for row in ROWS], "text"),
        ([f"今天天气很好{chr(0x4E00 + row)}" for row in ROWS], "text"),
    ],
)
def test_the_kind_of_a_column(values, kind):
    frame = pd.DataFrame({"x": values, "other": np.sin(range(len(values)))})
    assert kinds_of([cells_of(frame, "X")], [], {})["x"].use == kind


@pytest.mark.parametrize("name", ["reaction_time", "timestamp_delta"])
def test_a_name_and_an_order_do_not_drop_a_measurement(name):
    with pytest.warns(UserWarning, match="may mislead"):
        assert name in Encoder.of(pd.DataFrame({name: np.sqrt(ROWS), "x": np.sin(ROWS)})).numeric


def test_a_named_feature_has_its_natural_kind():
    notes = [f"it was fine on day {row}" for row in ROWS]
    frame = pd.DataFrame({"id_notes": notes, "code": [f"{row:03d}" for row in ROWS], "empty": np.nan})
    encoder = Encoder.of(frame, features=list(frame))
    assert encoder.numeric == ("code", "empty") and encoder.texts[0].name == "id_notes"


@pytest.mark.parametrize(
    ("source", "target"),
    [(["1.5", "2.5"], ["1.5", "other"]), (["1.5", "2.5"], ["1.5", "V57"]), (["1,2", "2,3"], ["1,2", "1,3"])],
)
def test_a_few_values_that_only_look_like_numbers_are_categories(source, target):
    source, target = pd.DataFrame({"x": source * 30}), pd.DataFrame({"x": target})
    with pytest.warns(UserWarning, match="not plain numbers"):
        assert_array_equal(Encoder.of(source, target)(target), [[1, 0], [0, 0]])


def test_another_word_among_true_and_false_is_missing_and_among_numbers_is_named():
    later = pd.DataFrame({"x": ["true", "false", "unknown"]})
    assert_array_equal(Encoder.of(later[:2])(later), [[1], [0], [np.nan]])
    with pytest.raises(ValueError, match="'unknown' at row 2"):
        Encoder.of(pd.DataFrame({"x": [0, 1]}))(later)


@pytest.mark.parametrize("dtype", ["int64", "UInt64", object])
def test_long_codes_keep_their_digits(dtype):
    frame = pd.DataFrame({"x": [2**60 + 1, 2**60 + 2]})
    assert_array_equal(Encoder.of(frame.astype("category"))(frame.astype(dtype)), np.eye(2))


def test_a_frames_decimal_mark_is_kept_for_later_rows():
    encoder = Encoder.of(pd.DataFrame({"price": ["1,5 €", "0,25 €", "1.200,5 €"]}))
    assert_array_equal(encoder(pd.DataFrame({"price": ["1,234 €"]})), [[1.234]])


def test_a_categorical_type_and_named_features_overrule_the_looks():
    frame = pd.DataFrame({"id": ROWS, "day": pd.Categorical(["2024-01-01", "2024-01-02"] * 30)})
    with warnings.catch_warnings(action="error"):
        assert Encoder.of(frame, features=["id"]).feature_names == ["id", "day=2024-01-01", "day=2024-01-02"]
    with pytest.raises(ValueError, match="no column 'di'"):
        Encoder.of(frame, features=["di"])


def test_measurements_stay_numbers_in_a_categorical_type():
    assert Encoder.of(pd.DataFrame({"x": pd.Categorical(np.sin(ROWS))})).numeric == ("x",)


def test_an_encoder_that_was_saved_without_the_later_fields_reads_as_it_did():
    encoder = Encoder(("x", "code"), ("x",), (("code", ("01", "02")),))
    frame = pd.DataFrame({"x": [-999, 1, 2], "code": ["1", "02", "01"]})
    assert_array_equal(encoder(frame), [[-999, 0, 0], [1, 0, 1], [2, 1, 0]])


def test_categories_match_by_value_and_then_by_spelling():
    source = pd.DataFrame({"gene": ["AA", "Aa", None], "ward": pd.Categorical([1, 2, 2]), "x": [1, 2, 3]})
    encoder = Encoder.of(source)
    assert encoder.feature_names == ["x", "gene=", "gene=AA", "gene=Aa", "ward=1", "ward=2"]
    target = pd.DataFrame({"gene": ["Aa ", "new"], "ward": [2.0, np.nan], "x": [np.nan, 5]})
    assert_array_equal(encoder(target), [[np.nan, 0, 0, 1, 0, 1], [5, 0, 0, 0, 0, 0]])
    assert_array_equal(Encoder.of(pd.DataFrame({"sex": ["f", "m"]}))(pd.DataFrame({"sex": ["M"]})), [[0, 1]])


def test_text_is_scikit_learns_tf_idf():
    texts = reviews(80)[0].review.tolist()
    vocabulary, parts = Vocabulary.of("review", texts), []
    for terms, options in (
        (vocabulary.phrases, {"ngram_range": (1, 2)}),
        (vocabulary.runs, {"analyzer": "char_wb", "ngram_range": (2, 4)}),
    ):
        reference = TfidfVectorizer(sublinear_tf=True, min_df=2, **options).fit(texts)
        assert set(terms) == set(reference.vocabulary_)
        parts.append(reference.transform(texts).toarray()[:, [reference.vocabulary_[term] for term in terms]])
    assert_allclose(vocabulary(texts).toarray(), np.hstack(parts) / 2**0.5, atol=1e-6)


@pytest.mark.parametrize("pair", [("काला", "कीला"), ("fine 👍", "fine 👎")])
def test_vowel_marks_and_emoji_count(pair):
    rows = Vocabulary.of("text", 2 * pair)(pair).toarray()
    assert not np.allclose(*rows)


def test_medians_skip_gaps_and_distrust_a_few_values():
    X = np.random.default_rng(0).normal(size=(50, 4))
    X[:9, 0] = X[4:, 1] = X[:, 2] = np.nan
    expected = [np.nanmedian(X[:, 0]), 7, 7, np.median(X[:, 3])]
    assert_allclose(medians(X, 4, otherwise=np.full(4, 7.0)), expected)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_hiding_gives_the_source_the_targets_share_of_gaps(layout):
    rng = np.random.default_rng(0)
    source = pd.DataFrame({"x": rng.normal(size=2000), "z": rng.normal(size=2000), "c": ["a", "b"] * 1000})
    target = source.assign(x=source.x.mask(source.z > 0), c=source.c.mask(np.arange(2000) < 1400))
    encoder = Encoder.of(source)
    before, after = layout(encoder(source)), layout(encoder(target))
    hide = HideValues.to_match(before, after, encoder, np.array([9.0, 9, 0, 0]))
    hidden = scipy.sparse.csr_array(hide(before)).toarray()
    assert hide.names == ("x", "c") and np.mean(hidden[:, 0] == 9) == pytest.approx(0.5, abs=0.05)
    assert_allclose(missing_shares(hidden, encoder)[1:], [0, 0.7], atol=0.05)
    assert_array_equal(scipy.sparse.csr_array(hide(before[[5, 2]])).toarray(), hidden[[5, 2]])


def test_fingerprints_depend_on_the_values_alone():
    X = np.unique(np.random.default_rng(0).integers(-1, 3, size=(5000, 8)), axis=0).astype(np.float32)
    keys = fingerprints(X)
    assert len(set(keys)) == len(X)
    for same in (X.astype(float), np.where(X == 0, -0.0, X), scipy.sparse.csr_array(X)):
        assert_array_equal(fingerprints(same), keys)
