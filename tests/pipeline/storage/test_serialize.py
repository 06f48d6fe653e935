from pipeline.storage.serialize import to_csv


def test_a_spreadsheet_runs_nothing():
    assert to_csv([{"a": "=1+1", "b": -2}]).decode("utf-8-sig").splitlines()[1] == "'=1+1,-2"
