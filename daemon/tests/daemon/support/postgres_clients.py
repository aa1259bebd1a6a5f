"""Uses the daemon at HOST:PORT as psycopg's and pg8000's users would. It has `latency` on clusters a and b."""

import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pg8000.dbapi
import pg8000.native
import psycopg

host, port = sys.argv[1].split(":")
at = datetime.fromisoformat(sys.argv[2])
NASTY = "it's \\ '; DROP TABLE signals; -- $1 é"

CASES = [
    ("SELECT count(*) FROM signals WHERE cluster = %s AND time = %s", ["a", at], [4]),
    ("SELECT count(*) FROM signals WHERE time = %s", [at.astimezone(timezone(timedelta(hours=8)))], [8]),
    ("SELECT count(*) FROM signals WHERE time = %s", [at.replace(tzinfo=None)], [8]),
    ("SELECT count(*) FROM signals WHERE time = %s", [f"{at:%F %H:%M}"], [8]),
    ("SELECT count(*) FROM signals WHERE cluster = ANY(%s) AND time = %s", [["b", 'x,"y'], at], [4]),
    ("SELECT count(*) FROM signals WHERE cluster = ANY(%s)", [[]], [0]),
    ("SELECT count(*) FROM signals WHERE value = ANY(%s) AND time = %s", [[90.0, 1.5], at], [2]),
    ("SELECT count(*) FROM signals WHERE value > %s AND value < %s AND time = %s", [50, 90.5, at], [2]),
    ("SELECT count(*) FROM signals WHERE value > %s AND time = %s", [Decimal("10000.5"), at], [0]),
    ("SELECT count(*) FROM signals WHERE value > %s AND time = %s", [Decimal("89.95"), at], [2]),
    ("SELECT min(time) FROM signals WHERE time > now() - %s AND time >= %s", [timedelta(1, 90), at], [at]),
    ("SELECT min(time) FROM signals WHERE time > now() - %s * INTERVAL '1 hour' AND time >= %s", [2, at], [at]),
    ("SELECT count(*) FROM signals WHERE time = to_timestamp(%s)", [int(at.timestamp())], [8]),
    ("SELECT percentile_cont(%s) WITHIN GROUP (ORDER BY value) FROM signals WHERE time = %s", [1.0, at], [90.0]),
    ("SELECT count(*) > 0 FROM signals WHERE time > %s", [date(2020, 1, 1)], [True]),
    ("SELECT instance FROM signals WHERE instance LIKE %s ORDER BY 1 LIMIT %s", ["%-3", 1], ["node-3"]),
    ("SELECT %s::text, %s::text IS NULL, NOT %s::boolean", [NASTY, None, False], [NASTY, True, True]),
    (
        """SELECT value, time - time + INTERVAL '90 seconds', row_number() OVER (), ARRAY[cluster], time::date, NULL
        FROM signals WHERE cluster = %s AND instance = 'node-2' AND time = %s""",
        ["a", at],
        [90.0, timedelta(seconds=90), 1, ["a"], at.astimezone(UTC).date(), None],
    ),
]


def check(who, run):
    for sql, parameters, row in CASES:
        try:
            rows = [list(own) for own in run(sql, parameters)]
        except (psycopg.Error, pg8000.dbapi.Error, pg8000.native.Error) as error:
            rows = error
        if rows != [row]:
            print(f"{who}: {sql} with {parameters}: {rows}")


with psycopg.connect(host=host, port=port, user="anyone", dbname="sigtag") as connection:
    check("psycopg", lambda sql, values: connection.execute(sql, values).fetchall())
    check("text", lambda sql, values: connection.execute(sql.replace("%s", "%t"), values, prepare=True).fetchall())
    check("binary", lambda sql, values: connection.execute(sql.replace("%s", "%b"), values, binary=True).fetchall())
    assert connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS
    for write in ["DELETE FROM signals WHERE value > %s", "SELECT %s INTO t", "EXPLAIN ANALYZE SELECT %s INTO t"]:
        try:
            connection.execute(write, [1])
            print(f"{write} was run")
        except psycopg.errors.ReadOnlySqlTransaction:
            connection.rollback()
    assert connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    with connection.transaction(), connection.transaction():
        assert [column.name for column in connection.execute("SELECT count(*), 1 AS n").description] == ["count", "n"]

connection = pg8000.dbapi.connect("anyone", host=host, port=int(port), database="sigtag")
cursor = connection.cursor()
check("pg8000", lambda sql, values: (cursor.execute(sql, values), cursor.fetchall())[1])
connection.commit()
connection.close()

with pg8000.native.Connection("anyone", host=host, port=int(port), database="sigtag") as connection:
    prepared = connection.prepare("SELECT count(*) FROM signals WHERE cluster = :cluster AND time = :at")
    assert [prepared.run(cluster=cluster, at=at) for cluster in ["a", "absent"]] == [[[4]], [[0]]]
    prepared.close()
