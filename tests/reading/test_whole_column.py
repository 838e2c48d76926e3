"""What one cell means may depend on cells far from it. The size of the file must not matter."""

import json

import pytest

import hotrank
from hotrank import InputError
from hotrank.reading.formats import sources


@pytest.fixture(params=[2, 100])
def scores(request, tmp_path, tiny_blocks):
    """Rank a file with a few rows, or many batches of them, between its first and its last."""

    def ranked(header, first, usual, last, method="net", **options):
        path = tmp_path / "log.txt"
        path.write_text("\n".join([header, first, *[usual] * request.param, last]))
        return dict(hotrank.rank(path, method, **options).to_polars()["item", "score"].rows())

    return ranked


@pytest.mark.parametrize(
    ("separator", "first", "last", "expected"),
    [
        (";", "0.5", "1.250", 1.25),
        (";", "0,5", "1.250", 1250),
        ("\t", "0,5", "1,250", 1.25),
        (",", "0.5", "1.250", 1.25),
        (",", "3", "(4)", -4),
        (";", "3", "(1.250,5)", -1250.5),
    ],
)
def test_a_weight_is_read_as_its_column_writes_numbers(scores, separator, first, last, expected):
    rows = [("item", "quantity"), ("a", first), ("p", "2"), ("b", last)]
    assert scores(*map(separator.join, rows))["b"] == expected


def test_one_late_number_shows_that_times_are_not_spreadsheet_days(scores):
    found = scores("user,item,time", "u,a,40000", "v,p,45000", "u,b,60000", "newest")
    assert found == {"b": 60000, "p": 45000, "a": 40000}


def test_a_price_is_the_same_however_many_zeros_it_has(scores):
    rows = "user,item,price", "u,a,8", "v,p,2", "v,a,8.00"
    assert scores(*rows, where="item.price > 5") == {"a": 2}


def test_a_creation_date_of_zero_is_missing(scores):
    rows = "user,item,time,published", "u,a,1700000000,1699990000", "v,p,1700000000,1699980000"
    assert scores(*rows, "v,a,1700000100,0", "newest")["a"] == 1699990000


def test_a_json_key_that_one_row_has_does_not_take_the_time(scores):
    def row(item, **more):
        return json.dumps({"item": item, "quantity": 1.125, **more})

    rows = [row(item, created_at="2024-01-05") for item in "aaaaaaaaaaaap"]
    late = row("b", timestamp="2024-01-05")
    found = scores("\n".join(rows[:-2]), *rows[-2:], late, "delicious:window=1d")
    assert (found["a"], found["b"]) == (12 * 1.125, 0)


def test_a_late_fault_of_encoding_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SAMPLE_BYTES", 64)
    (path := tmp_path / "log.csv").write_bytes(b"item\n" + b"tea\n" * 9000 + b"caf\xe9 noir\n")
    with pytest.raises(InputError, match=r"where it says .*caf\ufffd noir.*cp1252"):
        hotrank.rank(path)
