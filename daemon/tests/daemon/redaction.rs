//! What users' text must never reach.

use serde_json::json;

use crate::support::feed::{MINUTE, ago, log_line, rfc3339, write_request};
use crate::support::kafka::Topics;
use crate::support::{Daemon, eventually, stdout};

const PLANTED: [&str; 4] = ["Quillfeather", "hunter2secret", "ada.quill@mail.example", "13912345678"];

/// One message of every kind that carries text, and of every kind of mistake, each with all that is planted.
fn messages() -> Vec<String> {
    let [literal, secret, address, phone] = PLANTED;
    let sql =
        format!("update users set name = '{literal}', mail = '{address}', phone = {phone} where token = '{secret}'");
    let prose = format!("Duplicate entry '{literal}' password={secret} for {address} at {phone}");
    let (at, time) = (ago(3), rfc3339(ago(3)));
    let failure = log_line(at, "ERROR", &format!(r#"["import failed"] [sql="{sql}"] [err="{prose}"]"#));
    let alert = json!({ "status": "firing", "labels": { "alertname": "Slow" }, "annotations": { "summary": prose }, "startsAt": time });
    let top_sql = json!({ "__name__": "topsql_sql_meta", "sql_digest": "ab", "normalized_sql": sql });
    vec![
        log_line(at, "WARN", &format!(r#"[expensive_query] [cost_time=61s] [sql="{sql}"]"#)),
        log_line(at, "FATAL", &format!(r#"["{prose}"]"#)),
        json!({ "message": failure, "timestamp": time }).to_string(),
        failure,
        format!("# Time: {time}\n# Query_time: 9.5\n# Digest: {}\n# Prev_stmt: {sql}\n{sql};", "ab".repeat(32)),
        json!({ "time": time, "event": "ImportData", "detail": prose }).to_string(),
        json!({ "time": time, "tool": "loki", "source": "logs", "status": "failed", "detail": prose }).to_string(),
        json!({ "version": "4", "status": "firing", "receiver": "sigtag", "alerts": [alert] }).to_string(),
        json!({ "labels": top_sql, "timestamps": [time], "values": [1] }).to_string(),
        log_line(
            at,
            "ERROR",
            &format!(r#"["import failed"] [sql="select ‘{literal}’"] [err="item {literal} is not in enum [a]"]"#),
        ),
        format!("# Time: {time}\n# Query_time: 2\ninsert into t values ('retry;\npanic: no account for {literal}\n');"),
        format!(r#"{{"message": "{prose}"#),
        json!({ "time": prose, "event": "x" }).to_string(),
        json!({ "timestamp": time, "name": "up", "value": prose, "labels": {} }).to_string(),
        prose,
    ]
}

/// All that the daemon answers, prints and stores, once it has judged the messages' time.
fn everything(daemon: &mut Daemon) -> String {
    let up = sigtag_proto::Labels::new([("__name__", "up"), ("job", "tidb"), ("instance", "tidb-0")]);
    (0..=6).for_each(|minute| {
        daemon.send("/api/v1/write", write_request(&[(up.clone(), [(ago(6) + minute * MINUTE, 1.0)])]))
    });
    for table in ["log_events", "slow_queries", "events", "reports"] {
        eventually(table, || daemon.sql(&format!("SELECT 1 FROM {table}")).pop());
    }
    let mut text = String::new();
    for table in daemon.sql("SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'") {
        text += &daemon.try_sql(&format!("SELECT * FROM {}", table["table_name"].as_str().unwrap())).1;
    }
    text += &daemon.get(&format!("/api/v1/clusters/c/report?start={}", rfc3339(ago(10)))).1;
    text += &daemon.get("/metrics").1;
    assert!(daemon.process.terminate().success());
    for entry in walkdir::WalkDir::new(daemon.state()).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        text += &String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap());
    }
    text + &daemon.process.log()
}

#[track_caller]
fn assert_clean(text: &str) {
    assert!(text.contains("update users set name") && text.contains("Duplicate entry"), "the text around them is kept");
    for planted in PLANTED {
        let found = text
            .to_lowercase()
            .find(&planted.to_lowercase())
            .map(|at| text.floor_char_boundary(at.saturating_sub(100)));
        assert!(found.is_none(), "{planted} is in {:.200}", &text[found.unwrap()..]);
    }
}

#[test]
fn planted_text_reaches_no_file_table_answer_or_log_line() {
    let mut daemon = Daemon::start(&["--cluster", "c"]);
    let answers: String =
        messages().into_iter().map(|message| daemon.post("/api/v1/ingest?instance=tidb-0", message).1).collect();
    assert_clean(&(everything(&mut daemon) + &answers));
}

#[test]
fn planted_text_reaches_no_topic() {
    let topics = Topics("planted");
    let mut daemon = topics.daemon("", &["--cluster", "c"]);
    topics.produce("logs", &["-H", "instance=tidb-0"], messages());
    let text = everything(&mut daemon);
    assert_clean(&text);
    assert_clean(&["journal", "tags", "evidence"].map(|topic| topics.read(topic, "%k %s")).concat());
}

#[test]
fn a_silence_keeps_its_comment_as_typed_and_shows_it_as_text() {
    let daemon = Daemon::start(&["--cluster", "c"]);
    daemon.post("/api/v1/ingest?instance=tidb-0", log_line(ago(1), "ERROR", "[failed]"));
    let silence = |comment: &str| json!({ "cluster": "c", "duration": "1h", "comment": comment }).to_string();
    let comment = format!("'OPS-1234567', ask ada@mail.example, key: <b>\u{1b}[2J {}", "long ".repeat(99));
    eventually("the cluster", || (daemon.post("/api/v1/silences", silence(&comment)).0 < 300).then_some(()));
    assert!(daemon.get("/api/v1/silences").1.contains(&json!(comment).to_string()));
    assert!(
        stdout(&mut daemon.cli(&["silence", "list"]))
            .contains(r"'OPS-1234567', ask ada@mail.example, key: <b>\u{1b}[2J")
    );
    let page = daemon.get("/silences").1;
    assert!(page.contains("ask ada@mail.example, key: &lt;b&gt;") && !page.contains("key: <b>"), "{page}");
    let (status, refusal) = daemon.post("/api/v1/silences", silence(&"x".repeat(4001)));
    assert!(status == 400 && refusal.contains("at most 4000 characters"), "{refusal}");
}
