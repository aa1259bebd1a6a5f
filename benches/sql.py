"""Asks sigtag and DuckDB the cookbook's questions. `benches/run sql` starts it, with a daemon and its files."""

import http.client
import json
import math
import re
import statistics
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import psycopg

TASK, HTTP, POSTGRES, FOLDER, CLUSTER, NOW = sys.argv[1:]
STARTED = datetime.fromtimestamp(int(NOW), UTC)
RUNS = 7
RUNAWAY = "SELECT sum(sin(a.value * b.value)) FROM signals_now a, baselines b"

DAY = f"SELECT instance, time, value FROM signals WHERE cluster = '{CLUSTER}' AND signal = 'tikv_cpu' AND time > "
WITH_LIMITS = {
    "One signal's last day": (DAY + "now() - INTERVAL '1 day'", 20),
    "One signal's day, two weeks ago": (DAY + "now() - INTERVAL '15 days' AND time <= now() - INTERVAL '14 days'", 20),
    "The fleet's open tags": ("SELECT * FROM tags WHERE ended_at IS NULL", 100),
    "The fleet's latest values, summed up": (
        "SELECT cluster, count(*), max(time) AS through FROM signals_now GROUP BY cluster",
        100,
    ),
}


def cookbook() -> dict[str, str]:
    page = (Path(__file__).parent.parent / "docs/sql.md").read_text()
    deploy = f"{STARTED - timedelta(minutes=10):%F %T}"
    found = re.findall(r"^### ([^\n]+\?)\n.*?```sql\n(.*?)```", page, re.DOTALL | re.MULTILINE)
    return {name: sql.replace("'shop'", f"'{CLUSTER}'").replace("2026-05-21 14:00", deploy) for name, sql in found}


def open_duckdb() -> duckdb.DuckDBPyConnection:
    duck = duckdb.connect(config={"autoinstall_known_extensions": False})
    duck.execute("SET TimeZone = 'UTC'; SET parquet_metadata_cache = true")
    for table in (Path(FOLDER) / "memory").iterdir():
        files = [*table.iterdir(), *Path(FOLDER).glob(f"state/history/*/*/{table.name}/*.parquet")]
        duck.read_parquet([str(file) for file in files]).create_view(table.name)
    return duck


def by_duckdb(duck: duckdb.DuckDBPyConnection, sql: str) -> list[Any]:
    # As text, because its client needs a further package for times with a zone.
    return duck.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})").fetchall()


def by_http(connection: http.client.HTTPConnection, sql: str) -> Any:
    connection.request("POST", "/api/v1/sql", json.dumps({"sql": sql}))
    return json.load(connection.getresponse())


def is_same(ours: object, theirs: str | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    if isinstance(ours, datetime):
        return ours == datetime.fromisoformat(theirs)
    if isinstance(ours, float):
        return math.isclose(ours, float(theirs), rel_tol=1e-9)
    return str(ours) == theirs


def compare(postgres: psycopg.Connection[Any], duck: duckdb.DuckDBPyConnection) -> None:
    for name, sql in cookbook().items():
        fixed = sql.replace("now()", f"TIMESTAMPTZ '{STARTED:%F %T}'")
        ours, theirs = postgres.execute(fixed.encode()).fetchall(), by_duckdb(duck, fixed)
        if not ours or len(ours) != len(theirs) or not all(all(map(is_same, *rows)) for rows in zip(ours, theirs)):
            sys.exit(f"{name}\nsigtag: {ours[:5]}\nDuckDB: {theirs[:5]}")


def medians(*askers: Callable[[], object]) -> list[float]:
    """Milliseconds. They take turns, so that whatever else the machine does falls on all alike."""
    times: list[list[float]] = [[] for _ in askers]
    for _ in range(1 + RUNS):
        for own, ask in zip(times, askers):
            started = time.perf_counter()
            answer = ask()
            own.append(1000 * (time.perf_counter() - started))
            if isinstance(answer, dict) and "error" in answer:
                sys.exit(answer["error"])
    return [statistics.median(own[1:]) for own in times]


def report_delay() -> float:
    """The longest wait, in milliseconds, for an engine that is judging the live feed to hand out a report."""
    connection, waits, until = http.client.HTTPConnection(HTTP), [], time.monotonic() + 8
    while time.monotonic() < until:
        started = time.perf_counter()
        connection.request("GET", f"/api/v1/clusters/{CLUSTER}/report")
        json.load(connection.getresponse())["data_through"]
        waits.append(1000 * (time.perf_counter() - started))
        time.sleep(0.02)
    return max(waits)


def measure(postgres: psycopg.Connection[Any], duck: duckdb.DuckDBPyConnection) -> None:
    def by_postgres(sql: str) -> object:
        return postgres.execute(sql.encode(), prepare=False).fetchall()

    connection, targets = http.client.HTTPConnection(HTTP), []
    print(f"\nSQL, median ms of {RUNS}\n\n| Query | HTTP | PostgreSQL | DuckDB | Ratio |\n|---|---|---|---|---|")
    for name, (sql, limit) in (WITH_LIMITS | {name: (sql, 0) for name, sql in cookbook().items()}).items():
        *ours, theirs = medians(
            partial(by_http, connection, sql), partial(by_postgres, sql), partial(by_duckdb, duck, sql)
        )
        print(f"| {name} | {ours[0]:.1f} | {ours[1]:.1f} | {theirs:.1f} | {max(ours) / theirs:.2f}x |", flush=True)
        ratio = (f"SQL: {name}", "DuckDB", max(ours) / theirs, 2, "x")
        targets.append((f"SQL: {name}", "", max(ours), limit, " ms") if limit else ratio)

    calm, ended = report_delay(), []
    runaways = [
        threading.Thread(target=lambda: ended.append(by_http(http.client.HTTPConnection(HTTP), RUNAWAY)))
        for _ in range(2)
    ]
    for runaway in runaways:
        runaway.start()
    troubled = report_delay()
    for runaway in runaways:
        runaway.join()
    if not all("timeout_seconds" in answer.get("error", "") for answer in ended):
        sys.exit(f"the runaway queries did not run to the timeout: {ended}")
    print(f"\nThe longest wait for a report: {calm:.0f} ms, and beside two runaway queries {troubled:.0f} ms")
    targets.append(("SQL: the wait for a report, beside two runaway queries", "", troubled, 1000, " ms"))
    (Path(FOLDER) / "targets.json").write_text(json.dumps(targets))


with psycopg.connect(f"postgresql://bench@{POSTGRES}/sigtag", autocommit=True) as client:
    (compare if TASK == "compare" else measure)(client, open_duckdb())
