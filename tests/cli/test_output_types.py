"""Every type of column, in every format."""

import csv
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

import hotrank
from hotrank.errors import InputError
from hotrank.export.tables import save_table

INSIDE = {"raw": b"\xff", "span": timedelta(days=1), "price": Decimal("1.5"), "tags": ["茶"]}
COLUMNS = {
    "span": [timedelta(hours=30), None],
    "lag": [timedelta(minutes=-5), timedelta(0)],
    "raw": [b"\xff\x00", None],
    "opens": [time(9, 30), None],
    "day": [date(2024, 1, 2), None],
    "founded": [date(1850, 1, 2), date(2000, 1, 2)],
    "seen": [datetime(2024, 1, 2, 3, tzinfo=UTC), None],
    "serial": [2**63 - 1, 7],
    "stock": [10**15 - 1, -3],
    "sizes": [[1, None], None],
    "pair": pl.Series([[b"a", b"b"], None], dtype=pl.Array(pl.Binary, 2)),
    "detail": [INSIDE, None],
    "details": [[INSIDE, None], []],
}
SHOP = pl.DataFrame({"item": [2**63 - 1, 2**63 - 2], "ups": [9, 1], **COLUMNS})
AS_JSON = {"raw": "ff", "span": "P1D", "price": "1.5", "tags": ["茶"]}


@pytest.fixture
def ranked(run, tmp_path):
    """Rank a table with all its attributes, and return the file and the notes."""

    def ranked(suffix, table=SHOP):
        table.write_parquet(tmp_path / "shop.parquet")
        done = run("rank", "shop.parquet", "--keep", "all", "-o", f"out{suffix}")
        assert done.code == 0, done.err
        return tmp_path / f"out{suffix}", done.err

    return ranked


def sheet_rows(path):
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_a_workbook(ranked):
    first, second = sheet_rows(ranked(".xlsx")[0])
    assert (first["item"], second["item"]) == (str(2**63 - 1), str(2**63 - 2))
    assert (first["serial"], second["serial"]) == (str(2**63 - 1), "7")
    assert (first["stock"], first["raw"]) == (10**15 - 1, "ff00")
    assert (first["span"], first["lag"]) == (timedelta(hours=30), "-PT5M")
    assert (first["opens"], first["seen"]) == (time(9, 30), datetime(2024, 1, 2, 3))
    assert (first["day"], first["founded"]) == (datetime(2024, 1, 2), "1850-01-02")
    assert json.loads(first["detail"]) == AS_JSON
    assert second["detail"] is second["span"] is None


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t")])
def test_delimited_text(ranked, suffix, separator):
    text = ranked(suffix)[0].read_text(encoding="utf-8")
    assert text[0] == "\ufeff"
    first, second = csv.DictReader(text[1:].splitlines(), delimiter=separator)
    assert (first["span"], first["raw"], first["sizes"]) == ("P1DT6H", "ff00", "[1,null]")
    assert json.loads(first["details"]) == [AS_JSON, None]
    assert second["detail"] == ""


@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_json(ranked, suffix):
    text = ranked(suffix)[0].read_text(encoding="utf-8")
    first, second = json.loads(text) if suffix == ".json" else map(json.loads, text.splitlines())
    assert (first["serial"], first["pair"]) == (2**63 - 1, ["61", "62"])
    assert (first["details"], second["detail"]) == ([AS_JSON, None], None)


def test_parquet(ranked):
    assert pl.read_parquet(ranked(".parquet")[0])[list(COLUMNS)].equals(SHOP[list(COLUMNS)])


def test_text(ranked):
    assert str(2**63 - 1) in ranked(".txt")[0].read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".json", ".xlsx"])
@pytest.mark.parametrize("kind", [pl.Date, pl.Duration("ms"), pl.List(pl.Date)], ids=str)
def test_times_beyond_pythons_range(ranked, suffix, kind):
    far = {pl.Date: 10**7, pl.Duration: 2**62, pl.List: [10**7]}[kind.base_type()]
    ranked(suffix, pl.DataFrame({"item": "a", "ups": 1, "far": pl.Series([far]).cast(kind)}))


def test_decimals_and_far_dates_keep_their_value_in_a_workbook(tmp_path):
    columns = {
        "short": [Decimal("100.250000000000000000")],
        "long": [Decimal("1234567890.123456789")],
        "far": pl.Series([10**7]).cast(pl.Date),
    }
    save_table(pl.DataFrame(columns), tmp_path / "out.xlsx")
    expected = {"short": 100.25, "long": "1234567890.123456789", "far": "+29349-01-26"}
    assert sheet_rows(tmp_path / "out.xlsx") == [expected]


def test_a_long_cell_is_cut_with_a_note_and_spares_its_row(ranked):
    bodies = ["x" * 40_000, "😀" * 20_000, "y" * 32_767, "<r>a & b</r>"]
    shop = pl.DataFrame({"item": list("abcd"), "ups": [9, 8, 7, 6], "body": bodies, "after": 5})
    path, notes = ranked(".xlsx", shop)
    rows = sheet_rows(path)
    assert [row["body"] for row in rows] == ["x" * 32_766 + "…", "😀" * 16_383 + "…", *bodies[2:]]
    assert [row["after"] for row in rows] == [5] * 4
    assert "Cut short 2 cells in 'body'" in notes
    with pytest.warns(UserWarning, match="Cut short 2 cells"):
        hotrank.rank(shop, keep="all").save(path)


def test_an_id_is_never_cut(tmp_path):
    with pytest.raises(InputError, match="too long for a workbook"):
        hotrank.rank(pl.DataFrame({"item": ["x" * 40_000], "ups": [1]})).save(tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == []
