"""JSON Lines and JSON arrays, which must read alike."""

import gzip
import json
from math import inf, nan

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hotrank.errors import InputError
from hotrank.reading.formats import json_lines, text

ON_FILES = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def as_lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


FORMS = {
    "lines": as_lines,
    "array": json.dumps,
    "pretty": lambda rows: json.dumps(rows, indent=2),
    "windows": lambda rows: json.dumps(rows, indent="\t").replace("\n", "\r\n").encode("utf-16"),
    "padded": lambda rows: f"\ufeff\n  [ {json.dumps(rows, ensure_ascii=False)[1:]} \n\n",
    "gzip": lambda rows: gzip.compress(json.dumps(rows).encode(), mtime=0),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture
def tiny_runs(tiny_blocks, monkeypatch):
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", 64)


@every_form
@pytest.mark.parametrize("blank", [None, nan])
def test_values(load, form, blank, tiny_runs):
    shop = [
        {"item": 2**64 - 1, "ups": 3, "price": blank, "note": 'NaN, "NaN" and : NaN}'},
        {"item": "NaN", "ups": 1, "price": 0.1, "note": "茶\n[Infinity]"},
        {"item": "z", "ups": 2, "price": 7, "note": blank, "late": True},
    ]
    items = load(form(shop)).items
    assert items.ids.to_list() == [str(2**64 - 1), "NaN", "z"]
    assert items.attributes.select("price", "note", "late").rows() == [
        (None, 'NaN, "NaN" and : NaN}', None),
        (0.1, "茶\n[Infinity]", None),
        (7, None, True),
    ]


@every_form
def test_infinity_is_kept_as_an_attribute_and_refused_as_a_count(load, refusal, form):
    shop = [{"item": "a", "ups": 1, "cap": inf}, {"item": "b", "ups": 2, "cap": -inf}]
    assert load(form(shop)).items.attributes["cap"].to_list() == ["Infinity", "-Infinity"]
    place = "line 3" if form is as_lines else "element 3"
    assert f"{place}, column 'ups': 'Infinity'" in refusal(form([*shop, {"item": "c", "ups": inf}]))


@every_form
def test_nothing_in_an_unused_key_breaks_reading(load, form):
    extras = [[1, "x", {"y": nan}], {"k": [1]}, {"k": {"k": 2}}, 3, "s", [[1], 2], {}, [], 10**60]
    log = load(form([{"item": "a", "action": "up", "extra": extra} for extra in extras]))
    assert len(log.events) == len(extras)


@pytest.mark.parametrize("value", [r'"cut \udc3d"', r'["\ud83d"]', "1e999", "9" * 5000])
@pytest.mark.parametrize("frame", ["{}\n", "[{}]"])
def test_values_that_only_python_reads(load, frame, value):
    assert len(load(frame.format(f'{{"item":"a","action":"up","extra":{value}}}')).events) == 1


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text('aN"\\\n,]é')
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@ON_FILES
@given(st.lists(VALUES, min_size=1, max_size=5))
def test_an_array_reads_as_its_lines_do(load, tiny_runs, values):
    shop = [{"item": f"i{at}", "ups": at, "extra": value} for at, value in enumerate(values)]
    lines, array = (load(FORMS[form](shop)).items.attributes for form in ("lines", "pretty"))
    assert array.equals(lines)


@pytest.mark.parametrize("blank", [None, nan])
def test_an_array_on_one_line_may_pass_the_limit_on_a_row(load, blank):
    content = json.dumps([{"item": "a", "action": "up", "x": blank, "y": "y" * 1000}] * 22_000)
    assert len(content) > text.MAX_ROW_BYTES + text.BLOCK_BYTES
    assert len(load(content).events) == 22_000


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[]", "has no rows"),
        ("{}\n", "has no rows"),
        ('[{"item":"a"},\n 5]', "element 2: '5' is not a JSON object"),
        ('[{"item":NaN}, null]', "element 2: 'null' is not a JSON object"),
        ('[["a",1]]', "element 1: "),
        ('[{"item":"a"},\n{"item":"b"},\n]', "line 3, column 1: "),
        ('[{"item":"a"}\n{"item":"b"}]', "line 2, column 1: this is not JSON (expecting ','"),
        ('[{"item":"a"},{"item":"b', "line 1, column 23: this is not JSON (unterminated string)"),
        ('[{"item":"a"}', "one whole array"),
        ('[{"item":"a"}]\n[{"item":"b"}]', "line 2, column 1: this is not JSON (more follows"),
        ('{"item":NaN}\n\n{"item":nan}\n', "line 3: "),
        ('{"item":"a"}\n{"item":"b"}{"item":"c"}\n', "line 2: "),
        ('{"item":"a"}\nnull\n', "line 2: "),
        ('{\n"item": "a"\n}\n', "one whole object on each line"),
        ("{'item': 'a'}\n", "double quotes"),
    ],
)
def test_a_fault_is_placed(refusal, content, words):
    assert words in refusal(content)


@pytest.mark.parametrize("depth", [1100, 200_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"k":', "}")])
def test_deep_nesting_is_refused(refusal, depth, opening, closing):
    rows = [
        '{"item":"a","ups":1}',
        f'{{"item":"b","ups":1,"x":{opening * depth}0{closing * depth}}}',
    ]
    assert "line 2: its lists or objects are nested too" in refusal("\n".join(rows))
    assert "element 2: its lists or objects are nested too" in refusal(f"[{','.join(rows)}]")


@ON_FILES
@given(st.lists(st.sampled_from([*'[]{},:"\n\\ \x0c\0', '"item"', "NaN", "1", '{"item":1}'])))
def test_no_text_causes_a_crash(load, pieces):
    for start in ("[{", '[{"item":1}', '{"item":1}\n'):
        try:
            assert load(start + "".join(pieces)).items.ids.is_sorted()
        except InputError:
            continue


def test_a_header_in_brackets_is_not_json(load):
    assert load("[item],[ups]\na,1\n").items.ids.to_list() == ["a"]


@pytest.mark.parametrize("indent", [None, 2])
def test_rows_are_found_inside_an_apis_reply(load, refusal, indent):
    posts = [{"id": 1, "points": 5}, {"id": 2, "points": 7}]
    assert len(load(json.dumps({"total": 2, "hits": posts}, indent=indent)).items.ids) == 2
    reply = json.dumps({"users": [{"id": 9}], "data": {"posts": posts}}, indent=indent)
    assert refusal(reply).startswith('Try sheet="data.posts"')
    assert len(load(reply, sheet="data.posts").items.ids) == 2


def test_a_single_row_with_a_list_is_still_a_row(load):
    assert load('{"item": "a", "ups": 3, "tags": [{"id": 1}]}').items.ids.to_list() == ["a"]
