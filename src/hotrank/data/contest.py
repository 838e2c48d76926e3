"""The columns of the Jiayuan contest's profile files, which may come with no header."""

PROFILE_COLUMNS = (
    "uid", "sex", "register_time", "last_login", "birth_year", "birthday", "work_location",
    "work_sublocation", "status", "login_count", "ms_mobile", "education", "house", "auto",
    "marriage", "children", "industry", "privacy", "level", "nation", "height", "income", "avatar",
    "belief", "match_min_age", "match_max_age", "match_min_height", "match_max_height",
    "match_certified", "match_marriage", "match_education", "match_edu_more_than", "match_avatar",
    "match_work_location", "match_work_sublocation",
)  # fmt: skip
