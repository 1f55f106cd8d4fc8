import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.errors import Invalid
from app.tables.io.partitions import whole_files
from app.tables.io.source import Source, resolve_source
from app.tables.options import ReadOptions
from tests.tables.formats import FILES, as_csv, as_parquet, features, fit, houses, read_file

COLUMNS = houses(400) | {"note": ['two\n"lines"', "plain"] * 200}
CONTENTS = {
    "plain.csv": as_csv(COLUMNS),
    "titled.csv": b"Sales\n\n" + as_csv(COLUMNS, ";").decode().encode("windows-1252"),
    "mac.csv": as_csv(houses(400), lineterminator="\r"),
    "inches.csv": b"size,x\n" + b'5" pipe,1\n' + b"hose,2\n" * 3000,
    "rows.tsv": as_csv(COLUMNS, "\t"),
    "rows.ndjson": FILES["ndjson"][2](COLUMNS),
    "one_group.parquet": as_parquet(COLUMNS),
    "groups.parquet": as_parquet(COLUMNS, row_group_size=70),
}


def split(folder, **files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    wholes = whole_files(Source(folder, [folder / name for name in files]), ReadOptions())
    return [partition for whole in wholes for partition in whole.split(2000)]


@pytest.mark.parametrize("name", CONTENTS)
def test_partitions_hold_the_rows_of_the_whole_file(tmp_path, name):
    partitions = pickle.loads(pickle.dumps(split(tmp_path, **{name: CONTENTS[name]})))
    whole = read_file(CONTENTS[name], partitions[0].format, ReadOptions())
    encoder = fit(whole)
    assert len(partitions) > 3
    parts = [features(encoder, partition.read()) for partition in partitions]
    assert_array_equal(np.vstack(parts), features(encoder, whole))


def test_utf16_is_read_whole(tmp_path):
    (only,) = split(tmp_path, **{"a.csv": as_csv(COLUMNS).decode().encode("utf-16")})
    assert only.read().n_rows == 400


@pytest.mark.parametrize(
    ("name", "place"), [("csv", "line 902"), ("ndjson", "line 901"), ("parquet", "row 901")]
)
def test_places_count_from_the_start_of_the_file(tmp_path, name, place):
    content = FILES[name][2]({"a": ["1"] * 900 + ["x"], "b": [2] * 901})
    last = split(tmp_path, **{f"first.{name}": content, f"second.{name}": content})[-1]
    with pytest.raises(Invalid, match=f"'x' at {place} of 'second.{name}', column 'a'"):
        last.read().numbers("a")


def test_a_ragged_row_names_its_file_and_line(tmp_path):
    good = b"a,b\n" + b"1,2\n" * 900
    with pytest.raises(Invalid, match=r"In 'b\.csv'.*line 902"):
        split(tmp_path, **{"a.csv": good, "b.csv": good + b"3\n"})[-1].read()


@pytest.fixture
def data_dir(tmp_path):
    folder = tmp_path / "data"
    (folder / "year").mkdir(parents=True)
    for path in ("data/year/b.csv", "data/year/a.csv", "data/x[1].csv", "secret.csv"):
        (tmp_path / path).write_text("a\n1\n")
    (folder / "link.csv").symlink_to(tmp_path / "secret.csv")
    (folder / "up").symlink_to(tmp_path)
    return folder


def test_a_source_is_a_path_or_a_glob(data_dir):
    assert [path.name for path in resolve_source("year/*.csv", data_dir).paths] == [
        "a.csv",
        "b.csv",
    ]
    assert [path.name for path in resolve_source("x[1].csv", data_dir).paths] == ["x[1].csv"]
    assert [path.name for path in resolve_source("*.csv", data_dir).paths] == ["x[1].csv"]


@pytest.mark.parametrize(
    "pattern",
    [
        *("../secret.csv", "year/../../secret.csv", "link.csv", "up/secret.csv", "up/*.csv"),
        *(
            "{root}/secret.csv",
            "file://{root}/secret.csv",
            "up",
            "",
            ".",
            "a\0b",
            "**x",
            "n" * 999,
        ),
    ],
)
def test_a_source_never_leaves_the_folder(data_dir, pattern):
    with pytest.raises(Invalid, match="`source`"):
        resolve_source(pattern.format(root=data_dir.parent), data_dir)


def test_a_source_needs_a_folder():
    with pytest.raises(Invalid, match="RIDGED_DATA_DIR"):
        resolve_source("a.csv", None)
