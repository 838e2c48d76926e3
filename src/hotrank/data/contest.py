"""The columns of the Jiayuan contest's files, which may come with no header."""

from collections.abc import Sequence
from pathlib import PurePath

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
