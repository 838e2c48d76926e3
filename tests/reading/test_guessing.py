"""Strangers' files: the roles that are guessed, and the advice where a guess is not safe."""

import random
import re

import pytest

import hotrank
from hotrank import InputError
from tests.logs import scores


def table(spec, *, is_log):
    """CSV for a spec of HEADER:KIND pairs. In a log, 30 items recur; otherwise none does."""
    headers, kinds = zip(*(column.split(":") for column in spec.split(",")), strict=True)
    each, lines = random.Random(1), [",".join(headers)]
    for row in range(300):
        item = int(30 * each.random() ** 2) if is_log else row
        own = random.Random(item)
        cells = {
            "id": 1000 + 7 * item,
            "code": f"X{item}Z",
            "name": f"Thing number {item}",
            "maker": own.choice(["Ash", "Elm", "Oak"]),
            "year": own.randint(1990, 2020),
            "mean": round(own.uniform(2.5, 5), 1),
            "class": own.randint(1, 5),
            "total": int(own.lognormvariate(6, 2)),
            "row": row + 1,
            "order": row // 3,
            "user": f"u{each.randrange(200)}",
            "few": each.randint(1, 5),
            "many": int(each.expovariate(0.1)),
            "flag": each.choice(["True", "False"]),
            "sign": each.choice([1, 1, -1]),
            "verdict": each.choice(["Recommended", "Not Recommended"]),
            "date": f"2024-0{each.randint(1, 9)}-1{each.randrange(10)}",
            "clock": "13:08",
        }
        lines.append(",".join(str(cells[kind]) for kind in kinds))
    return "\n".join(lines)


def roles(log):
    return set(re.search(r"\((.*?)(;|\):)", log.notes[0])[1].split(", "))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("OrderNo:order,StockCode:code,Qty:few", "item=StockCode, weight=Qty"),
        ("listenerID:user,bandID:id,weight:many", "viewer=listenerID, item=bandID, weight"),
        (
            "Id:row,cafe_name:name,ProfileName:user,Score:few,HelpfulVotes:many",
            "item=cafe_name, viewer=ProfileName, rating=Score",
        ),
        ("title:name,is_early_review:flag,opinion:verdict", "item=title, rating=opinion"),
        ("user:user,item:id,value:sign", "viewer=user, item, rating=value"),
        ("voter:user,post:id,vote:sign", "viewer=voter, item=post, rating=vote"),
        (
            "Hotel:name,Average_Score:mean,Number_of_Reviews:total,Guest_Score:few",
            "item=Hotel, rating=Guest_Score",
        ),
        ("film_id:id,user_id:user,star:few,like:many", "item=film_id, viewer=user_id, rating=star"),
        ("sku:code,weight:mean,date:date,time:clock", "item=sku, time=date"),
        ("Kunde:user,Artikel:name,Menge:few", "viewer=Kunde, item=Artikel, weight=Menge"),
        ("用户ID:user,电影名:name,评分:few", "viewer=用户ID, item=电影名, rating=评分"),
        ("app_id:id,recommended:flag,weighted_vote_score:few", "item=app_id, rating=recommended"),
        ("video_id:id,is_click:flag,is_like:flag", "item=video_id, click=is_click, like=is_like"),
        ("beer:name,rating:few,flavor_profiles:user", "item=beer, rating"),
        ("order_id:order,product_id:id,reordered:flag", "item=product_id"),
    ],
)
def test_a_logs_roles(load, spec, expected):
    assert roles(load(table(spec, is_log=True))) == set(expected.split(", "))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (
            "id:id,yearmade:year,average:mean,usersrated:total",
            "item=id, mean=average, votes=usersrated",
        ),
        ("id:id,title:name,num_points:total,num_comments:many", "item=id, net=num_points"),
        ("gameid:id,positive:total,negative:many", "item=gameid, positive, negative"),
        ("Rank:row,Name:name,Year:year,Downloads:total", "position=Rank, item=Name, net=Downloads"),
        ("Name:name,Stars:total,Forks:many", "item=Name, net=Stars"),
        (
            "Title:name,Star1:user,Star2:user,Score:mean,Votes:total",
            "item=Title, mean=Score, Votes",
        ),
        (
            "name:name,stars:class,review_score:mean,n_reviews:total",
            "item=name, mean=review_score, votes=n_reviews",
        ),
        ("name:name,rating:mean,members:total", "item=name, mean=rating, votes=members"),
        ("title:name,event:maker,rating:maker,views:total", "item=title, net=views"),
        (
            "sku:code,rating:mean,seller_rating_count:total,n_ratings:many",
            "item=sku, mean=rating, votes=n_ratings",
        ),
        ("video:code,bounce_rate:mean,plays:total", "item=video, net=plays"),
        ("id:id,title:name,game_id:class,user:user,views:total", "item=id, net=views"),
        ("Streamer:name,category:maker,followers:total", "item=Streamer, net=followers"),
    ],
)
def test_a_table_of_items_roles(load, spec, expected):
    assert roles(load(table(spec, is_log=False))) == set(expected.split(", "))


@pytest.mark.parametrize(
    ("spec", "is_log", "given", "advice"),
    [
        ("item:id,user:user,year:year,outcome:few", True, None, "rating=outcome"),
        ("id:row,gadget_id:id,user:user,stars:few", True, None, "item=gadget_id"),
        ("what:name,rank:row,year:year,tally:total", False, None, "net=tally"),
        ("_id:code,id:name,likes:total", False, None, "item=id"),
        ("a:id,b:user,c:few", True, "item=a", "item=a,rating=c"),
        ("item:maker,repo_name:name,stars:total", False, None, "item=repo_name,net=stars"),
    ],
)
def test_a_doubt_leads_with_the_whole_option(load, refusal, spec, is_log, given, advice):
    content = table(spec, is_log=is_log)
    offered = re.match(r'Try columns="(.*?)"\. ', refusal(content, columns=given))[1]
    assert offered.endswith(advice)
    assert len(set(scores(hotrank.rank(load(content, columns=offered))).values())) > 1


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("a:order,b:id,c:few,d:date", "viewer,item,rating,time"),
        ("a:user,b:date,c:maker,d:name", "viewer,time,_,item"),
        ("a:user,b:code,c:many", "viewer,item,weight"),
    ],
)
def test_a_file_with_no_header_is_told_its_columns(refusal, spec, advice):
    assert refusal(table(spec, is_log=True).partition("\n")[2]).startswith(
        f'Try columns="{advice}"'
    )


def test_a_rank_is_never_taken_for_a_rating(write):
    ranking = hotrank.rank(write("chart.csv", table("rank:row,song:name", is_log=False)))
    assert "the same score" in ranking.notes[-1]


def test_stack_exchanges_vote_types_are_advised_as_what_they_are(refusal):
    message = refusal("Id,PostId,VoteTypeId\n1,7,2\n2,7,3\n3,8,5\n")
    assert message.startswith('Try actions="2=1,3=-1,5=ignore"')


def test_numbers_are_read_as_pages_show_them(load, rows, refusal):
    log = load('name,rating,reviews\na,4.5 out of 5 stars,"1,204"\nb,4/5,1.5K\nc,NEW,0\n')
    assert rows(log, "item", "rating", "count") == [("a", 4.5, 1204), ("b", 4, 1500)]
    assert "line 3" in refusal("item,mean,votes\na,4/5,3\nb,4/10,3\n")


def test_namesakes_are_separate_items_and_regions_are_not(write):
    songs = "song,artist,streams\nHome,Ash,50\nHome,Elm,20\nAway,Oak,30\nBack,Oak,10\n"
    songs += "Out,Oak,5\nIn,Oak,1\n"
    assert hotrank.rank(write("songs.csv", songs), top=4).items == [
        "Home",
        "Away",
        "Home (2)",
        "Back",
    ]
    with pytest.raises(InputError, match="duplicates="):
        hotrank.read(
            write("sales.csv", "product,region,likes\nmug,N,5\nmug,S,6\ncap,N,2\ncap,S,9\n")
        )


def test_an_item_table_finds_its_own_id(write):
    reviews = write("reviews.csv", "appid,user,rating\n7,u,5\n8,u,1\n")
    apps = write("apps.csv", "appid,price\n7,2\n8,3\n")
    assert hotrank.rank(reviews, "column:price", items=apps).items == ["8", "7"]


def test_rows_of_another_kind_are_passed_over_but_a_slip_is_refused(load, refusal):
    assert "3 rows with no item" in load("item,user\na,u\n,u\n,v\n,w\n").notes[0]
    assert "line 3" in refusal("item,user\na,u\n,u\n")


def test_a_households_history_ranks_by_what_it_came_back_to(write):
    rows = [f"{'ab'[n % 2]},film {n}\n" for n in range(40)] + ["a,film 7\n", "b,film 7\n"] * 9
    rows += ["a,film 1\n"]
    assert hotrank.rank(write("seen.csv", "Profile Name,Title\n" + "".join(rows)))[0]["score"] == 19


def test_points_may_mark_thousands_in_a_guessed_count(load, rows):
    log = load("name;rating;members\na;6,5;95.081\nb;７;1.200\n")
    assert rows(log, "rating", "count") == [(6.5, 95081), (7, 1200)]


def test_prose_and_profiles_are_not_ranked_without_a_word(refusal):
    assert "no header names the item" in refusal("Terms\nAll rights\nare reserved\nhere\n")
    message = refusal(table("id:id,music:class,self_rated_wit:many", is_log=False))
    assert "That is a guess" in message
    assert "item=music" not in message
