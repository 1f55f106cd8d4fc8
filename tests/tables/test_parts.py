"""The same table and warnings from one file, many files and a stream."""

import gzip
import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from app.errors import Invalid, TooLarge, Unparsable
from app.requests.payload import Payload
from app.tables.io.notices import merge_notices
from app.tables.io.source import resolve_source
from app.tables.options import TrainingReadOptions
from tests.tables.formats import (
    FILES,
    as_csv,
    as_json,
    as_parquet,
    codes,
    features,
    fit,
    from_csv,
    from_json,
    houses,
)

AMPLE, TIGHT = 2**30, 60_000


class Budget:
    def __init__(self, memory):
        self.memory = memory

    def hold(self, n_bytes, what):
        if n_bytes > self.memory:
            raise TooLarge(what)
        self.memory -= n_bytes


@pytest.fixture
def parts_of(tmp_path, monkeypatch):
    monkeypatch.setattr("app.tables.io.sizes.memory.COLUMN_BYTES", 0)  # TIGHT is that tiny

    def parts(files, memory=AMPLE, pattern="data", spread=False, **options):
        for name, content in files.items():
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data" / name).write_bytes(content)
        source, options = resolve_source(pattern, tmp_path), TrainingReadOptions(**options)
        payload = Payload(b"", None, {})
        return payload.parts(None, options, Budget(memory), files=source, spread=spread)

    return parts


def rows_of(columns, start, stop):
    return {name: cells[start:stop] for name, cells in columns.items()}


def assert_same_rows(parts, clean):
    encoder = fit(clean)
    blocks = [features(encoder, part.read().X) for part in pickle.loads(pickle.dumps(parts))]
    assert_array_equal(np.vstack(blocks), features(encoder, clean))


@pytest.mark.parametrize("names", [["csv"], ["parquet"], ["ndjson"], ["xlsx", "csv"], list(FILES)])
def test_small_files_are_one_table(parts_of, names):
    columns, clean = houses(70), from_csv(as_csv(houses(70)))
    files = {}
    for i in range(14):
        name, piece = names[i % len(names)], rows_of(columns, 5 * i, 5 * i + 5)
        piece = (
            {k.upper(): piece[k] for k in reversed(piece)} if i == 3 and name == "csv" else piece
        )
        files[f"{i:02}.{name}"] = FILES[name][2](piece)
    (part,) = parts_of(files)
    table = part.read().X
    assert_array_equal(features(fit(table), table), features(fit(clean), clean))
    assert table.notices == []


def test_all_files_have_a_say_in_types_and_formats(parts_of):
    files = {"a.csv": b"day,code,x\n01/02/1970,007,\n", "b.csv": b"day,code,x\n13/02/1970,B,2\n"}
    table = parts_of(files)[0].read().X
    expected = from_csv("day,code,x\n1970-02-01,007,\n1970-02-13,B,2\n")
    assert fit(table).feature_names == fit(expected).feature_names
    assert_array_equal(features(fit(table), table), features(fit(expected), expected))


def test_each_file_keeps_its_decimal_mark(parts_of):
    files = {"a.csv": b"x,y\n1.234,1\n", "b.csv": b"x;y\n1,5;2\n1.234,5;3\n"}
    assert parts_of(files)[0].read().X.numbers("x").tolist() == [1.234, 1.5, 1234.5]


def test_joined_numbers_keep_their_spelling_and_their_place(parts_of):
    files = {"a.csv": b"v,x\n1.10,1\n1.1,2\n", "b.csv": b"v,x\n\n1.10,3\n2.0,4\n2.0,oops\n"}
    table = parts_of(files)[0].read().X
    assert list(table.column("v").written[:3]) == ["1.10", "1.1", "1.10"]
    with pytest.raises(Invalid, match=r"'oops' at row 3 \(line 5\) of 'b.csv', column 'x'"):
        table.take(np.array([0, 2, 4])).numbers("x")


def test_a_column_that_a_file_lacks_is_refused_only_when_used(parts_of):
    table = parts_of({"a.csv": b"x,y\n1,2\n", "b.csv": b"x,z\n3,4\n"})[0].read().X
    assert (table.numbers("x").tolist(), codes(table.notices)) == ([1, 3], ["extra_columns"])
    with pytest.raises(Invalid, match=r"'b\.csv' has no column 'y'"):
        fit(table)


def test_rows_that_fit_are_read_once(parts_of):
    (part,) = parts_of({"a.csv": b"x\n1\n", "b.csv": b"x\n2\n"})
    first = part.read()
    assert part.read() is first
    assert first.X.numbers("x").tolist() == [1, 2]


def test_a_stream_starts_with_enough_rows_to_judge(parts_of):
    columns = houses(900)
    files = {"a.csv": as_csv(rows_of(columns, 0, 1)), "b.csv": as_csv(rows_of(columns, 1, 900))}
    parts = parts_of(files, TIGHT)
    assert len(parts) > 3
    assert parts[0].read().X.n_rows > 50
    assert_same_rows(parts, from_csv(as_csv(columns)))


def test_a_cluster_gets_a_task_for_each_file_that_is_not_tiny(parts_of):
    large, tiny = as_csv(houses(5000)), as_csv(houses(5))
    parts = parts_of({"a.csv": tiny, "b.csv": tiny, "c.csv": large, "d.csv": large}, spread=True)
    assert [part.read().X.n_rows for part in parts] == [5010, 5000]


def ledger(style):
    """Lines of sales by region, with totals in this style, and the same without them."""
    rng = np.random.default_rng(0)
    groups = {
        region: [(region, int(a), int(b)) for a, b in rng.integers(1, 900, (size, 2))]
        for region, size in (("East", 700), ("North", 1), ("South", 30), ("West", 900))
    }
    rows = [row for group in groups.values() for row in group]

    def total(label, some, combine=sum):
        return label, *(combine(cells) for cells in list(zip(*some, strict=True))[1:])

    below = [row for k, g in groups.items() for row in (*g, total(f"{k} Total", g), ("", "", ""))]
    above = [row for g in groups.values() for row in (total("Subtotal", g), *g)]
    dressed = {
        "last": [*rows, total("Total", rows)],
        "first": [total("All regions", rows), *rows],
        "unlabelled": [*rows, total("", rows)],
        "statistics": [*rows, total("Mean", rows, np.mean), total("Max", rows, max)],
        "below groups": [*below, total("Grand total", rows)],
        "above groups": [*above, total("TOTAL:", rows)],
        "first and below groups": [total("Overall", rows), *below[:-1]],
    }[style]
    return [
        "".join(f"{a},{b},{c}\n" for a, b, c in [("region", "ads", "sales"), *some]).encode()
        for some in (dressed, rows)
    ]


@pytest.mark.parametrize(
    "style",
    [
        *("last", "first", "unlabelled", "statistics"),
        *("below groups", "above groups", "first and below groups"),
    ],
)
def test_totals_leave_a_split_file_as_they_leave_a_whole_one(parts_of, style):
    dressed, clean = ledger(style)
    whole, parts = from_csv(dressed), parts_of({"a.csv": dressed}, TIGHT // 3)
    assert len(parts) > 3
    assert "total_skipped" in codes(whole.notices)
    assert merge_notices(n for part in parts for n in part.read().X.notices) == whole.notices
    assert_same_rows(parts, from_csv(clean))
    assert_same_rows(parts_of({}), from_csv(clean))


def test_counts_add_up_over_files(parts_of):
    content = b"Report\nx,y\n1,2\n\n3,4\n"
    table = parts_of({"a.csv": content, "b.csv": content})[0].read().X
    assert [notice.message for notice in table.notices] == [
        "Skipped 2 rows above the header, from 'Report'.",
        "Skipped 2 blank rows.",
    ]


@pytest.mark.parametrize("memory", [AMPLE, TIGHT])
@pytest.mark.parametrize("name", ["csv", "ndjson"])
def test_a_gzipped_source(parts_of, name, memory):
    parts = parts_of({f"a.{name}.gz": gzip.compress(FILES[name][2](houses(900)))}, memory)
    assert (len(parts) > 3) == (memory == TIGHT)
    assert_same_rows(parts, from_csv(as_csv(houses(900))))
    assert_same_rows(parts, from_csv(as_csv(houses(900))))


def test_empty_files_are_passed_over(parts_of):
    empty = {"a.csv": b"", "b.csv.gz": gzip.compress(b"")}
    with pytest.raises(Invalid, match="files are empty"):
        parts_of(empty)
    assert parts_of({"c.csv": b"x\n", "d.csv": b"x\n1\n"})[0].read().X.n_rows == 1


def test_a_gzipped_source_that_ends_early(parts_of):
    with pytest.raises(Unparsable, match="ends early"):
        parts_of({"a.csv.gz": gzip.compress(as_csv(houses()))[:-30]})


@pytest.mark.parametrize("pattern", ["data", "data/**/*", "data/**", "data/*/*/*.parquet"])
@pytest.mark.parametrize("memory", [AMPLE, TIGHT])
def test_hive_folders_are_columns(parts_of, tmp_path, pattern, memory):
    columns = houses(600)
    table = pa.table(columns).sort_by([("rooms", "ascending"), ("city", "ascending")])
    pq.write_to_dataset(table, tmp_path / "data", partition_cols=["rooms", "city"])
    litter = {
        "_SUCCESS": b"",
        "rooms=1/city=x/.part-0.parquet.crc": b"crc",
        "_temporary/0/part-0.parquet": as_parquet(columns),
        "rooms=1/city=x/empty.parquet": as_parquet(table.drop(["rooms", "city"])[:0]),
    }
    assert_same_rows(parts_of(litter, memory, pattern), from_csv(as_csv(table.to_pydict())))


def test_a_key_that_a_partition_omits_is_an_empty_column(parts_of):
    rows = [{"x": i, "rare": i} if i in (500, 501) else {"x": i} for i in range(900)]
    parts = parts_of({"a.ndjson": b"\n".join(map(as_json, rows))}, TIGHT)
    assert len(parts) > 3
    assert_same_rows(parts, from_json(rows))


def test_skipped_rows_are_named_by_file_and_line(parts_of):
    content = b"x,y\n" + b"1,2\n" * 900 + b"3\n" + b"1,2\n" * 900 + b"4,5,6\n"
    for memory in (AMPLE, TIGHT):
        parts = parts_of({"a.csv": content, "b.csv": content}, memory, skip_bad_rows=True)
        (notice,) = merge_notices(n for part in parts for n in part.read().X.notices)
        assert notice.message == (
            "Skipped 4 rows with more or fewer cells than the header: line 902 of 'a.csv', "
            "line 1803 of 'a.csv', line 902 of 'b.csv', line 1803 of 'b.csv'."
        )


def test_a_split_file_has_the_margins_of_a_whole_one(parts_of):
    content = b"Title\n\nx,y\nkg,m\n" + b"1,2\n\n" * 2000 + b"Source: ours\n* estimated\n"
    parts = parts_of({"a.csv": content}, TIGHT)
    tables, whole = [part.read().X for part in parts], from_csv(content)
    assert len(parts) > 3
    assert sum(table.n_rows for table in tables) == whole.n_rows == 2000
    assert merge_notices(n for table in tables for n in table.notices) == whole.notices


MANY_KEYS = [{f"k{i}": 1, "y": i % 7} for i in range(3000)]


@pytest.mark.parametrize("format", ["json", "ndjson", "json_file", "csv"])
def test_a_small_body_of_a_huge_shape_is_refused_before_it_is_built(format):
    content = {
        "json": as_json({"X": MANY_KEYS}),
        "ndjson": b"\n".join(map(as_json, MANY_KEYS)),
        "json_file": as_json(MANY_KEYS),
        "csv": (b"1," * 98_999 + b"2\n") * 21,
    }[format]
    payload, budget = Payload(content, format, {}), Budget(2**28)
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            payload.parts(payload.open(budget)[0], TrainingReadOptions(), budget, whole=True)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


def test_rows_that_omit_many_keys_read_as_those_that_give_nulls():
    rows = [{f"k{i % 300}": i, "y": i % 7} for i in range(600)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    sparse, full = from_json(rows), from_json({name: [r.get(name) for r in rows] for name in names})
    some = np.arange(5, 600, 7)
    assert_array_equal(
        features(fit(sparse), sparse.take(some)), features(fit(full), full.take(some))
    )
