import pytest
from sensor_tables import readings

from unshift.io import ColumnChoices, ReadOptions, read_task


@pytest.fixture
def clean(tmp_path):
    path = tmp_path / "clean.csv"
    readings().to_csv(path, index=False)
    return path


@pytest.fixture
def read(tmp_path):
    """Read a task from paths or frames, with the labels in "gas"."""

    def saved(data, name):
        if hasattr(data, "to_csv"):
            data.to_csv(tmp_path / name, index=False)
            return tmp_path / name
        return data

    def read(source, target=None, options=None, **choices):
        choices = ColumnChoices(**{"label": "gas", **choices})
        target = source if target is None else target
        return read_task(
            saved(source, "source.csv"), saved(target, "target.csv"), choices, ReadOptions(**options or {})
        )

    return read
