import importlib
from dataclasses import replace

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from suite_files import blobs

from unshift.benchmark import run_benchmark, runner
from unshift.datasets import Task

TASKS = [Task(f"a>{name}", *blobs(0), *blobs(seed)) for seed, name in enumerate("bcd", start=1)]
SUITE = {"made-up": TASKS}


class Centring:
    """The least that a user's method needs: no base class and no parameters."""

    def adapt(self, X_source, y_source, X_target):
        X_source -= X_source.mean(axis=0)
        self.mean = X_target.mean(axis=0)
        self.classifier = KNeighborsClassifier(1).fit(X_source, y_source)

    def predict(self, X):
        return self.classifier.predict(X - self.mean)


class Masked(BaseEstimator):
    """Follows skada's convention, and checks what it is shown."""

    def fit(self, X, y, sample_domain=None):
        source = sample_domain > 0
        assert (~source).any() and (y[~source] == -1).all() and (y[source] >= 0).all()
        self.classifier_ = KNeighborsClassifier(1).fit(X[source], y[source])
        return self

    def predict(self, X):
        return self.classifier_.predict(X)


@pytest.fixture
def fits(monkeypatch):
    """The trials that are really run."""
    seen, real = [], runner.run_trial
    monkeypatch.setattr(runner, "run_trial", lambda trial: (seen.append(trial), real(trial))[1])
    return seen


def test_each_kind_of_estimator_is_run_and_leaves_the_data_alone():
    before = TASKS[0].X_source.copy()
    results = run_benchmark(SUITE, [Centring(), Masked(), KNeighborsClassifier(), "source-logistic"])
    assert list(results.by_suite()["method"]) == [
        "Centring",
        "Masked",
        "KNeighborsClassifier",
        "source-logistic",
    ]
    assert list(results.cells["accuracy"]) == [100] * 12
    np.testing.assert_array_equal(TASKS[0].X_source, before)


def test_a_class_named_minus_one_is_not_taken_for_a_mask():
    task = replace(TASKS[0], y_source=TASKS[0].y_source - 1, y_target=TASKS[0].y_target - 1)
    assert run_benchmark({"signs": [task]}, Masked()).cells["accuracy"].item() == 100


def test_pipelines_adapt():
    from unshift import JDA

    far = [replace(TASKS[0], X_target=TASKS[0].X_target + 30 * np.eye(48)[0])]
    with config_context():  # importing skada turns routing on
        skada = pytest.importorskip("skada")
    theirs = skada.make_da_pipeline(skada.CORALAdapter(), KNeighborsClassifier(1))
    ours = make_pipeline(StandardScaler(), JDA(n_components=2))
    results = run_benchmark({"far": far}, {"skada": theirs, "ours": ours})
    assert results.errors() == []
    assert results.cells["accuracy"].min() > 60


def test_accuracy_is_kept_for_each_round():
    from unshift import JDA

    cell = run_benchmark({"one": TASKS[:1]}, JDA(n_components=2, n_iter=3)).cells.iloc[0]
    assert 1 <= len(cell["rounds"]) <= 3 and cell["rounds"][-1] == cell["accuracy"]


def test_seeds_reach_nested_estimators_and_give_the_deviation_of_the_mean():
    guess = make_pipeline(StandardScaler(), DummyClassifier(strategy="uniform"))
    results = run_benchmark(SUITE, guess, seeds=4)
    guesses = [DummyClassifier(strategy="uniform", random_state=seed).fit(*blobs(0)) for seed in range(4)]
    means = [
        100 * np.mean([model.score(task.X_target, task.y_target) for task in TASKS]) for model in guesses
    ]
    assert results.by_suite()["accuracy"].item() == pytest.approx(np.mean(means))
    assert results.by_suite()["deviation"].item() == pytest.approx(np.std(means, ddof=1))


def test_a_failing_cell_is_reported_and_spoils_only_its_own_means(tmp_path, fits):
    suite = {"made-up": [replace(TASKS[0], X_target=TASKS[0].X_target[:, :5]), *TASKS[1:]]}
    methods = {"knn": KNeighborsClassifier(), "constant": DummyClassifier()}
    results = run_benchmark(suite, methods, cache=tmp_path)
    assert len(results.failures) == 1
    assert results.errors()[0].startswith("knn failed on made-up a>b: ValueError: X has 5 features")
    assert list(results.by_suite()["accuracy"].isna()) == [True, False]
    run_benchmark(suite, methods, cache=tmp_path)
    assert len(fits) == 6 + 1


def test_predictions_of_the_wrong_shape_are_a_failure_not_a_score():
    class Column(Centring):
        def predict(self, X):
            return super().predict(X)[:, None]

    assert "got shape (36, 1)" in run_benchmark(SUITE, Column()).errors()[0]


def test_an_interrupted_run_resumes(tmp_path, monkeypatch, fits):
    counted = runner.run_trial

    def interrupt_the_third(trial):
        if len(fits) == 2:
            raise KeyboardInterrupt
        return counted(trial)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "run_trial", interrupt_the_third)
        run_benchmark(SUITE, "source-nn", cache=tmp_path)
    results = run_benchmark(SUITE, "source-nn", cache=tmp_path)
    assert [trial.task.name for trial in fits] == list(results.cells["task"]) == ["a>b", "a>c", "a>d"]
    assert run_benchmark(SUITE, "source-nn", cache=tmp_path).render("csv") == results.render("csv")
    assert len(fits) == 3


@pytest.mark.parametrize(
    "change",
    [
        {"methods": {"m": make_pipeline(StandardScaler(), KNeighborsClassifier(2))}},
        {"methods": {"m": make_pipeline(StandardScaler(with_std=False), KNeighborsClassifier(1))}},
        {"seeds": 1},
        {"fresh": True},
        *(
            {"suites": {"s": [replace(TASKS[0], **{name: getattr(TASKS[0], name)[::-1]})]}}
            for name in ("X_source", "y_source", "X_target", "y_target")
        ),
    ],
)
def test_a_cell_is_not_reused_for_other_settings_or_data(tmp_path, fits, change):
    run = {
        "suites": {"s": TASKS[:1]},
        "methods": {"m": make_pipeline(StandardScaler(), KNeighborsClassifier(1))},
    }
    run_benchmark(**run, cache=tmp_path)
    run_benchmark(**run, cache=tmp_path)
    assert len(fits) == 1
    run_benchmark(**run | change, cache=tmp_path)
    assert len(fits) == 2


def test_a_cell_is_not_reused_after_the_users_code_changes(tmp_path, monkeypatch, fits):
    (tmp_path / "own_helper.py").write_text("K = 1\n")
    (tmp_path / "own_method.py").write_text(
        "from sklearn.neighbors import KNeighborsClassifier\nclass Own(KNeighborsClassifier): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()
    for helper, expected in [("K = 1\n", 3), ("K = 1\n", 3), ("K = 2\n", 6)]:
        (tmp_path / "own_helper.py").write_text(helper)
        run_benchmark(SUITE, "own_method:Own", cache=tmp_path / "cells")
        assert len(fits) == expected


def test_what_cannot_be_fingerprinted_is_run_but_not_kept(tmp_path):
    model = make_pipeline(FunctionTransformer(lambda X: X), KNeighborsClassifier())
    assert run_benchmark(SUITE, model, cache=tmp_path).errors() == []
    assert not list(tmp_path.iterdir())


def test_a_damaged_cell_is_computed_again(tmp_path, fits):
    run_benchmark(SUITE, "source-nn", cache=tmp_path)
    next(tmp_path.iterdir()).write_text('{"accur')
    assert list(run_benchmark(SUITE, "source-nn", cache=tmp_path).cells["accuracy"]) == [100] * 3
    assert len(fits) == 4


def test_an_unusable_cache_costs_only_the_resuming(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="cannot be resumed"):
        assert len(run_benchmark(SUITE, "source-nn", cache=tmp_path / "file" / "cells").cells) == 3


def test_several_processes_give_the_same_cells():
    runs = [run_benchmark(SUITE, DummyClassifier(strategy="uniform"), seeds=3, n_jobs=n) for n in (1, 2)]
    assert runs[0].cells.drop(columns="seconds").equals(runs[1].cells.drop(columns="seconds"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "cdad"}, "Unknown method 'cdad'.*source-nn"),
        ({"methods": "no_such_module:Thing"}, "Cannot load"),
        ({"methods": "sklearn.pipeline:Pipeline"}, "without arguments"),
        ({"methods": KNeighborsClassifier}, "Pass an instance"),
        ({"methods": StandardScaler()}, "not an estimator"),
        ({"methods": [Centring(), Centring()]}, "same name"),
        ({"methods": []}, "nothing to run"),
        ({"seeds": 0}, "at least 1"),
        ({"suites": {"twice": TASKS[:1] * 2}}, "names that differ"),
    ],
)
def test_mistakes_are_refused_before_any_fit(fits, arguments, message):
    with pytest.raises(ValueError, match=message):
        run_benchmark(**{"suites": SUITE, "methods": "source-nn"} | arguments)
    assert not fits
