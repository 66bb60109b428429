import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hospitals import reviews
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

from unshift.core.sampling import fingerprints
from unshift.encoding import Encoder
from unshift.encoding.frames import kind_of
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
        ([f"P{row}" for row in ROWS], "category"),
        ([f"room {row}" for row in ROWS], "text"),
        (["it was a fine day", "it was a poor day"] * 30, "text"),
        ([f"今天天气很好{row}" for row in ROWS], "text"),
    ],
)
def test_the_kind_of_a_column(values, kind):
    assert kind_of(pd.Series(values, dtype=object)) == kind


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
