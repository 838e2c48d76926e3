"""A message names an option as the interface in use spells it."""

import pickle

import pytest

import hotrank

VOTES = "item,action,time\na,up,1700000000\nb,up,1700000100\n"


def test_an_error_names_a_keyword_in_python_and_a_flag_in_a_command(run, write):
    path = write("days.csv", "item,time\na,01/02/2024\n")
    with pytest.raises(hotrank.InputError, match='date_order="dmy"') as caught:
        hotrank.rank(path)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert "--date-order dmy" in run("rank", path).err


def test_so_does_a_note(run, write):
    path = write("votes.csv", VOTES)
    assert "`now` moves" in " ".join(hotrank.rank(path, now=1700000050).notes)
    assert "--now moves" in run("rank", path, "--now", "1700000050").err


def test_advice_is_quoted_for_the_shell(run, write):
    path = write("odd.csv", "item,how good; rm\na,1\na,2\n")
    assert "--columns 'rating=how good; rm'" in run("rank", path).err


def test_a_users_text_is_not_taken_for_an_option(run, write):
    path = write("votes.csv", VOTES + "c,--scale \ufdd0now\ufdd3,1700000200\n")
    assert r"'--scale \ufdd0now\ufdd3'" in run("rank", path).err
