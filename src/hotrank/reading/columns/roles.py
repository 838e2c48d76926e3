"""What a column's header says that it holds."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from hotrank.errors import InputError
from hotrank.log.feedback import STOCK_ACTIONS
from hotrank.reading.options import Columns
from hotrank.wording import listed, plural, suggest

SKIP = "_"
_CREATED = "created createdat createdutc createdon creationdate createtime datecreated"
_SPELLINGS = {
    "item": "item useridb itemid postid movieid productid articleid storyid questionid videoid "
    "threadid topicid bookid songid trackid listingid contentid sku asin tconst 商品id "
    "商品编号 post movie product article id 编号 商品",
    "viewer": "viewer userida viewerid userid uid voterid visitorid customerid memberid 用户id "
    "user voter visitor customer member username 用户",
    "action": "action event eventtype actiontype votetype vote 行为",
    "rating": "rating stars 评分",
    "time": f"time timestamp ts datetime eventtime votedat ratedat {_CREATED} date 时间 日期",
    "position": "position pos",
    "round": "round",
    "created": f"{_CREATED} published publishedat posted postedat 创建时间 发布时间",
    "updated": "updated updatedat lastactivity lastactivitydate 更新时间",
    "votes": "votes ratings reviews count 评价数",
    "net": "net netvotes points votes",
    "mean": "mean average avg meanrating averagerating avgrating voteaverage rating stars 评分",
    "views": "views 浏览量",
    "answers": "answers",
    "answer_score": "answerscore",
    "parent": "parent parentid",
    "rank": "rank",
}
# Each role's spellings, the likeliest first.
SPELLINGS = {role: words.split() for role, words in _SPELLINGS.items()}
_LABELS = ("title", "name")
_STAR = re.compile(
    r"(?:(?:stars?|ratings?)[ _-]*)?(\d{1,2}(?:\.[05])?|one|two|three|four|five|[一二三四五])"
    r"(?:[ _-]*(?:stars?|[星★*]级?)(?:[ _-]*(?:count|ratings|reviews|votes|数))?)?"
)
# num_reviews and review_count are both `reviews`. Comments are left out: a forum's export has
# their number beside its votes, and does not mean them as approvals.
_COUNTABLE = (
    "(up|down|upvote|downvote|like|dislike|click|impression|view|vote|rating|review|answer)"
)
_COUNT_OF = re.compile(
    rf"(?:num|number|no|nb?|total)(?:of)?{_COUNTABLE}s|{_COUNTABLE}s?(?:count|total)"
    r"|(?:thumbs|votes)(up|down)(?:count)?"
)
_NUMERALS = {
    word: str(number)
    for words in (("one", "two", "three", "four", "five"), "一二三四五")
    for number, word in enumerate(words, 1)
}


def key(header: str) -> str:
    """A header without its letter case and punctuation; a star's count is `5 star`."""
    folded = unicodedata.normalize("NFKC", header).casefold().strip()
    if star := _STAR.fullmatch(folded):
        return f"{float(_NUMERALS.get(star[1], star[1])):g} star"
    plain = re.sub(r"[\W_]+", "", folded)
    counted = _COUNT_OF.fullmatch(plain)
    return f"{counted[counted.lastindex or 0]}s" if counted else plain


def stars(name: str) -> float | None:
    """The rating that the column with this key counts."""
    return float(name.removesuffix(" star")) if name.endswith(" star") else None


def count_key(action: str) -> str:
    """The key of the column that counts an action, such as `ups`."""
    return plural(key(action))


@dataclass(frozen=True)
class Naming:
    """What the user said of a source's columns, in the option called `option`."""

    option: str
    id_roles: tuple[str, ...]  # the roles that can identify a row
    every: tuple[str, ...] = ()  # a name for each column of a file with no header
    chosen: Mapping[str, str] = field(default_factory=dict)  # role by header

    @classmethod
    def parse(cls, columns: Columns | None, option: str, *id_roles: str) -> Self:
        if isinstance(columns, Mapping):
            return cls(option, id_roles, chosen={name: role for role, name in columns.items()})
        parts = columns.split(",") if isinstance(columns, str) else list(columns or ())
        pairs = [[side.strip() for side in part.split("=", 1)] for part in parts]
        if all(len(pair) == 1 and pair[0] for pair in pairs):
            return cls(option, id_roles, every=tuple(name for (name,) in pairs))
        chosen = {pair[-1]: pair[0] for pair in pairs if len(pair) == 2 and all(pair)}
        if len(chosen) < len(pairs):
            raise InputError(
                f"{option}: cannot read {columns!r}. Give some columns one role each, as in "
                "item=post,time=at, or name them all in order, as in viewer,item,_,time."
            )
        return cls(option, id_roles, chosen=chosen)

    @property
    def id_words(self) -> list[str]:
        """The spellings of the id column, the likeliest first."""
        words = [word for role in self.id_roles for word in SPELLINGS[role]]
        if len(self.id_roles) == 1:
            return words
        # In a log, `id` may number the rows. In a table of items or viewers it beats a name.
        return sorted(words, key=lambda word: word != words[0] and not word.endswith("id"))

    def is_header(self, row: Sequence[str]) -> bool:
        """Whether a row names the id column or, where every name is given, repeats most of them."""
        keys = [key(cell) for cell in row if cell and (not self.every or not cell.isdigit())]
        if not self.every:
            return not {*self.id_words, *map(key, self.chosen)}.isdisjoint(keys)
        known = {*map(key, self.every), *(word for words in SPELLINGS.values() for word in words)}
        return 2 * sum(name in known for name in keys) >= len(keys) > 0 and not has_numbers(row)


def has_numbers(row: Sequence[str]) -> bool:
    """Whether a row looks like data: a header holds no numbers, unless they name stars."""
    numbers = [cell for cell in row if re.fullmatch(r"-?[\d.,]+", cell)]
    return len(numbers) == 1 or not all(map(_STAR.fullmatch, numbers))


class Roles:
    """Hands out a table's columns by role, each at most once."""

    def __init__(
        self, source: str, headers: Sequence[str], naming: Naming, actions: Iterable[str] = ()
    ) -> None:
        self.source, self.headers, self.naming = source, headers, naming
        self.taken: dict[str, str] = {}  # header by role
        self.renamed: dict[str, str] = {}
        self.keys = {header: key(header) for header in headers}  # of the columns still free
        if naming.every:
            self.keys = {header: self.keys[header] for header in headers if header[0] != SKIP}
        names = [*(action.name for action in STOCK_ACTIONS), *actions]
        known = list(dict.fromkeys([*SPELLINGS, "id", *_LABELS, *names, *map(count_key, names)]))
        self._chosen = {self._choose(name, role, known) for name, role in naming.chosen.items()}

    def _choose(self, name: str, role: str, known: Sequence[str]) -> str:
        option = self.naming.option
        alike = (header for header in self.headers if key(header) == key(name))
        header = name if name in self.headers else next(alike, None)
        if header is None:
            raise InputError(
                f"{self.source} has no column {name!r}, which {option} names. "
                + suggest(name, self.headers)
            )
        if role == SKIP:
            self.keys.pop(header, None)
        elif key(role) in map(key, known) or stars(key(role)) is not None:
            self.keys[header] = key(role)
        else:
            raise InputError(
                f"{option}: {role!r} is not a role; write ROLE=HEADER. {suggest(role, known)}"
            )
        if role in _LABELS and role not in self.headers:
            self.renamed[header] = role
        return header

    def is_guessed(self, header: str) -> bool:
        return not self.naming.every and header not in self._chosen

    def find(self, role: str, spellings: Sequence[str] = ()) -> str | None:
        """The free column that fits a role best; the user's own choice comes first."""
        words = spellings or SPELLINGS[role]
        ranked = sorted(
            (header not in self._chosen, words.index(name), header)
            for header, name in self.keys.items()
            if name in words and (spellings or header not in self._chosen or name == words[0])
        )
        if len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]:
            raise InputError(
                f"{self.source}: the columns {ranked[0][2]!r} and {ranked[1][2]!r} could both be "
                f"{role}. Choose one with {self.naming.option} {role}=HEADER."
            )
        return ranked[0][2] if ranked else None

    def take(self, role: str, spellings: Sequence[str] = ()) -> str | None:
        header = self.find(role, spellings)
        if header is not None:
            self.taken[role] = header
            del self.keys[header]
        return header

    def take_id(self) -> str:
        role, option = self.naming.id_roles[0], self.naming.option
        if header := self.take(role, self.naming.id_words):
            return header
        example = "viewer,item,_,time" if len(self.naming.id_roles) == 1 else "id,name,_"
        raise InputError(
            f"{self.source} has no {role} column: its columns are {listed(self.headers)}. Say "
            f"which it is with {option} {role}=HEADER or, if the file has no header, name every "
            f"column in order, as in {option} {example}."
        )

    def describe(self) -> str:
        """The columns that were taken, as `--columns` would name them, and those left free."""
        pairs = sorted(self.taken.items(), key=lambda pair: self.headers.index(pair[1]))
        taken = (name if key(name) == key(role) else f"{role}={name}" for role, name in pairs)
        return ", ".join(taken) + (
            f"; attributes {listed(list(self.keys), 6)}" if self.keys else ""
        )
