"""What Stack Exchange's dumps have held since 2024."""

import pytest

from hotrank.errors import InputError
from hotrank.reading.formats import text
from hotrank.reading.reader import read

DAY = "2024-04-01T00:00:00.000"
# Each is an id, a type and a parent.
POSTS = [
    (1, 1, ""),
    (2, 2, 1),
    (1000000001, 1, ""),
    (1000000010, 2, 1000000001),
    (1000000002, 1, ""),
]


def table(kind, rows):
    if kind == "csv":
        return "\n".join(",".join(map(str, line)) for line in [rows[0], *map(dict.values, rows)])
    cells = (" ".join(f'{name}="{value}"' for name, value in row.items()) for row in rows)
    return "<rows>\n" + "".join(f"<row {each}/>\n" for each in cells) + "</rows>"


@pytest.fixture
def dump(write, tmp_path):
    """Write a dump in which each post has one vote, and read it."""

    def dump(posts, kind="xml", encoding="utf-8", **more):
        rows = [{"Id": id_, "PostTypeId": type_, "ParentId": of} for id_, type_, of in posts]
        votes = [{"PostId": row["Id"], "VoteTypeId": 2} for row in rows]
        for name, each in (("Posts", [row | more for row in rows]), ("Votes", votes)):
            content = table(kind, [row | {"CreationDate": DAY} for row in each])
            if kind == "xml":
                content = f'<?xml version="1.0" encoding="{encoding}"?>\n{content}'
            write(f"{name}.{kind}", content.encode(encoding))
        return read(tmp_path)

    return dump


@pytest.mark.parametrize("kind", ["xml", "csv"])
def test_the_fabricated_posts_and_their_votes_are_left_out(dump, kind):
    log = dump(POSTS, kind)
    assert log.items.ids.to_list() == ["1", "1000000002"]
    assert (len(log.events), len(log.answer_votes)) == (2, 1)
    notes = " ".join(log.notes)
    assert "2 posts that Stack Exchange fabricates" in notes
    assert "2 votes on fabricated posts" in notes
    assert "deleted" not in notes
    assert "no thread" not in notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", [1, 2, 3, 5, 7, 64, 4096])
def test_forbidden_references_are_read_wherever_a_block_ends(dump, monkeypatch, size, encoding):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    forbidden = "&#x0E;&#0;&#x000b;&#31;&#xD83D;&#xFFFE;&#65535;&#x110000;"
    title = f"茶{forbidden}&amp;#x0E;&#xA;&#9;&#x41;&#x1F600;&#xFFFD;"
    log = dump(POSTS[:1], encoding=encoding, Title=title, Body=forbidden)
    assert log.items.attributes["Title"][0] == "茶" + "\ufffd" * 8 + "&#x0E;\n\tA😀\ufffd"


def test_broken_xml_is_still_refused_by_its_line(dump):
    with pytest.raises(InputError, match="line 3"):
        dump(POSTS, Body="&#x0E; &#xZ;")
