"""Repeat visits and replicates, with their groups given or found as near-copies."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from commands import fails, run
from sklearn.neighbors import KNeighborsClassifier

from unshift import AutoAdapter, AutoAdapterRegressor, audit, diagnose, load, save
from unshift.auto.candidates import Candidates, Settings
from unshift.auto.evidence import without_adapting
from unshift.core.specimens import design_effect
from unshift.report import render_report

pytestmark = pytest.mark.filterwarnings("ignore:The 90% intervals rest")
PATIENTS, VISITS = 80, 6
GROUPS = np.repeat(np.arange(PATIENTS), VISITS)
BOTH = {"groups": GROUPS, "target_groups": GROUPS}
CLEAN, NOISY = 0.05, 0.4  # only the first can be recognised


def visits(seed, noise):
    """Return rows, classes and a quantity. The columns tell little, but they give the patient away."""
    rng = np.random.default_rng(seed)
    patients = rng.normal(size=(PATIENTS, 8))
    values = (patients[:, 0] + 1.5 * rng.normal(size=PATIENTS))[GROUPS]
    X = patients[GROUPS] + noise * rng.normal(size=(len(GROUPS), 8))
    return X, np.where(values > 0, "ill", "well"), values + 0.1 * rng.normal(size=len(GROUPS))


def related(model):
    return " ".join(
        f"{c['choice']}; {c['reason']}" for c in model.choices_ if c["decision"] == "related rows"
    )


def coverage(model, noise, groups):
    found = []
    for seed in (0, 2, 4):
        (Xs, _, ys), (Xt, _, yt) = visits(seed, noise), visits(seed + 1, noise)
        low, high = model.adapt(Xs, ys, Xt, **groups).predict_interval(Xt).T
        found.append((low <= yt) & (yt <= high))
    return np.mean(found)


def candidates(Xs, ys, Xt, **groups):
    training = AutoAdapter()._training(Xs, ys, Xt, None)
    return Candidates(type(training)(**vars(training) | groups), Settings(10_000, 0))


@pytest.mark.parametrize(("noise", "groups"), [(CLEAN, {}), (NOISY, BOTH)], ids=["found", "given"])
class TestSpecimens:
    def test_do_not_vouch_for_each_other(self, noise, groups):
        (Xs, ys, _), (Xt, yt, _) = visits(0, noise), visits(1, noise)
        model = AutoAdapter().adapt(Xs, ys, Xt, **groups)
        assert not model.adapted_ and model.evidence_["n_checked"] == PATIENTS
        assert "480 source rows as 80 specimens and 480 target rows as 80" in related(model)
        assert ("--group" in related(model)) == (not groups)
        found = diagnose(model, Xs, ys, Xt)
        assert found.accuracy_interval[0] < model.score(Xt, yt) < found.accuracy_interval[1] < 0.85
        assert found.distance_before < 0.1 and len(found.unfamiliar_rows) < 50
        assert model.target_proba_.max(axis=1).mean() < 0.75

    def test_leave_the_intervals_of_a_quantity_their_coverage(self, noise, groups):
        assert coverage(AutoAdapterRegressor(), noise, groups) > 0.84

    def test_count_once_among_given_labels_and_all_keep_theirs(self, noise, groups):
        (Xs, ys, qs), (Xt, yt, qt) = visits(0, noise), visits(1, noise)
        is_given = GROUPS < 12
        model = AutoAdapter().adapt(Xs, ys, Xt, np.where(is_given, yt, None), **groups)
        assert model.evidence_["labels_checked"] == 12
        np.testing.assert_array_equal(model.predict(Xt[is_given]), yt[is_given])
        model = AutoAdapterRegressor().adapt(Xs, qs, Xt, np.where(is_given, qt, np.nan), **groups)
        assert diagnose(model, Xs, qs, Xt).n_labels == 12
        np.testing.assert_allclose(model.predict(Xt[is_given]), qt[is_given])

    def test_do_not_depend_on_the_order_of_the_rows(self, noise, groups):
        (Xs, ys, _), (Xt, _, _) = visits(0, noise), visits(1, noise)
        order = np.random.default_rng(0).permutation(len(ys))
        renamed = {name: [f"p{-i}" for i in own[order]] for name, own in groups.items()}
        first = AutoAdapter(shift="measurement").adapt(Xs, ys, Xt + 1, **groups)
        second = AutoAdapter(shift="measurement").adapt(Xs[order], ys[order], Xt[order] + 1, **renamed)
        assert "80 specimens" in related(first)
        np.testing.assert_allclose(first.target_proba_[order], second.target_proba_, atol=1e-6)

    def test_stay_together_in_a_source_with_more_rows_than_landmarks(self, noise, groups):
        assert coverage(AutoAdapterRegressor(max_rows=300), noise, groups) > 0.84

    def test_work_with_several_targets_and_new_classes(self, noise, groups):
        (Xs, ys, _), (Xt, _, _) = visits(0, noise), visits(1, noise)
        model = AutoAdapter(unknown_label="new").adapt(Xs, ys, Xt, target_domain=GROUPS % 2, **groups)
        assert related(model).count("240 target rows as 40") == 2
        assert diagnose(model, Xs, ys, Xt).accuracy < 0.8


def test_near_copies_are_found_in_one_domain_alone_and_in_sparse_wide_rows():
    (Xs, ys, _), (Xt, _, _) = visits(0, CLEAN), visits(1, CLEAN)
    found = candidates(Xs[::VISITS], ys[::VISITS], Xt).related
    assert found.source is None and found.target.count == PATIENTS
    wide = scipy.sparse.random_array((PATIENTS, 2000), density=0.02, random_state=0).tocsr()[GROUPS]
    wide.data += 0.01 * np.random.default_rng(0).normal(size=wide.nnz)
    assert candidates(wide, ys, wide[:, ::-1]).related.source.count == PATIENTS


def clusters(rng, n_classes, sizes):
    centres = rng.normal(size=(n_classes, 12))
    ys, yt = (np.repeat(np.arange(n_classes), size) for size in sizes)
    Xs, Xt = (centres[y] + 0.03 * rng.normal(size=(len(y), 12)) for y in (ys, yt))
    return Xs, ys.astype(str), Xt + 1


def few_categories(rng):
    Xs, Xt = rng.integers(0, 4, (2, 1500, 4)) + np.eye(4)[0] * 1e-3 * rng.normal(size=(2, 1500, 4))
    return Xs, rng.integers(0, 2, 1500), Xt


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda rng: clusters(rng, 1000, (4, 4)), id="tight classes"),
        pytest.param(lambda rng: clusters(rng, 30, (50, 5)), id="blobs"),
        pytest.param(lambda rng: clusters(rng, 100, (1, 4)), id="one row a class"),
        pytest.param(few_categories, id="recurring rows"),
        pytest.param(
            lambda rng: (rng.random((400, 1)), np.arange(400) % 2, rng.random((60, 1))), id="a line"
        ),
        pytest.param(lambda rng: (visits(0, 0)[0], visits(0, 0)[1], visits(1, 0)[0]), id="exact copies"),
    ],
)
def test_other_clusters_are_no_specimens(make):
    found = candidates(*make(np.random.default_rng(0))).related
    assert found.source is None and found.target is None


def subjects(seed, count):
    rng = np.random.default_rng(seed)
    groups, y = np.repeat(np.arange(count), 90), np.arange(90 * count) % 3
    return 6 * np.eye(3, 6)[y] + rng.normal(size=(len(y), 6)) + rng.normal(size=(count, 6))[groups], y, groups


def test_a_few_large_groups_are_held_out_whole_but_keep_all_their_rows():
    (Xs, ys, groups), (Xt, _, target_groups) = subjects(0, 6), subjects(1, 3)
    found = candidates(Xs, ys, Xt, source_groups=groups, target_groups=target_groups)
    assert (len(found.landmarks.y), len(found.target)) == (len(Xs), len(Xt))
    own = groups[found.landmarks.source.origin]
    held_out = found._with_related_rows(None).held_out
    assert len(held_out) == 3 and sum(len(set(own[held])) for held in held_out) == 6
    # Subjects differ, but that says nothing against the classes being separated.
    plain = AutoAdapter().adapt(Xs, ys, Xt + 3)
    assert AutoAdapter().adapt(Xs, ys, Xt + 3, groups=groups).evidence_["kappa"] == plain.evidence_["kappa"]


def test_subjects_with_a_row_of_each_class_are_no_specimens():
    rng, y = np.random.default_rng(0), np.arange(len(GROUPS)) % VISITS
    Xs, Xt = (
        2 * np.eye(VISITS, 20)[y]
        + rng.normal(size=(2, PATIENTS, 20))[:, GROUPS]
        + 0.6 * rng.normal(size=(2, 480, 20))
    )
    found = candidates(Xs, y, Xt, source_groups=GROUPS, target_groups=GROUPS)
    assert len(found.landmarks.y) == len(found.target) == 480


def test_large_groups_of_one_class_each_do_not_pass_for_separated_classes():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(16), 30)
    Xs, Xt = (2 * rng.normal(size=(16, 20))[groups] + 2 * rng.normal(size=(480, 20)) for _ in range(2))
    found = candidates(Xs, groups % 2, Xt, source_groups=groups)
    assert found.n_unrelated == 16 and found.fit_metric()[0].source_accuracy < 0.7
    assert (
        without_adapting(found)[0]["kappa"]
        < 0.4
        < without_adapting(candidates(Xs, groups % 2, Xt))[0]["kappa"]
    )


@pytest.mark.parametrize("kind", ["one group", "one group a class"])
def test_groups_that_cannot_be_held_out_change_nothing(kind):
    (Xs, ys, _), (Xt, yt, _) = subjects(0, 2), subjects(1, 2)
    groups = {"groups": ys * (kind != "one group"), "target_groups": yt * (kind != "one group")}
    first, second = (AutoAdapter().adapt(Xs, ys, Xt + 3, **own) for own in ({}, groups))
    np.testing.assert_array_equal(first.target_proba_, second.target_proba_)


def test_the_diagnosis_keeps_the_groups_of_a_saved_model_in_any_order(tmp_path):
    (Xs, ys, _), (Xt, _, _) = visits(0, NOISY), visits(1, NOISY)
    model = AutoAdapter().adapt(Xs, ys, Xt, **BOTH)
    save(model, tmp_path / "model")
    expected = diagnose(model, Xs, ys, Xt, **BOTH)
    found = diagnose(load(tmp_path / "model"), Xs[::-1], ys[::-1], Xt[::-1])
    assert found.accuracy_interval == pytest.approx(expected.accuracy_interval)
    assert diagnose(model, Xs + 1e-3, ys, Xt + 1e-3).distance_before > expected.distance_before + 0.2


def test_any_model_takes_groups_in_its_diagnosis_and_report():
    (Xs, ys, _), (Xt, _, _) = visits(0, NOISY), visits(1, NOISY)
    model = KNeighborsClassifier().fit(Xs, ys)
    found = diagnose(model, Xs, ys, Xt, **BOTH)
    assert found.accuracy < diagnose(model, Xs, ys, Xt).accuracy - 0.1
    assert f"about {found.accuracy:.0%}" in render_report(model, Xs, ys, Xt, **BOTH)


def test_the_design_effect_is_the_size_of_whole_groups_and_one_for_single_rows():
    everywhere = np.arange(len(GROUPS))
    assert design_effect(GROUPS, GROUPS < 20, everywhere) == pytest.approx(VISITS)
    rng = np.random.default_rng(0)
    assert np.mean([design_effect(GROUPS, rng.permutation(480)[:120], everywhere) for _ in range(20)]) < 1.15


@pytest.mark.parametrize(
    ("kind", "column", "name"),
    [(AutoAdapter, 1, "accuracy_interval"), (AutoAdapterRegressor, 2, "bias_interval")],
)
def test_an_audit_of_whole_specimens_is_wider_and_one_of_random_rows_hardly(kind, column, name):
    source, target = visits(0, CLEAN), visits(1, CLEAN)
    model = kind().adapt(source[0], source[column], target[0])

    def widening(is_labelled, **groups):
        labels = pd.Series(target[column]).where(is_labelled)
        found, plain = audit(model, labels, **groups), audit(model, labels, groups=np.arange(480))
        return np.ptp(getattr(found, name)) / np.ptp(getattr(plain, name))

    assert widening(GROUPS < 20, groups=GROUPS) == widening(GROUPS < 20) > 2
    assert widening(np.random.default_rng(0).permutation(480) < 120, groups=GROUPS) < 1.15


def test_a_few_labelled_specimens_cannot_make_the_verdict_good():
    (Xs, ys, _), (Xt, _, _) = visits(0, NOISY), visits(1, NOISY)
    model = AutoAdapter().adapt(Xs, ys, Xt, **BOTH)
    truth = np.where(GROUPS < 8, model.target_labels_, None)
    assert diagnose(model, Xs, ys, Xt, y_target=truth).verdict != "good"
    assert diagnose(model, Xs, ys, Xt, y_target=truth, target_groups=np.arange(480)).verdict == "good"


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"groups": GROUPS[1:]}, "groups needs one name or id for each of 480 rows, but has 479"),
        ({"groups": "patient"}, "but is 'patient'"),
        ({"target_groups": [None, *GROUPS[1:]]}, "target_groups is missing at row 0"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    Xs, ys, _ = visits(0, CLEAN)
    with pytest.raises(ValueError, match=message):
        AutoAdapter().adapt(Xs, ys, Xs, **groups)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = []
    for seed, name in enumerate("st"):
        X, y, _ = visits(seed, NOISY)
        tables.append(pd.DataFrame(X).add_prefix("x").assign(ward=GROUPS, y=y))
        tables[-1].drop(columns=["y"] * seed).to_csv(f"{name}.csv", index=False)
    return tables


def test_the_commands_take_a_column_of_groups(files):
    found = run("adapt s.csv t.csv --label y --group ward -o p.csv --json")
    assert found["features"] == 8 and "80 specimens" in found["choices"][-1]["choice"]
    np.testing.assert_array_equal(pd.read_csv("p.csv").ward, GROUPS)
    run("sample p.csv --rows 480 -o sheet.csv")
    sheet = pd.read_csv("sheet.csv").query("ward < 20")
    sheet.assign(label=files[1].y.to_numpy()[sheet.row - 1]).to_csv("sheet.csv", index=False)
    plain, grouped = (run(f"audit p.csv sheet.csv --json {more}") for more in ("", "--group ward"))
    assert np.ptp(grouped["accuracy_interval"]) > 2 * np.ptp(plain["accuracy_interval"])
    assert "no identifying column 'bed'" in fails("audit p.csv sheet.csv --group bed")


def test_the_column_of_groups_may_be_in_one_file_but_not_in_none_nor_empty(files):
    command = "adapt s.csv t.csv --label y -o p.csv --group"
    assert "no column 'bed'" in fails(f"{command} bed")
    assert "cannot also be the label or a feature" in fails(f"{command} ward --categorical ward")
    files[1].drop(columns=["ward", "y"]).to_csv("t.csv", index=False)
    assert "Related rows: took 480 source rows as 80 specimens" in run(f"{command} ward")
    files[0].assign(ward=files[0].ward.where(GROUPS > 0)).to_csv("s.csv", index=False)
    assert "the group is empty" in fails(f"{command} ward")
