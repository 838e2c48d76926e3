"""The words that headers are made of, and what each says of its column."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache


class Sense(Enum):
    """What a word in a header refers to."""

    THING = auto()  # what is usually ranked
    MAKER = auto()  # ranked only where nothing finer is named
    PERSON = auto()
    AUTHOR = auto()  # a viewer in a log, and a maker in a table of items
    OCCASION = auto()  # what a row of a log belongs to
    ID = auto()
    NAME = auto()
    LINK = auto()
    RATING = auto()
    MEAN = auto()
    VOTE = auto()
    COUNT = auto()
    NET = auto()
    UP = auto()
    DOWN = auto()
    AUDIENCE = auto()
    QUANTITY = auto()
    ACTION = auto()
    TIME = auto()
    PUBLISHED = auto()
    DETAIL = auto()  # says nothing of how well an item is liked


# Within a sense, the likeliest word is first.
_WORDS = {
    Sense.THING: "item sku asin isbn upc ean product stock post movie film book song track game "
    "app video article story question recipe beer wine business restaurant hotel listing course "
    "podcast anime manga page repo repository package place venue poi news show episode series "
    "tweet photo image ad offer deal job coupon drug dish talk paper dataset model project goods "
    "merchandise content doc document thread topic joke music attraction asset work idea "
    "application program plugin extension clip media resource lesson tconst",
    Sense.MAKER: "album artist band channel brand merchant shop store seller vendor company "
    "airline publisher developer winery brewery host owner category subreddit description",
    Sense.PERSON: "user customer viewer voter visitor member person reviewer rater buyer client "
    "account profile listener reader player shopper guest student learner critic taster cust "
    "consumer uid email nickname steam device cookie session ip",
    Sense.AUTHOR: "author",
    Sense.OCCASION: "order invoice transaction basket receipt bill row index record log line "
    "request trip booking sale purchase interaction unnamed serial sl sr",
    Sense.ID: "id code key uuid guid no nr number num ref identifier hash",
    Sense.NAME: "name title headline label",
    Sense.LINK: "url uri link permalink slug path href",
    Sense.RATING: "rating star score overall rate grade recommended recommend recommendation "
    "metascore satisfaction",
    Sense.MEAN: "average avg mean aggregate weighted",
    Sense.VOTE: "vote rated scored voted review rater voter reviewer",
    Sense.COUNT: "count cnt total tot num number no nb n sum amount",
    Sense.NET: "net point karma score",
    Sense.UP: "up upvote like liked positive thumbsup clicked converted purchased bought accepted",
    Sense.DOWN: "down downvote dislike disliked negative thumbsdown",
    Sense.AUDIENCE: "sold sale stream download install play playcount listen listener scrobble "
    "subscriber enrolled enrollment student member stargazer star favorite favourite fav love "
    "clap kudos backer follower fan wishlist bookmark save order purchase view pageview visit "
    "visitor hit read reader watcher watched share retweet reaction popularity checkin owner "
    "user session click",
    Sense.QUANTITY: "quantity qty unit play playcount listen",
    Sense.ACTION: "action event behavior behaviour interaction activity reaction feedback "
    "sentiment verdict opinion",
    Sense.TIME: "timestamp time datetime date ts at utc epoch unix dt",
    Sense.PUBLISHED: "published publish created posted submitted",
    Sense.DETAIL: "rank ranking position year month day hour minute week weekday age price cost "
    "discount tax fee revenue profit size length duration runtime version ver level tier type "
    "group class country region state city zip postal latitude longitude lat lon os platform "
    "browser environment source gender sex language helpful helpfulness useful funny cool per "
    "percent percentage pct ratio comment reply answer color colour text verified season dow ms "
    "sec second department division genre parent available inventory last timezone zone offset",
}
_SENSES: dict[str, set[Sense]] = {}
for _sense, _words in _WORDS.items():
    for _word in _words.split():
        _SENSES.setdefault(_word, set()).add(_sense)

_TRANSLATIONS = {
    "item": "商品 产品 物品 상품 artikel produkt producto produto produit articulo prodotto товар",
    "movie": "电影 影片 영화 映画 pelicula filme фильм",
    "book": "图书 书籍 buch libro livre livro книга",
    "video": "视频",
    "song": "歌曲",
    "user": "用户 顾客 客户 会员 买家 ユーザー kunde kunden benutzer nutzer usuario cliente "
    "utilisateur utente пользователь",
    "order": "订单 bestellung pedido commande заказ",
    "id": "编号 编码 货号 nummer codigo код",
    "row": "序号",
    "name": "名称 标题 片名 书名 歌名 名 제목 명 タイトル titel titulo titre titolo "
    "nombre nome nom название",
    "url": "链接 网址",
    "ratings count": "评价人数 评分人数 评价数 评论人数 点评数 レビュー数 bewertungen avaliacoes "
    "valoraciones avis",
    "rating": "评分 打分 평점 별점 星级 评级 評価 bewertung sterne puntuacion "
    "calificacion valoracion nota avaliacao оценка рейтинг",
    "votes": "votos stimmen голоса",
    "average": "平均 durchschnitt promedio moyenne",
    "likes": "点赞 赞同",
    "favorites": "收藏",
    "sales": "销量 付款人数 ventas vendas ventes",
    "plays": "播放",
    "views": "浏览 阅读 观看 조회수 관객수 aufrufe просмотры",
    "downloads": "下载",
    "quantity": "数量 menge anzahl cantidad quantidade quantite quantita количество",
    "action": "行为 aktion accion",
    "time": "时间 日期 日時 날짜 datum zeit fecha дата",
    "rank": "排名 排行 순위 rang platz",
    "price": "价格 单价 金额 preis precio preco prix цена",
    "year": "年份 jahr",
    "category": "类型 类别 分类 类目",
}
_ENGLISH = {word: english for english, words in _TRANSLATIONS.items() for word in words.split()}
# Chinese and Japanese put no spaces between words.
_UNSPACED = re.compile(
    "|".join(sorted((w for w in _ENGLISH if w > "\u3000"), key=len, reverse=True))
)
_FILLERS = {
    "of",
    "the",
    "by",
    "is",
    "in",
    "de",
    "do",
    "da",
    "du",
    "s",
    "it",
    "en",
    "cn",
    "ind",
    "flag",
}


@lru_cache(maxsize=4096)
def words_of(header: str) -> tuple[str, ...]:
    """A header's words, in English and in lower case.

    >>> words_of("usersRated"), words_of("beer_beerid"), words_of("商品编号")
    (('users', 'rated'), ('beer', 'beer', 'id'), ('item', 'id'))
    """
    text = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", header).replace("#", " no "))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text).casefold()
    text = re.sub(r"(?<![a-z])(number|num|no)[\W_]+of(?![a-z])", "count", text)
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    tokens = re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", unaccented))
    parts = (part for token in tokens if token not in _FILLERS for part in _unglued(token))
    return tuple(word for part in parts for word in _ENGLISH.get(part, part).split())


def _unglued(token: str) -> tuple[str, ...]:
    """Split two words that were run together, as in `usersrated` and `beerid`."""
    if _is_known(token):
        return (token,)
    halves = [(token[:cut], token[cut:]) for cut in range(2, min(len(token) - 1, 20))]
    known = [(head, tail) for head, tail in halves if _is_known(head)]
    # A long word is seldom the start of another by chance.
    long = [(head, tail) for head, tail in known if len(head) > 6 and len(tail) > 3]
    if found := [(head, tail) for head, tail in known if _is_known(tail)] or long:
        return found[0]
    is_id = token.endswith("id") and not token.endswith(("paid", "valid", "grid", "oid", "acid"))
    return (token[:-2], "id") if is_id and len(token) > 4 else (token,)


def _is_known(word: str) -> bool:
    return singular(word) in _SENSES or word in _ENGLISH


def singular(word: str) -> str:
    """A known word without its plural ending; any other as it is."""
    stems = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return next((stem for stem in stems if stem in _SENSES), word)


def senses_of(word: str) -> set[Sense]:
    return _SENSES.get(singular(word), set())


def precedence(header: str, sense: Sense) -> int:
    """How likely a header's best word of this sense is to be the one wanted; 0 is likeliest."""
    order = _WORDS[sense].split()
    words = [singular(word) for word in words_of(header)]
    return min((order.index(word) for word in words if word in order), default=len(order))


def is_name(header: str) -> bool:
    """Whether a column names its items, which unlike an id need not tell them apart."""
    senses = [senses_of(word) for word in words_of(header)]
    is_spelt = not {"item", "sku", "asin", "isbn", "tconst"}.isdisjoint(words_of(header))
    is_id = any(each & {Sense.ID, Sense.LINK} for each in senses)
    return any(Sense.NAME in each for each in senses) or not (is_id or is_spelt)
