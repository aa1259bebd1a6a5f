//! SQL over HTTP and through `sigtag sql`.

use serde_json::{Value, json};
use sigtag_proto::Millis;

use crate::support::feed::{MINUTE, ago, latencies, rfc3339, write_request};
use crate::support::{Daemon, eventually, finish, stdout};

/// Two clusters with 30 minutes of data from the returned time.
pub fn fed(yaml: &str) -> (Daemon, Millis) {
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
        (format!("time = '{ten}' AND signal IN ('latency', 'x', 'y', 'z') AND instance = 'node-1'"), 2),
        (format!("cluster NOT IN ('a', 'x', 'y', 'z') AND (time = '{ten}' OR time = '{twenty}')"), 8),
        (format!("extract(epoch FROM time) = {} AND cluster = ANY('{{a,b}}')", start / 1000 + 600), 8),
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

    let latest = "SELECT instance, baseline, value, expected, low, high, change FROM";
    let stepped = format!(
        "{latest} baselines WHERE cluster = 'a' AND time = (SELECT max(time) FROM signals_now WHERE cluster = 'a')"
    );
    eventually("the latest step to be the same in both", || {
        let now = daemon.sql(&format!("{latest} baselines_now WHERE cluster = 'a' ORDER BY 1, 2"));
        (now.len() == 20 && now == daemon.sql(&format!("{stepped} ORDER BY 1, 2"))).then_some(())
    });

    let (_, joined) = daemon.try_sql("SELECT * FROM (SELECT 1 v) a, (SELECT NULL v) b");
    assert_eq!(
        serde_json::from_str::<Value>(&joined).unwrap(),
        json!({ "columns": ["v", "v_2"], "rows": [{ "v": 1, "v_2": null }] })
    );
    assert_eq!(daemon.try_sql("SELECT 1 x WHERE false").1, r#"{"columns":["x"],"rows":[]}"#);
}

#[test]
fn the_reference_of_columns_is_the_schemas() {
    let (daemon, path) = (Daemon::start(&[]), crate::support::repository().join("docs/reference/sql-tables.md"));
    let mut page =
        "# SQL tables\n\nThe columns of the [SQL](../sql.md) tables. This page is generated from the schema: \
        `SIGTAG_REWRITE=1 cargo test --workspace --test daemon reference_of_columns`.\n"
            .to_owned();
    let text = |cell: &Value| cell.as_str().unwrap().replace('<', "&lt;");
    for table in daemon.sql("SHOW TABLES") {
        let (name, about) = (text(&table["table_name"]), text(&table["description"]));
        page += &format!("\n## `{name}`\n\n{about}.\n\n| Column | Type | Holds |\n|---|---|---|\n");
        for column in daemon.sql(&format!("DESCRIBE {name}")) {
            let [name, kind, about] = ["column_name", "data_type", "description"].map(|key| text(&column[key]));
            assert!(!about.is_empty(), "{name}");
            page += &format!("| `{name}` | {kind} | {about} |\n");
        }
    }
    if std::env::var_os("SIGTAG_REWRITE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/reference/sql-tables.md is out of date: its head says what to run"
    );
}

#[test]
fn everyday_postgresql_gives_its_answers() {
    let daemon = Daemon::start(&[]);
    let time = "TIMESTAMPTZ '2026-05-21 22:30+08'";
    let lasted =
        format!("FROM (SELECT {time} - t AS d FROM unnest(ARRAY[TIMESTAMPTZ '2026-05-14 02:29:59.5']) t) AS q");
    for (query, answer) in [
        ("string_agg(n::text, ',' ORDER BY n DESC) FROM generate_series(1, 3) n", json!("3,2,1")),
        ("array_agg(DISTINCT n % 2 ORDER BY n % 2) FROM generate_series(1, 3) n", json!([0, 1])),
        ("percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 4) n", json!(2.5)),
        ("DISTINCT ON (n % 1) n FROM generate_series(1, 3) n ORDER BY n % 1, n DESC", json!(3)),
        ("n - lag(n) OVER (ORDER BY n) FROM unnest(ARRAY[1, 5]) n ORDER BY n DESC LIMIT 1", json!(4)),
        ("count(*) FROM generate_series('2026-05-21', '2026-05-22 00:00', '6 hours')", json!(5)),
        ("replace(lpad('7', 3, '0'), '0', repeat('#', 2)) || regexp_replace('a1', '\\d', '')", json!("####7a")),
        ("array_to_string(string_to_array('a,b', ','), concat_ws('', '-', 1))", json!("a-1b")),
        (&format!("extract(epoch FROM {time} - date_trunc('day', {time}))"), json!(52200.0)),
        (&format!("to_char({time} AT TIME ZONE 'Asia/Tokyo', 'YYYY-MM-DD HH24:MI')"), json!("2026-05-21 23:30")),
        (&format!("{time} - 1.5 * INTERVAL '1 day' + '1:05:00'::interval"), json!("2026-05-20T03:35:00Z")),
        ("ARRAY[2.7::int, -2.7::int, 2.7::numeric(5, 1)::int, 2.2::int]", json!([3, -3, 3, 2])),
        ("1e-12::numeric / 4", json!(2.5e-13)),
        ("to_timestamp('21.05.2026 14:00', 'DD.MM.YYYY HH24:MI')", json!("2026-05-21T14:00:00Z")),
        (&format!("to_char({time}, 'IYYY-IW FMDay TZ')"), json!("2026-21 Thursday +00:00")),
        ("INTERVAL '1 day' = INTERVAL '24 hours' AND INTERVAL '1 day -1 hour' < INTERVAL '23.5 hours'", json!(true)),
        (&format!("d > INTERVAL '7 days' AND d < INTERVAL '1 month' AND d > '179 hours' {lasted}"), json!(true)),
        (&format!("d BETWEEN INTERVAL '1 day' AND INTERVAL '8 days' {lasted}"), json!(true)),
        (&format!("count(*) {lasted} WHERE d < INTERVAL '1 day'"), json!(0)),
        (&format!("extract(epoch FROM least(d, INTERVAL '1 day')) {lasted}"), json!(86400.0)),
        (&format!("extract(epoch FROM 3 * d / 2) {lasted}"), json!(972_000.75)),
        (&format!("ARRAY[extract(day FROM d), extract(hour FROM d)] {lasted}"), json!([7, 12])),
        (&format!("d {lasted}"), json!("7 days 12 hours 0 mins 0.500000000 secs")),
        ("count(*) FROM generate_series(1, 9) a WHERE a IN (SELECT b * 2 FROM generate_series(1, 9) b)", json!(4)),
        (
            "count(*) FROM generate_series(1, 9) a WHERE NOT EXISTS (SELECT 1 FROM generate_series(1, 3) b WHERE a = b)",
            json!(6),
        ),
        ("count(b) FROM generate_series(1, 4) a LEFT JOIN generate_series(1, 4) b ON a < b", json!(6)),
    ] {
        let rows = daemon.sql(&format!("SELECT {query}"));
        assert_eq!(
            rows.iter().flat_map(|row| row.as_object().unwrap().values()).collect::<Vec<_>>(),
            [&answer],
            "{query}"
        );
    }
}

#[test]
fn a_mistake_is_named_without_the_engines_innards() {
    let daemon = Daemon::start(&[]);
    for (sql, cause) in [
        ("SELECT 'a' SIMILAR TO '%'", "use LIKE or ~"),
        ("SELECT date_trunc('day', now(), 'UTC')", "there is no function date_trunc("),
        ("SELECT t FROM incidents, unnest(string_to_array(matched_tags, ',')) t", "in the select list"),
        ("\u{feff}SELECT * FROM signal", "not found: SHOW TABLES lists them"),
        ("SELECT 1 / 0", r#""Divide by zero error""#),
    ] {
        assert_refused(&daemon, sql, cause);
    }
}

#[test]
fn a_join_that_keeps_no_pair_is_stopped() {
    let daemon = Daemon::configured("sql: {timeout_seconds: 2, max_concurrent: 1}", &[]);
    let rows = "(SELECT n::float AS v, n % 2 AS k FROM generate_series(1, 1000000) n)";
    for join in [
        format!(", {rows} b WHERE a.v + b.v = 0.5"),
        format!("JOIN {rows} b ON a.k = b.k AND a.v + b.v = 0.5"),
        format!("WHERE NOT EXISTS (SELECT 1 FROM {rows} b WHERE a.k = b.k)"),
    ] {
        assert_refused(&daemon, &format!("SELECT count(*) FROM {rows} a {join}"), "timeout_seconds");
        // It waits for the one turn, and gets 429 if the join goes on.
        assert_eq!(daemon.sql("SELECT 1 AS n"), [json!({ "n": 1 })], "{join}");
    }
}

/// Statements that would write, set, or touch a file beside the daemon.
pub fn writes(daemon: &Daemon) -> Vec<String> {
    let [source, target] =
        ["source.csv", "target.csv"].map(|name| daemon.folder.path().join(name).display().to_string());
    std::fs::write(&source, "a\n1\n").unwrap();
    let statements = [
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
        &format!("EXPLAIN ANALYZE COPY (SELECT 1) TO '{target}'"),
    ];
    statements.map(String::from).into()
}

#[test]
fn nothing_writes_sets_or_touches_a_file() {
    let daemon = Daemon::start(&[]);
    let [source, target] =
        ["source.csv", "target.csv"].map(|name| daemon.folder.path().join(name).display().to_string());
    for sql in writes(&daemon) {
        assert_refused(&daemon, &sql, "read-only");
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

    let moving = |frame| format!("SELECT median(n) OVER ({frame}) AS m FROM generate_series(1, 3) n ORDER BY n DESC");
    assert_refused(&daemon, &moving("ORDER BY n"), "a moving median");
    for frame in ["", "ORDER BY n ROWS 2 PRECEDING"] {
        assert_eq!(daemon.sql(&moving(frame))[0]["m"].as_f64(), Some(2.0));
    }
    assert_refused(&daemon, "SELECT sum(n) OVER () FROM generate_series(1, 1000000) n", "memory_bytes");
    for call in [
        "repeat('x', 2000000000)",
        "lpad('x', 2000000000)",
        "replace(repeat('x', 60000), 'x', repeat('y', 60000))",
        "regexp_replace(repeat('x', 60000), '', repeat('y', 60000), 'g')",
        "string_agg('12345678', ',') FROM generate_series(1, 10000)",
        "array_agg(n) FROM generate_series(1, 10000) n",
        "CAST(NULL AS INT[2000000000])",
    ] {
        assert_refused(&daemon, &format!("SELECT {call}"), "very large values");
    }
    for call in ["array_repeat(1, 2000000000)", "range(2000000000)", "arrow_cast(NULL, 'FixedSizeBinary(2000000000)')"]
    {
        assert_refused(&daemon, &format!("SELECT {call}"), "Invalid function");
    }
    assert_refused(&daemon, "SELECT count(*) FROM generate_series(1, 10000000000)", "at most 1000000 rows");
    for step in ["SELECT s + s AS s FROM t{}", "SELECT * FROM t{} a, t{} b"] {
        let chain: String =
            (1..40).map(|level| format!(", t{level} AS ({})", step.replace("{}", &(level - 1).to_string()))).collect();
        assert_refused(
            &daemon,
            &format!("WITH t0 AS (SELECT value s FROM signals){chain} SELECT 1 FROM t39 WHERE s > 0"),
            "too long",
        );
    }
    assert_eq!(
        daemon.sql("SELECT cluster, max(time) t FROM signals GROUP BY 1 ORDER BY t DESC LIMIT 100000000000").len(),
        2
    );
    assert_refused(
        &daemon,
        "WITH RECURSIVE r AS (SELECT 1 n UNION ALL SELECT n FROM r) SELECT max(n) FROM r",
        "Recursive",
    );
    let doubling: String =
        (1..8).map(|level| format!(", t{level} AS (SELECT s || s || s AS s FROM t{})", level - 1)).collect();
    assert_refused(
        &daemon,
        &format!("WITH t0 AS (SELECT repeat('x', 60000) s){doubling} SELECT length(s) FROM t7"),
        "very large values",
    );
    assert_refused(&daemon, &format!("SELECT 1{}", "+1".repeat(8000)), "too long");
    assert_eq!(
        daemon.sql("SELECT cluster || '/' || instance AS name FROM signals ORDER BY 1 LIMIT 1"),
        [json!({ "name": "a/node-0" })]
    );
}

#[test]
fn long_windows_and_searches_stop_with_their_client() {
    // One turn and its spare place are gone after two queries that go on.
    let daemon = Daemon::configured("sql: {timeout_seconds: 3600, max_concurrent: 1}", &[]);
    let window = "OVER (ORDER BY n ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)";
    let long = "repeat('a', 30000 + n % 2)";
    daemon.sql("SELECT 1");
    for value in [
        format!("first_value(nullif(n, n)) IGNORE NULLS {window}"),
        format!("length(ltrim({long}, repeat('b', 30000) || 'a'))"),
        format!("CAST({long} LIKE '%' || repeat('a_', 500 + n % 2) || 'b%' AS INT)"),
    ] {
        let sql = format!("SELECT sum(v) FROM (SELECT {value} AS v FROM generate_series(1, 100000) n)");
        for _ in 0..2 {
            let request = daemon.request("POST", "/api/v1/sql").json(&json!({ "sql": sql }));
            let outcome = request.timeout(std::time::Duration::from_millis(500)).send();
            assert!(outcome.is_err(), "{value}: {:?}", outcome.unwrap().text());
        }
        assert_eq!(daemon.sql("SELECT 1 AS n"), [json!({ "n": 1 })]);
    }
    assert_refused(&daemon, "SELECT ltrim(repeat('a', 60000), repeat('b', 60000))", "would take too long");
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

#[test]
fn a_narrow_query_reads_only_its_files() {
    let (mut daemon, start) = (Daemon::start(&["--manifest", "generic"]), ago(6 * 60));
    let series = |node: i64| {
        let points: Vec<_> = (0..=6 * 60).map(|minute| (start + minute * MINUTE, 10.0)).collect();
        (sigtag_proto::Labels::new([("__name__", "latency"), ("instance", &format!("node-{node}"))]), points)
    };
    for (part, cluster) in (0..37).flat_map(|part| ["a", "b", "c"].map(|cluster| (part, cluster))) {
        let chunk = (0..3).map(series).map(|(labels, points)| (labels, points.chunks(10).nth(part).unwrap().to_vec()));
        daemon.send(&format!("/api/v1/write?cluster={cluster}"), write_request(&chunk.collect::<Vec<_>>()));
    }
    daemon.report_through("c", start + 355 * MINUTE);
    assert!(daemon.process.terminate().success());
    daemon.restart();

    // A query that reads one of a's files now fails.
    let index = std::fs::read_to_string(crate::state::newest_checkpoint(&daemon.state()).join("index")).unwrap();
    let index: Value = serde_json::from_str(index.split_once('\n').unwrap().1).unwrap();
    for file in index["history"]["clusters"]["a"]["signals"].as_array().unwrap() {
        std::fs::write(daemon.state().join(file["path"].as_str().unwrap()), "PAR1").unwrap();
    }
    let old = format!("time BETWEEN '{}' AND '{}'", rfc3339(start + 61 * MINUTE), rfc3339(start + 120 * MINUTE));
    for (condition, rows) in [
        (format!("cluster = 'b' AND {old}"), Some(12)),
        (format!("cluster IN ('b', 'c') AND signal = 'latency' AND {old}"), Some(24)),
        (format!("cluster IN ('b', 'c', 'd', 'e', 'f') AND {old}"), Some(24)),
        (format!("time > now() - INTERVAL '2 hours' AND time = '{}'", rfc3339(start + 350 * MINUTE)), Some(9)),
        ("time > now() - INTERVAL '2 hours' AND value < 0".to_owned(), Some(0)),
        (format!("extract(epoch FROM time) >= {} AND value < 0", ago(60) / 1000), Some(0)),
        (old, None),
    ] {
        let (status, text) = daemon.try_sql(&format!("SELECT count(*) n FROM signals WHERE {condition}"));
        let found = serde_json::from_str::<Value>(&text).unwrap()["rows"][0]["n"].as_u64();
        assert_eq!((status, found), (if rows.is_some() { 200 } else { 503 }, rows), "{condition}: {text}");
    }
}

#[test]
fn a_kind_of_record_from_a_users_catalogue_has_a_table() {
    let catalogue = tempfile::tempdir().unwrap();
    let kind = "records: {deadlock: {about: A deadlock, text: sql, subject: digest, numbers: [wait_seconds]}}";
    std::fs::write(catalogue.path().join("deadlock.yaml"), kind).unwrap();
    let (daemon, start) = (Daemon::start(&["--manifest", catalogue.path().to_str().unwrap()]), ago(20));
    let record = |minute: i64| {
        let (time, numbers) = (rfc3339(start + minute * MINUTE), json!({ "wait_seconds": 3.5 }));
        let text = "update t set n = 1";
        json!({ "record": "deadlock", "time": time, "cluster": "a", "subject": "5f0a", "numbers": numbers, "text": text })
    };
    daemon.send("/api/v1/ingest", (0..=20).map(|minute| format!("{}\n", record(minute))).collect::<String>());

    let first = eventually("a row", || daemon.sql("SELECT digest, wait_seconds, excerpt FROM deadlock LIMIT 1").pop());
    assert_eq!(first, json!({ "digest": "5f0a", "wait_seconds": 3.5, "excerpt": "update t set n = ?" }));
    assert!(daemon.sql("SHOW TABLES").contains(&json!({ "table_name": "deadlock", "description": "A deadlock" })));
    assert_eq!(daemon.sql("DESCRIBE deadlock").len(), 9);
}
