def test_the_demo_walks_from_a_log_to_sql_and_a_report(run, tmp_path):
    done = run("demo")
    assert done.code == 0
    assert all(words in done.out for words in ("To pass", "NDCG@10", "simulated"))
    assert "ORDER BY" in (tmp_path / "hotrank-demo/hot.sql").read_text("utf-8")
    assert "The lists, side by side" in (tmp_path / "hotrank-demo/report.html").read_text("utf-8")


def test_the_demo_leaves_other_peoples_folders_alone(run, write):
    log = write("events.csv", "precious")
    assert run("demo", "-o", ".").code == 2
    assert log.read_text() == "precious"
