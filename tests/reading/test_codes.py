import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

import hotrank
from hotrank.log.ids import Codebook
from hotrank.reading.formats.regular import parse_regular
from hotrank.reading.rows import trimmed

NUMBERS = st.integers(0, 120).map(str)
TEXTS = NUMBERS | st.sampled_from(
    ["007", "00", "+7", "-0", "1e2", "7.0", "٧", "12345678", "a", None]
)


@given(st.lists(st.lists(NUMBERS) | st.lists(TEXTS), max_size=5), st.booleans())
def test_a_text_has_one_code_whatever_else_its_batch_holds(batches, few):
    book = Codebook()
    encode = book.encode_few if few else book.encode
    codes = [encode(pl.Series(batch, dtype=pl.String)) for batch in batches]
    texts = [*book.texts, None]
    assert [[texts[code] for code in each] for each in codes] == batches
    assert len(set(texts)) == len(texts)


@given(st.lists(st.lists(st.integers(-3, 30) | st.integers(0, 2**63 - 1), min_size=1), max_size=4))
def test_an_integer_has_the_code_of_its_digits(batches):
    book = Codebook()
    for numbers in map(pl.Series, batches):
        codes = book.encode(numbers)
        assert book.texts.gather(codes).to_list() == list(map(str, numbers))
        assert book.encode(numbers.cast(pl.String)).tolist() == codes.tolist()


ODD_CELLS = st.sampled_from(["007", "+7", "-7", "-0", " 7", "7 ", "", "7.0", "é", "9" * 19, '"x"'])
ROWS = st.lists(st.integers(0, 10**12).map(str) | ODD_CELLS, min_size=2, max_size=4)


@given(st.lists(ROWS, min_size=1, max_size=3), st.sets(st.sampled_from("abc"), min_size=1))
@example([["007", "1", "2"], ["1", "2"], ["1", "2"]], {"a", "b", "c"})
def test_parsing_to_integers_changes_no_cell_and_passes_no_ragged_row(rows, integers):
    block = "".join(",".join(row) + "\n" for row in rows).encode()
    frame = parse_regular(block, len(rows), list("abc"), ",", integers)
    if all(len(row) == 3 for row in rows):
        assert frame.cast(pl.String).rows() == [
            tuple(c.strip('" ') or None for c in r) for r in rows
        ]
    elif frame is not None:  # a separator at the end of a row is harmless
        assert all(row[3:] in ([], [""]) and len(row) >= 3 for row in rows)


def test_an_id_with_leading_zeros_stays_apart_however_late_it_comes(tmp_path, tiny_blocks):
    rows = [f"{viewer},7,5\n" for viewer in range(200)]
    rows[150] = "150,007,1\n"
    (tmp_path / "log.csv").write_text("viewer,item,rating\n" + "".join(rows))
    ranked = hotrank.rank(tmp_path / "log.csv", "average").to_polars()
    assert ranked.select("item", "score").rows() == [("7", 5.0), ("007", 1.0)]


@given(st.lists(st.none() | st.text("a~ \t\u3000é", max_size=3)))
def test_text_is_trimmed_as_python_would(texts):
    cells = trimmed(pl.DataFrame({"a": texts}, {"a": pl.String}))["a"]
    assert cells.to_list() == [(text or "").strip() or None for text in texts]
