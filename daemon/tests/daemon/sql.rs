//! SQL over HTTP and through `sigtag sql`.

use serde_json::{Value, json};
use sigtag_proto::Millis;
use sigtag_proto::time::rfc3339;

use crate::support::feed::{MINUTE, ago, latencies};
use crate::support::{Daemon, eventually, finish, stdout};

/// Two clusters with 30 minutes of data from the returned time.
fn fed(yaml: &str) -> (Daemon, Millis) {
    let (daemon, start) = (Daemon::configured(yaml, &["--manifest", "generic"]), ago(30));
    for (minute, cluster) in (0..=30).flat_map(|minute| [(minute, "a"), (minute, "b")]) {
        daemon.send(&format!("/api/v1/write?cluster={cluster}"), latencies(start + minute * MINUTE, minute > 20));
    }
    let last = format!("SELECT 1 FROM signals WHERE cluster = 'b' AND time = '{}'", rfc3339(start + 29 * MINUTE));
    eventually("the steps to close", || daemon.sql(&last).pop());
    (daemon, start)
}

#[track_caller]
fn assert_refused(daemon: &Daemon, sql: &str, cause: &str) {
    let (status, text) = daemon.try_sql(sql);
    assert!(status == 400 && text.contains(cause), "{sql:.200}: {status} {text:.300}");
}

#[test]
fn every_table_reads_and_pushed_filters_keep_the_right_rows() {
    let (daemon, start) = fed("");
    for table in
        "signals baselines tags incidents reports instances sources log_events slow_queries top_sql events".split(' ')
    {
        daemon.sql(&format!("SELECT * FROM {table}"));
        assert!(daemon.sql(&format!("DESCRIBE {table}")).iter().any(|column| column["column_name"] == "cluster"));
        assert!(daemon.sql("SHOW TABLES").iter().any(|row| row["table_name"] == table));
    }
    let [ten, twenty] = [10, 20].map(|minute| rfc3339(start + minute * MINUTE));
    for (condition, rows) in [
        (format!("cluster = 'a' AND signal = 'latency' AND time = '{ten}'"), 4),
        (format!("time BETWEEN '{ten}' AND '{twenty}'"), 88),
        (format!("'{ten}' < time AND time < '{twenty}' AND 'b' = cluster"), 36),
        (format!("time <= '{ten}' AND time > now() - INTERVAL '1 day' AND cluster IN ('a', 'b')"), 88),
        (format!("time = '{ten}' AND (cluster = 'a' OR instance = 'node-1')"), 5),
        (format!("time = '{ten}' AND cluster <> 'a' AND signal LIKE 'lat%'"), 4),
        ("cluster = 'a' AND cluster = 'b'".to_owned(), 0),
        ("cluster = 'absent'".to_owned(), 0),
    ] {
        assert_eq!(
            daemon.sql(&format!("SELECT count(*) n FROM signals WHERE {condition}"))[0]["n"],
            rows,
            "{condition}"
        );
    }
    let behind = daemon.sql("SELECT value, expected FROM baselines WHERE instance = 'node-2' AND baseline = 'peer_nodes' ORDER BY time DESC");
    assert!(
        behind[0]["value"] == 90.0 && (10.0..10.3).contains(&behind[0]["expected"].as_f64().unwrap()),
        "{behind:?}"
    );

    let (_, joined) = daemon.try_sql("SELECT * FROM (SELECT 1 v) a, (SELECT NULL v) b");
    assert_eq!(
        serde_json::from_str::<Value>(&joined).unwrap(),
        json!({ "columns": ["v", "v_2"], "rows": [{ "v": 1, "v_2": null }] })
    );
    assert_eq!(daemon.try_sql("SELECT 1 x WHERE false").1, r#"{"columns":["x"],"rows":[]}"#);
}

#[test]
fn the_documented_queries_run() {
    let (daemon, _) = fed("");
    let page = std::fs::read_to_string(crate::support::repository().join("docs/sql.md")).unwrap();
    let queries: Vec<_> = page.split("```sql").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(queries.len() >= 4);
    queries.into_iter().for_each(|sql| drop(daemon.sql(sql)));
    for table in daemon.sql("SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'") {
        let table = table["table_name"].as_str().unwrap();
        let row = page.lines().find(|line| line.starts_with(&format!("| `{table}` |"))).unwrap();
        for column in daemon.sql(&format!("DESCRIBE {table}")) {
            assert!(row.contains(&format!("`{}`", column["column_name"].as_str().unwrap())), "{table}: {column}");
        }
    }
}

#[test]
fn nothing_writes_sets_or_touches_a_file() {
    let daemon = Daemon::start(&[]);
    let [source, target] =
        ["source.csv", "target.csv"].map(|name| daemon.folder.path().join(name).display().to_string());
    std::fs::write(&source, "a\n1\n").unwrap();
    for sql in [
        "DROP TABLE signals",
        "DELETE FROM signals",
        "UPDATE signals SET value = 0",
        "INSERT INTO signals SELECT * FROM signals",
        "EXPLAIN ANALYZE INSERT INTO signals SELECT * FROM signals",
        "CREATE TABLE t AS SELECT 1",
        "CREATE VIEW v AS SELECT 1",
        "SELECT 1 INTO t",
        "EXPLAIN ANALYZE SELECT 1 INTO t",
        "SET datafusion.runtime.memory_limit = '100G'",
        "PREPARE p AS SELECT 1",
        &format!("COPY (SELECT 1) TO '{target}'"),
        &format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{source}'"),
    ] {
        assert_refused(&daemon, sql, "read-only");
    }
    assert_refused(&daemon, "SELECT 1; DROP TABLE signals", "single SQL statement");
    assert_refused(&daemon, &format!("SELECT * FROM '{source}'"), "not found");
    assert!(!std::path::Path::new(&target).exists());
    assert_eq!(daemon.sql("SELECT * FROM signals"), [Value::Null; 0]);
    assert_eq!(daemon.post("/api/v1/sql", "SELECT 1").0, 400);
}

#[test]
fn a_runaway_query_is_stopped_and_frees_its_turn() {
    let (daemon, _) = fed("sql: {timeout_seconds: 8, max_rows: 1000, memory_bytes: 20000000, max_concurrent: 1}");
    let product = "signals a, signals b, signals c, signals d, signals e";
    assert_refused(
        &daemon,
        "WITH pairs AS (SELECT a.value + b.value AS v FROM signals a, signals b) SELECT sum(sin(x.v * y.v)) FROM pairs x, pairs y",
        "timeout_seconds",
    );
    assert_refused(&daemon, "SELECT a.value FROM signals a, signals b", "max_rows");
    assert_refused(&daemon, &format!("SELECT * FROM {product} ORDER BY a.value + e.value"), "memory_bytes");

    for call in
        ["repeat('x', 2000000000)", "lpad('x', 2000000000)", "array_repeat(1, 2000000000)", "string_agg('x', 'y')"]
    {
        assert_refused(&daemon, &format!("SELECT {call}"), "Invalid function");
    }
    assert_refused(&daemon, "SELECT * FROM generate_series(1, 10000000000)", "not found");
    assert_refused(
        &daemon,
        "WITH RECURSIVE r AS (SELECT 1 n UNION ALL SELECT n FROM r) SELECT max(n) FROM r",
        "Recursive",
    );
    let doubling: String =
        (1..40).map(|level| format!(", t{level} AS (SELECT s || s AS s FROM t{})", level - 1)).collect();
    assert_refused(
        &daemon,
        &format!("WITH t0 AS (SELECT 'x' s){doubling} SELECT length(s) FROM t39"),
        "very large values",
    );
    assert_refused(&daemon, &format!("SELECT 1{}", "+1".repeat(8000)), "too long");
    assert_eq!(
        daemon.sql("SELECT cluster || '/' || instance AS name FROM signals ORDER BY 1 LIMIT 1"),
        [json!({ "name": "a/node-0" })]
    );
}

#[test]
fn the_command_prints_text_that_stays_text() {
    let daemon = Daemon::start(&[]);
    let sql = r#"SELECT '=1+1' AS "@name", -2 AS n, 1.0 / 3 AS third, chr(27) || '[2J' AS clear, NULL AS nothing"#;
    let print = |output| stdout(&mut daemon.cli(&["sql", "--output", output, sql]));
    assert_eq!(print("csv"), "'@name,n,third,clear,nothing\n'=1+1,-2,0.3333333333333333,\\u{1b}[2J,\n");
    assert_eq!(print("table").lines().last(), Some("=1+1   -2  0.333333  \\u{1b}[2J"));
    assert_eq!(serde_json::from_str::<Value>(&print("json")).unwrap()["rows"][0]["clear"], "\u{1b}[2J");

    let mistake = finish(&mut daemon.cli(&["sql", "SELECT valu FROM signals"]));
    assert!(mistake.code == Some(1) && mistake.stderr.contains("value"), "{}", mistake.stderr);
}
