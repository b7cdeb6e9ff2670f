import re
import sys
from pathlib import Path

import duckdb
import pytest
from turntrace_analysis import parquet
from turntrace_analysis.reading import files, workers

from tests.across.turns import FAILED, call, priced, saved, simple
from tests.cli.made import as_json, nanos, run, span

PAGE = (Path(__file__).parents[2] / "docs" / "python-and-sql.md").read_text("utf-8")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turns = [simple(n * 1000, 100, [("read", 20)], user="ann", release=41) for n in range(9)]
    slow = simple(9000, 900, cost=0.5, user="o'brien", release=42)
    return saved(tmp_path / "recording", [*turns, slow, call(slow[-1], "read", 9800, 9900, **FAILED)[::-1]])


def query(sql):
    with duckdb.connect() as connection:
        return connection.sql(sql).fetchall()


def test_the_manuals_queries_give_the_right_answers(folder):
    assert run("export", folder, "-o", "spans.parquet").stdout == "Wrote 40 spans of 10 turns to spans.parquet.\n"
    by_user, slowest, tools = map(query, re.findall(r"^```sql\n(.*?)^```", PAGE, re.M | re.S))
    assert by_user == [("o'brien", 1, 0.5), ("ann", 9, 0.09)]
    assert slowest[0] == ("llm_request", "m", 900)
    assert tools == [("read", "41", 9, 20, 0), ("read", "42", 1, 100, 1)]


def test_the_manual_lists_every_column():
    rows = PAGE.split("| Column |")[1].splitlines()
    assert [name for row in rows if row[:3] == "| `" for name in re.findall("`(.*?)`", row.split("|")[1])] == list(
        parquet.SCHEMA.names
    )


def test_sums_are_those_of_stats_when_several_processes_write_many_batches(folder, monkeypatch):
    root = span("interaction", 0, 100)
    agent = span("subagent", 0, 100, root, "a", {"turntrace.usage.input_tokens": 1000})
    nested = [
        root,
        agent,
        span("llm_request", 0, 50, agent, "m", priced()),
        span("llm_request", 5, 9, name="m", keys=priced()),
    ]
    saved(folder / "more", [nested, *(simple(n) for n in range(100))])
    monkeypatch.setattr(files, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(workers, "worth_starting", lambda size: 2)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 7)
    run("export", folder, "-o", "x.parquet")
    totals = as_json("stats", folder)
    sums = "count(*), count(DISTINCT turn_id), sum(input_tokens), sum(cost_usd), sum(own_ms) FILTER (turn_id NOTNULL)"
    usage = totals["usage"]
    expected = totals["spans"], totals["turns"], usage["input_tokens"], usage["cost_usd"], totals["duration_ms"]
    assert query(f"SELECT {sums}, min(epoch_ns(start)) FROM 'x.parquet'") == [pytest.approx((*expected, nanos(0)))]


def test_unknown_usage_is_null(folder):
    run("export", "-o", "x.parquet", spans=simple(cost=None))
    assert query("SELECT cost_usd, input_tokens, incomplete FROM 'x.parquet' WHERE model_calls") == [(None, None, True)]


def test_no_match_gives_a_table_without_rows(folder):
    assert "No turn has user=eve" in run("export", folder, "--where", "user=eve", "-o", "x.parquet").stderr
    assert query("SELECT count(turn_id) FROM 'x.parquet'") == [(0,)]


def test_a_failed_export_leaves_the_old_file_and_nothing_else(folder, tmp_path):
    Path("x.parquet").write_text("old")
    result = run("export", folder, "-o", "x.parquet", "--where", "nothing=1")
    assert result.exit_code == 2
    assert (Path("x.parquet").read_text(), sorted(path.name for path in tmp_path.iterdir())) == (
        "old",
        ["recording", "x.parquet"],
    )


@pytest.mark.parametrize(
    ("output", "message"), [("x.csv", "Did you mean x.parquet?"), ("no/x.parquet", "Cannot write")]
)
def test_an_output_that_cannot_be_written_is_refused(folder, output, message):
    assert message in run("export", folder, "-o", output).stderr


def test_without_pyarrow_it_names_the_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "extra `parquet`" in run("export", folder, "-o", "x.parquet").stderr
