import sys
import time

from hotrank.progress import track


def test_slow_work_shows_a_bar_at_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for pause in track([1.1, 0], "Comparing"):
        time.sleep(pause)
    assert "Comparing:  50%" in capsys.readouterr().err
