import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from hotrank.log.ids import Codebook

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
