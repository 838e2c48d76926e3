"""Item and viewer tables, threads, candidates and the contest's files."""

import numpy as np
import pytest

from hotrank.contest.jiayuan import PROFILE_COLUMNS
from hotrank.errors import InputError
from hotrank.reading.reader import read

LOG = "viewer,item,action,time\nann,b,up,500\nbob,b,up,400\nann,d,down,600\n"


def test_an_imported_item_keeps_its_own_date(load, write):
    log = load(LOG, items=write("items.csv", "id,created,title\nd,10,Old\nz,,Unseen\n"))
    assert log.items.ids.to_list() == ["b", "d", "z"]
    np.testing.assert_equal(log.created, [400, 10, np.nan])
    assert log.items.attributes["title"].to_list() == [None, "Old", "Unseen"]
    assert "No table lists 1 item, such as 'b'." in log.notes


def test_a_future_date_does_not_become_now(load):
    assert load(LOG + "cy,d,up,2999-01-01\n").newest == 600


def test_tables_add_rows_and_columns(load, write):
    tables = [
        write("one.csv", "item,price\nb,1\n"),
        write("two.csv", "item,price,rank\nd,2.5,1\nd,2.5,1\n"),
    ]
    log = load(LOG, items=tables, viewers=write("who.csv", "username,id,age\nAnn,ann,30\n"))
    assert log.items.attributes.rows() == [(1, None), (2.5, 1)]
    np.testing.assert_equal(log.totals["position"], [np.nan, 1])
    assert log.viewers.attributes["age"].to_list() == [30, None]
    assert not log.people


def test_rows_that_disagree_are_refused(refusal, write):
    assert "line 3: 'b' already" in refusal(LOG, items=write("items.csv", "id,price\nb,1\nb,2\n"))


def test_one_file_for_both_means_people(load, write):
    members = write("members.csv", "id,age\nann,30\nb,40\nquiet,50\n")
    log = load(LOG, items=members, viewers=members)
    assert log.people
    for catalog in (log.items, log.viewers):
        ages = dict(zip(catalog.ids, catalog.attributes["age"], strict=True))
        assert ages.items() >= {"ann": 30, "b": 40, "quiet": 50}.items()


@pytest.mark.parametrize("headed", [True, False])
def test_the_contests_files(write, rows, headed):
    def profile(uid, sex):
        header = "\t".join(PROFILE_COLUMNS) + "\n"
        return write(f"profile_{sex}.txt", header * headed + f"{uid}\t{sex}" + "\t1" * 33)

    train = "USER_ID_A USER_ID_B ROUND ACTION\n" * headed + "1 2 1 rec\n1 2 1 click\n"
    test = "USER_ID_A USER_ID_B REC_TIMES\n" * headed + "2 1 3\n"
    log = read(
        write("train.txt", train),
        items=[profile(1, "m"), profile(2, "f")],
        candidates=write("test.txt", test),
    )
    assert log.people
    assert rows(log, "viewer", "item", "round") == [("1", "2", 1)] * 2
    assert rows(log, "viewer", "item", of="candidates") == [("2", "1")]
    assert log.viewers.attributes["sex"].to_list() == ["m", "f"]


def test_candidates_extend_a_log_without_disturbing_it(load, write, rows):
    before = load(LOG, items=write("items.csv", "id,views\nd,9\n"))
    after = read(before, candidates=write("pairs.csv", "viewer,item\nbob,c\nal,a\nbob,c\n"))
    assert rows(after, "viewer", "item", of="candidates") == [("al", "a"), ("bob", "c")]
    assert rows(after, "viewer", "item", "time") == rows(before, "viewer", "item", "time")
    np.testing.assert_equal(after.created, [np.nan, 400, np.nan, 600])
    assert after.totals["views"][3] == after.items.attributes["views"][3] == 9


def test_candidates_without_viewers_go_to_everyone(load, write, rows):
    log = load(LOG, candidates=write("new.csv", "item\nx\n"))
    assert rows(log, "viewer", "item", of="candidates") == [("ann", "x"), ("bob", "x")]


def test_a_log_is_not_read_twice(load):
    log = load(LOG)
    assert read(log, columns=None, items=(), people=False) is log
    with pytest.raises(InputError, match="read already"):
        read(log, like=0)


def test_replies_count_for_the_top_of_their_thread(load, write, rows):
    log = load(LOG, items=write("posts.csv", "id,parent,created\nb,0,1\nc,b,2\nd,c,3\n"))
    assert log.items.ids.to_list() == ["b"]
    assert rows(log, "item", "time", of="answers") == [("b", 2), ("b", 3)]
    assert rows(log, "item", "action", of="answer_votes") == [("b", "down")]
    assert rows(log, "action") == [("up",), ("up",)]


@pytest.mark.parametrize(
    ("posts", "words"), [("b,x\n", "'x', which is not an item"), ("b,d\nd,b\n", "circle")]
)
def test_bad_parents(refusal, write, posts, words):
    assert words in refusal(LOG, items=write("posts.csv", f"id,parent\n{posts}"))


def test_a_dump(write, tmp_path, rows):
    posts = [(1, 1, 'Title="A &amp; B" ViewCount="9"'), (2, 2, 'ParentId="1"'), (3, 5, "")]
    votes = [(1, 2), (2, 3), (1, 5), (3, 2), (4, 2)]
    day = 'CreationDate="1970-01-02T00:00:00.000"'
    post_rows = (f'<row Id="{id_}" PostTypeId="{kind}" {day} {rest}/>' for id_, kind, rest in posts)
    vote_rows = (f'<row PostId="{post}" VoteTypeId="{kind}" {day}/>' for post, kind in votes)
    write("Posts.xml", f"<posts>{''.join(post_rows)}</posts>")
    write("Votes.xml", f"<votes>{''.join(vote_rows)}</votes>")
    log = read(tmp_path)
    assert rows(log, "item", "action", "time") == [("1", "up", 86400)]
    assert rows(log, "item", "action", of="answer_votes") == [("1", "down")]
    assert log.items.attributes["Title"].to_list() == ["A & B"]
    assert {name: total.tolist() for name, total in log.totals.items()} == {"views": [9]}
    assert log.notes[0].count("1 vote ") == 3


def test_a_dump_cannot_declare_entities(write, tmp_path):
    write("Posts.xml", '<!DOCTYPE posts [<!ENTITY a "aaaa">]><posts><row Title="&a;"/></posts>')
    write("Votes.xml", "<votes/>")
    with pytest.raises(InputError, match="DOCTYPE"):
        read(tmp_path)


def test_any_other_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a Stack Exchange dump"):
        read(tmp_path)


def test_votes_in_a_real_dump_add_up_to_its_scores(real_data):
    log = read(real_data / "stackexchange-bicycles-meta")
    grades = log.feedback.grades(log.events.action, None)
    net = np.bincount(log.events.item, grades, len(log.items))
    assert net.tolist() == log.items.attributes["Score"].to_list()
    answers = np.bincount(log.answers.item, minlength=len(log.items))
    assert answers.tolist() == log.items.attributes["AnswerCount"].to_list()


def test_real_votes_on_deleted_posts_are_counted(real_data):
    assert "55,187 votes on deleted posts" in read(real_data / "stackexchange-travel").notes[0]


def test_real_ratings_with_titles(real_data):
    folder = real_data / "movietweetings"
    log = read(
        folder / "ratings.dat",
        columns="viewer,item,rating,time",
        items=folder / "movies.dat",
        item_columns="id,title,genres",
    )
    assert len(log.events) == 100_000
    assert log.items.attributes["title"][log.items.code("0002844")].startswith("Fantômas")


@pytest.mark.parametrize(
    ("path", "items", "approvals"),
    [("open-bandit/men.csv", 34, {"click"}), ("reddit/top-2013.csv", 3999, {"up"})],
)
def test_real_files_need_no_options(real_data, path, items, approvals):
    log = read(real_data / path)
    assert len(log.items) == items
    assert {action.name for action in log.feedback.used if action.grade > 0} == approvals
