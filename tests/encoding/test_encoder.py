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
        (["it was a fine day", "it was a poor day"] * 30, "category"),
        ([f"it was fine on day {row}" for row in ROWS], "text"),
        ([f"今天天气很好{chr(0x4E00 + row)}" for row in ROWS], "text"),
    ],
)
def test_the_kind_of_a_column(values, kind):
    assert kinds_of([cells_of(pd.DataFrame({"x": values}), "X")], [], {})["x"].use == kind


def test_sentences_that_repeat_are_text_if_the_target_has_others():
    source = pd.DataFrame({"x": ["it was a fine day", "it was a poor day"] * 30})
    with pytest.warns(UserWarning, match="holds sentences"):
        assert Encoder.of(source, source.x.str.replace("day", "night").to_frame()).texts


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
