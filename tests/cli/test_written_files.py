"""What commands leave on disk."""

from collections import Counter

import pytest


@pytest.mark.parametrize(("form", "name"), [("json", "out.csv"), ("csv", "out.xlsx")])
def test_a_format_at_odds_with_the_files_name_is_refused(run, write, tmp_path, form, name):
    counts = write("counts.csv", "item,ups,downs\na,2,1\n")
    done = run("rank", counts, "--format", form, "-o", name)
    assert done.code != 0
    assert "disagree" in done.err
    assert not (tmp_path / name).exists()


def test_a_contest_split_holds_each_viewer_out_once_and_trains_on_the_rest(run, write, tmp_path):
    rows = [f"{viewer} {item} 1 rec" for viewer in range(1, 11) for item in (21, 22)]
    rows += [f"{viewer} 21 1 click" for viewer in range(1, 11)]
    train = write("all.txt", "\n".join(["USER_ID_A USER_ID_B ROUND ACTION", *rows]))
    times_held = Counter()
    for fold in range(1, 6):
        assert run("contest", "split", train, "--fold", fold, "-o", "fold").code == 0
        kept, asked = (
            (tmp_path / "fold" / name).read_text().splitlines()[1:]
            for name in ("train.txt", "test.txt")
        )
        held = {line.split()[0] for line in asked}
        assert sorted(kept) == sorted(row for row in rows if row.split()[0] not in held)
        times_held.update(held)
    assert times_held == {str(viewer): 1 for viewer in range(1, 11)}
