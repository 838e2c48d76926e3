import pytest

from hotrank.log.feedback import Scale


def test_ups_and_downs(load, rows):
    log = load(
        "id,ups,downs,num_comments,created_utc,views\nb,3000000000,0,9,100,50\na,1,2,0,200,7\n"
    )
    assert rows(log, "item", "action", "count") == [
        ("b", "up", 3e9),
        ("a", "up", 1),
        ("a", "down", 2),
    ]
    assert log.created.tolist() == [200, 100]
    assert log.totals["views"].tolist() == [7, 50]
    assert log.items.attributes.columns == ["ups", "downs", "num_comments", "created_utc", "views"]


def test_views_are_showings_beside_clicks(load, rows):
    log = load("item,views,clicks,purchases\na,9,2,1\n", actions="purchase=3")
    assert rows(log, "action", "count") == [("view", 9), ("click", 2), ("purchase", 1)]


@pytest.mark.parametrize("form", ["{}", "{} star", "stars_{}", "{}星", "{}-Stars", "{}_star_count"])
def test_stars(load, rows, form):
    header = ",".join(form.format(level) for level in range(5, 0, -1))
    log = load(f"item,{header},likes,rating\na,7,0,0,0,2,4,4.1\n")
    assert rows(log, "rating", "count") == [(1, 2), (5, 7)]
    assert (log.feedback.present, log.feedback.scale) == ({"rating"}, Scale(1, 5, 4))


def test_votes_and_mean(load, rows):
    log = load("item;votes;mean\na;1.200;4,25\nb;0;0\n")
    assert rows(log, "item", "rating", "count") == [("a", 4.25, 1200)]
    assert (log.shape, log.feedback.scale) == ("means", Scale(1, 5, 4))
    assert log.items.attributes["votes"].to_list() == [1200, 0]


@pytest.mark.parametrize(
    ("content", "is_counts"),
    [
        ("item,ups,downs\na,1,1\n", True),
        ("item,rec,click\na,9,1\nb,4,0\n", True),
        ("item,user,likes\na,ann,5\nb,ann,0\n", True),
        ("item,click\na,1\nb,0\n", False),
        ("item,position,clicks\na,1,1\na,2,0\n", False),
        ("viewer,item,action,likes\nann,a,up,5\n", False),
    ],
)
def test_shapes_are_told_apart(load, content, is_counts):
    assert load(content).is_counts == is_counts


@pytest.mark.parametrize("cell", ['"1,234"', "1 234", "1'234", "1234.0", "1.234e3", "１２３４"])
def test_spellings_of_a_count(load, cell):
    assert load(f"item,ups\na,{cell}\n").events.count.tolist() == [1234]


def test_attributes_keep_their_meaning(load):
    log = load(
        "item,ups,zip,price,stock,sale,card,note\n"
        'a,1,007,"1,250.5",3,TRUE,4111111111111111,NA\nb,1,120,2,n/a,false,1,ok\n'
    )
    assert log.items.attributes.drop("ups").rows() == [
        ("007", 1250.5, 3, True, "4111111111111111", "NA"),
        ("120", 2, None, False, "1", "ok"),
    ]


@pytest.mark.parametrize("row", ["Total,5,1", "合计,5,1", "TOTAL:,,"])
def test_a_totals_row_is_passed_over_with_a_note(load, row):
    log = load(f"item,ups,downs\na,2,1\nb,3,0\n{row}\n")
    assert log.items.ids.to_list() == ["a", "b"]
    assert "line 4) passed over" in log.notes[0]


def test_an_item_may_be_called_total(load):
    assert len(load("item,ups\nShell,2\nEsso,3\nTotal,4\n").items) == 3


def test_a_blank_count_is_zero_with_a_note(load):
    log = load("item,ups,downs\na,2,\n")
    assert "1 blank in downs read as 0" in log.notes[0]
    assert log.feedback.present == {"up", "down"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("item,ups,downs\na,1,0\nb,2,-5\n", "line 3, column 'downs': '-5' is negative"),
        ("item,ups\na,2.5\n", "not a whole number"),
        ("item,ups\na,many\n", "'many' is not a number"),
        ("item,ups\na,1.000\n", "'1.000' could have decimals or thousands"),
        ("item,ups\na,1e300\n", "too large"),
        ("item,ups\na,2\nb,1\na,3\n", "line 4: 'a' already has a row"),
        ("item,1,2,3 strs,4,5\na,1,1,1,1,1\n", "no column for 3"),
    ],
)
def test_bad_input(refusal, content, words):
    assert words in refusal(content)


def test_a_row_of_counts_is_not_taken_for_a_header_of_stars(load):
    assert len(load("a,1,2,3,4,5\nb,5,4,3,2,1\n", columns="item,1,2,3,4,5").items) == 2


def test_a_score_is_ranked_before_views(load, rows):
    assert rows(load("item,score,views\na,40,100\n"), "action", "count") == [("up", 40)]
