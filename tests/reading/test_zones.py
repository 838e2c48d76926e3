from datetime import datetime

import pytest

import hotrank
from tests.logs import events


@pytest.mark.parametrize("zone", ["-03:30", "-0930", "+05:45"])
def test_a_zones_minutes_take_the_sign_of_its_hours(zone):
    log = events(("a", f"Jan 31, 2024 18:00:00 {zone}"), columns="item time")
    expected = datetime.fromisoformat(f"2024-01-31T18:00:00{zone}").timestamp()
    assert hotrank.rank(log, "newest")[0]["score"] == expected
