"""What the reader and the learners know of the contest's files, which may have no header."""

from collections.abc import Sequence
from pathlib import PurePath

PROFILE_FILES = ("profile_m.txt", "profile_f.txt")
FILES = ("train.txt", "test.txt", *PROFILE_FILES)
PROFILE_COLUMNS = (
    "uid", "sex", "register_time", "last_login", "birth_year", "birthday", "work_location",
    "work_sublocation", "status", "login_count", "ms_mobile", "education", "house", "auto",
    "marriage", "children", "industry", "privacy", "level", "nation", "height", "income", "avatar",
    "belief", "match_min_age", "match_max_age", "match_min_height", "match_max_height",
    "match_certified", "match_marriage", "match_education", "match_edu_more_than", "match_avatar",
    "match_work_location", "match_work_sublocation",
)  # fmt: skip
_LOG_COLUMNS = ("USER_ID_A", "USER_ID_B", "ROUND", "ACTION")
_TEST_COLUMNS = ("USER_ID_A", "USER_ID_B", "REC_TIMES")

LAST_LOGIN, BIRTH_YEAR = "last_login", "birth_year"
# Ethnicity and religion are learned from only when they are asked for by name.
SENSITIVE = ("nation", "belief")
# A column with this prefix says what a member wishes of a partner, such as `match_min_age`.
WISH = "match_"
# The wishes that are named unlike their attribute, and those that a column widens to "or above".
WISH_SUBJECTS = {"certified": "level"}
WISH_OR_ABOVE = {"education": "match_edu_more_than"}
# The study's features beside popularity: each one's column, and the range in which it is true.
STUDY_FEATURES: dict[str, tuple[str, tuple[float, float] | None]] = {
    "active": (LAST_LOGIN, (0, 91.0)),  # days since the last login
    "demand": ("status", (1, 1)),
    "login count": ("login_count", None),
    "picture": ("avatar", (1, 1e30)),
}


def headers_for(source: str, row: Sequence[str]) -> Sequence[str]:
    """The headers that a contest file starting with this row lacks; none for any other file."""
    numeric = [cell.isdigit() for cell in row]
    if len(row) == len(PROFILE_COLUMNS) and numeric[0] and row[1] in ("f", "m"):
        return PROFILE_COLUMNS
    if numeric == [True, True, True, False] and row[3] in ("rec", "click", "msg"):
        return _LOG_COLUMNS
    if numeric == [True, True, True] and PurePath(source).name.startswith("test.txt"):
        return _TEST_COLUMNS
    return ()


def is_contest_file(headers: Sequence[str]) -> bool:
    """Whether these are the contest's columns, in which viewers and items are the same people."""
    names = {header.lower() for header in headers}
    return names >= {"user_id_a", "user_id_b"} or names >= set(PROFILE_COLUMNS)
