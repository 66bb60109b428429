import numpy as np
import pandas as pd
import pytest
from sensor_tables import readings

from unshift import AutoAdapter, NearestNeighbor
from unshift.io import ColumnChoices, read_task

FRAME = readings()
ROWS = np.arange(60)
RANDOM = np.random.default_rng(0)
TIMES = pd.Timestamp("2024-03-01") + pd.to_timedelta(ROWS * 7, "h")

PLAIN = {
    "n": ROWS + 1,
    "PatientID": RANDOM.choice(10**6, 60, replace=False),
    "code": [f"{row * 37 % 997:04d}" for row in ROWS],
    "file": [f"scan_{row}.png" for row in ROWS],
    "taken": TIMES,
    "day": TIMES.strftime("%d.%m.%Y"),
    "when": TIMES.strftime("%d %b %Y"),
    "timestamp": 1.7e9 + RANDOM.random(60) * 1e6,
}
DOUBTFUL = {
    "shuffled": RANDOM.permutation(60),
    "year": ROWS + 1960,
    "reaction_time": np.cumsum(RANDOM.random(60)),
    "t": np.cumsum(RANDOM.random(60)),
    "trial": ROWS % 20,
    "subject_id": ROWS // 6,
    "logged": RANDOM.integers(45_300, 45_400, 60),
    "class_code": ROWS // 20,
    "class_name": np.array(["x", "y", "z"])[ROWS // 20],
    "mass": [f"{value:.2f} kg" for value in RANDOM.random(60)],
    "remark": [f"note {row % 40}" for row in ROWS],
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_identifiers_are_carried_and_never_features(name, read):
    task = read(FRAME.assign(**{name: PLAIN[name]}))
    assert task.columns.names == ["resistance", "slope", "count", "site"]
    assert list(task.ids) == ["sample", name]
    assert any(repr(name) in note for note in task.notes)


@pytest.mark.parametrize("name", DOUBTFUL)
def test_doubtful_columns_stop_the_run_until_settled(name, read):
    frame = FRAME.assign(**{name: DOUBTFUL[name]})
    with pytest.raises(ValueError, match=f"(?s)'{name}' .*--id {name}.*--ignore {name}.*--feature {name}"):
        read(frame)
    assert name in read(frame, features=(name,)).columns.names
    carried, ignored = read(frame, ids=(name.upper(),)), read(frame, ignore=(name,))
    assert name in carried.ids
    assert name not in (*carried.columns.names, *ignored.columns.names, *ignored.ids)


def test_measurements_with_suspicious_names_are_features(read):
    names = ["refractive index", "reaction time", "timestamp_delta", "ID", "humid", "no"]
    frame = FRAME.assign(**{name: RANDOM.random(60) for name in names}, age=RANDOM.integers(18, 90, 60))
    assert read(frame).columns.numeric == ("resistance", "slope", "count", *names, "age")


def test_a_few_lists_are_not_taken_for_decimals(read):
    frame = FRAME.assign(pair=["1,2", "2,3", "1,3"] * 20)
    with pytest.raises(ValueError, match=r"column 'pair'.*--categorical"):
        read(frame)
    assert "pair=1,2" in read(frame, categorical=("pair",)).columns.feature_names


def test_ranges_are_categories(read):
    assert "age=18-25" in read(FRAME.assign(age=["18-25", "26-35", "65+"] * 20)).columns.feature_names


def test_a_row_number_is_found_in_a_table_too_long_to_inspect_whole(read):
    frame = readings(5000).assign(n=range(5000))
    frame.loc[::7, "gas"] = ""
    assert "n" in read(frame).ids


def test_gaps_take_their_own_files_median(read):
    source, target = FRAME.astype({"slope": object}), readings(seed=1, shift=5)
    source.loc[[3, 4, 5], "slope"] = [None, "n/a", "#DIV/0!"]
    target.loc[8, "slope"] = None
    task = read(source, target)
    np.testing.assert_allclose(task.X_source[3:6, 1], FRAME.slope.drop([3, 4, 5]).median())
    assert task.X_target[8, 1] == task.columns.medians[1] == pytest.approx(target.slope.median())
    assert any("3 in 'slope'" in note for note in task.notes)


def test_a_target_column_without_values_takes_the_sources_median(read):
    task = read(FRAME, FRAME.assign(slope=None))
    np.testing.assert_allclose(task.X_target[:, 1], FRAME.slope.median())
    assert any("60 in 'slope'" in note for note in task.notes)


def test_categories(read):
    target = FRAME.assign(site=["NORTH ", "moon", None] * 20, batch="new")
    task = read(FRAME.assign(batch="old", grade=ROWS % 2), target.assign(grade=1.0), categorical=("grade",))
    assert task.columns.feature_names[3:] == ["site=north", "site=Zürich", "grade=0", "grade=1"]
    np.testing.assert_array_equal(task.X_target[:3, 3:], [[1, 0, 0, 1], [0, 0, 0, 1], [0, 0, 0, 1]])
    assert sum("20 in 'site'" in note for note in task.notes) == 2  # the new category, and the empty cells
    assert any("same on every source row): 'batch'" in note for note in task.notes)


def test_unlabelled_source_rows_are_left_out_and_counted(read):
    task = read(FRAME.assign(gas=["", " ", *FRAME.gas[2:]]))
    np.testing.assert_array_equal(task.X_source[:, 0], FRAME.resistance[2:])
    assert any("left out 2 rows without a label" in note for note in task.notes)


def test_a_target_row_without_values_gets_no_prediction(read):
    target = FRAME.astype(object)
    target.loc[1, ["resistance", "slope", "count", "site"]] = None
    task = read(FRAME, target)
    table = task.predictions(task.fit(NearestNeighbor())).to_pydict()
    assert table["sample"] == FRAME["sample"].tolist()
    assert table["prediction"] == [FRAME.gas[0], None, *FRAME.gas[2:]]
    assert any("1 row without any value, starting at row 3" in note for note in task.notes)


@pytest.mark.parametrize("summary", ["sum", "mean"])
def test_a_row_of_totals_is_not_taken_for_data(summary, read):
    with pytest.raises(ValueError, match="row 62: it holds the totals"):
        read(FRAME, pd.concat([FRAME, FRAME.select_dtypes("number").agg([summary])]))


def test_labels_spelled_two_ways(read):
    frame = FRAME.assign(gas=["Éthanol", *FRAME.gas[1:]])
    with pytest.raises(ValueError, match="row 2, column 'gas': the label 'Éthanol' is spelled 'éthanol'"):
        read(frame)
    assert len(set(read(frame, exact_labels=True).y_source)) == 4


def test_target_labels_are_matched_to_the_classes(read):
    source = FRAME.assign(gas=ROWS // 20)
    assert read(source, source[:4].assign(gas=["1.0", "", "?", "9"])).y_target.tolist() == [
        "1",
        None,
        None,
        "9",
    ]
    assert read(source, source.assign(gas="todo")).y_target is None


def test_measurements_as_labels_are_a_quantity(read):
    task = read(FRAME, label="slope", ignore=("gas",))
    assert task.is_quantity and np.allclose(task.y_source, FRAME["slope"])
    with pytest.raises(ValueError, match="AutoAdapterRegressor"):
        task.fit(NearestNeighbor())


@pytest.mark.parametrize("choices", [{"label": "gass"}, {"ids": ("gass",)}, {"ignore": ("gass",)}])
def test_a_mistyped_column_gets_a_suggestion(choices, read):
    with pytest.raises(ValueError, match=r"no column 'gass'. Did you mean 'gas'"):
        read(FRAME, **choices)


def test_several_sources(read, clean, tmp_path):
    other = readings(30, seed=1)
    other.iloc[:, ::-1].to_parquet(tmp_path / "other.parquet")
    task = read([clean, tmp_path / "other.parquet"], clean)
    assert task.source_domain.tolist() == [1] * 60 + [2] * 30
    np.testing.assert_array_equal(task.X_source[60:, 1], other.slope)


def test_a_domain_column(read, clean, tmp_path):
    frame, path = FRAME.assign(lab=["a", "b", "c"] * 20), tmp_path / "all.csv"
    frame.to_csv(path, index=False)
    assert read(path, clean, domain="lab").source_domain.tolist() == [1, 2, 3] * 20
    task = read(path, "B", domain="lab")
    assert task.ids["sample"].to_pylist() == FRAME["sample"][1::3].tolist()
    assert task.source_domain.tolist() == [1, 2] * 20
    assert "lab" not in task.columns.names
    for target in (None, "d"):
        with pytest.raises(ValueError, match="has the domains 'a', 'b', 'c'"):
            read_task(path, target, ColumnChoices("gas", domain="lab"))

    frame.assign(gas=frame.gas.where(frame.lab != "c")).to_csv(path, index=False)
    task = read_task(path, None, ColumnChoices("gas", domain="lab"))
    np.testing.assert_array_equal(task.X_target[:, 0], FRAME.resistance[2::3])


def test_empty_cells_are_not_reported_as_new_categories(tmp_path):
    source = FRAME.drop(columns="gas").assign(
        site=np.where(ROWS % 2, "north", "south"), label=np.where(ROWS % 3, "a", "b")
    )
    source.to_csv(tmp_path / "s.csv", index=False)
    source.assign(site=["", "", "", "east", *source.site[4:]]).to_csv(tmp_path / "t.csv", index=False)
    notes = " ".join(read_task([tmp_path / "s.csv"], tmp_path / "t.csv", ColumnChoices(label="label")).notes)
    assert "its categories: 1 in 'site'" in notes and "column's categories: 3 in 'site'" in notes


def test_spellings_stay_apart_only_if_one_source_has_both(read, tmp_path):
    FRAME.assign(site=FRAME.site.str.upper()).to_csv(tmp_path / "loud.csv", index=False)
    FRAME.assign(gene=["AA", "Aa", "aa"] * 20).to_csv(tmp_path / "genes.csv", index=False)
    FRAME.to_csv(tmp_path / "quiet.csv", index=False)
    assert read(tmp_path / "genes.csv").columns.categorical[1] == ("gene", ("AA", "Aa", "aa"))
    task = read([tmp_path / "quiet.csv", tmp_path / "loud.csv"], FRAME)
    np.testing.assert_array_equal(task.X_source, np.vstack([task.X_target] * 2))
    assert task.columns.categorical == (("site", ("north", "Zürich")),)


def test_only_a_method_that_needs_it_gets_filled_matrices(read):
    task = read(FRAME.assign(slope=FRAME.slope.mask(ROWS == 3)))
    task.diagnose(task.fit(AutoAdapter()))
    assert np.isnan(task.source[3, 1]) and not {"X_source", "X_target"} & vars(task).keys()
    assert np.isfinite(task.X_source).all() and np.isfinite(task.X_target).all()
