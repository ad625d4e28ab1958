"""What version 1.1.0 wrote is read to the values that it read itself, which are in the file `values`."""

from pathlib import Path

import pytest
from models import assert_same, convert, load

FOLDER = Path(__file__).with_name("written_by_1.1.0")
VALUES = load(FOLDER / "values")


@pytest.mark.parametrize("name", sorted({name.split("/")[0] for name in VALUES}))
def test_the_same_values(tmp_path, name):
    assert convert(FOLDER / name, tmp_path / "out", "f32")["warnings"] == []
    expected = {key.removeprefix(f"{name}/"): tensor for key, tensor in VALUES.items() if key.startswith(f"{name}/")}
    assert_same(load(tmp_path / "out"), expected)
