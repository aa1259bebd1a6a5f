//! Real logs, slow queries and TopSQL in every format and envelope that carries them.

use anyhow::Result;
use serde_json::{Value, json};
use sigtag_formats::decode::Format;
use sigtag_formats::log_fields::LogFields;
use sigtag_proto::{Collected, LogLine, Timestamp};

use super::{AT, Input, Message, NANOSECONDS, RESOURCE, json_attributes};
use crate::data::Data;

pub(super) fn inputs(data: &Data) -> Result<Vec<Input>> {
    let log = data.text("logs/compose-a/tikv0.log")? + &data.text("logs/compose-a/pd0.log")?;
    let lines: Vec<&str> = log.lines().filter(|line| line.starts_with("[20")).collect();
    let mut parsed = Collected::default();
    sigtag_tidb::decoder(sigtag_tidb::options()).message(Format::Lines, lines.join("\n").as_bytes(), &mut parsed)?;
    let document = |name: &str| anyhow::Ok([serde_json::from_str::<Value>(&data.text(name)?)?]);
    Ok(vec![
        Input::new("unified log", Format::Lines, [lines.join("\n")]),
        Input::new("slow log", Format::Lines, [data.text("slowlog/v5.2-k8s.log")?]),
        Input::json("JSON log", Format::Detect, parsed.logs.iter().map(|(_, line)| json_log(line))),
        Input::json("Vector logs", Format::Detect, lines.iter().copied().map(vector)),
        Input::json("Fluent Bit", Format::Detect, lines.iter().copied().map(fluent_bit)),
        Input::json("Filebeat", Format::Detect, lines.iter().copied().map(filebeat)),
        Input::new("OTLP logs, protobuf", Format::OtlpLogs, lines.chunks(500).map(otlp)),
        Input::json("OTLP logs, JSON", Format::OtlpLogs, lines.chunks(500).map(otlp_json)),
        Input::json("Loki answer", Format::Lines, lines.chunks(500).map(loki)),
        Input::json("TopSQL, ng-monitoring", Format::Lines, document("topsql/summary-window1s.json")?),
        Input::json("TopSQL, Vector", Format::Detect, (0..100).map(top_sql)),
        Input::json("Alertmanager", Format::Alertmanager, (0..100).map(alert)),
        Input::json("events and tool status", Format::Detect, (0..100).map(event)),
    ])
}

fn json_log(line: &LogLine<'_>) -> Value {
    let time = Timestamp::from_millis(line.at).to_jiff().strftime("%Y/%m/%d %H:%M:%S%.3f +00:00").to_string();
    let level = line.level.as_str().to_uppercase();
    let mut object = json!({"level": level, "time": time, "caller": "server.rs:120", "message": line.message});
    line.each_field().for_each(|(key, value)| object[format!("_{key}")] = json!(value));
    object
}

fn vector(line: &str) -> Value {
    json!({
        "file": "/var/log/pods/db_main-tikv-0/tikv/0.log",
        "kubernetes": {"container_name": "tikv", "pod_name": "main-tikv-0", "pod_namespace": "db"},
        "message": line, "source_type": "kubernetes_logs", "stream": "stdout", "timestamp": Timestamp::from_millis(AT),
    })
}

fn fluent_bit(line: &str) -> Value {
    json!({
        "@timestamp": AT as f64 / 1e3, "log": line, "stream": "stdout",
        "kubernetes": {"pod_name": "main-tikv-0", "namespace_name": "db", "container_name": "tikv"},
    })
}

fn filebeat(line: &str) -> Value {
    json!({
        "@timestamp": Timestamp::from_millis(AT), "message": line, "fields": {"cluster": "prod-1"}, "host": {"name": "10.0.1.1"},
        "log": {"offset": 1024, "file": {"path": "/tidb-deploy/tikv-20160/log/tikv.log"}}, "input": {"type": "filestream"},
    })
}

fn otlp(lines: &[&str]) -> Message {
    let record = |line: &&str| Message::default().fixed(1, NANOSECONDS).bytes(5, Message::default().bytes(1, *line));
    Message::otlp(RESOURCE, lines.iter().map(record))
}

fn otlp_json(lines: &[&str]) -> Value {
    let record = |line| json!({"timeUnixNano": NANOSECONDS.to_string(), "body": {"stringValue": line}});
    let scope = json!({"logRecords": lines.iter().map(record).collect::<Value>()});
    json!({"resourceLogs": [{"resource": {"attributes": json_attributes(RESOURCE)}, "scopeLogs": [scope]}]})
}

fn loki(lines: &[&str]) -> Value {
    let values: Value = lines.iter().map(|line| json!([NANOSECONDS.to_string(), line])).collect();
    let stream = json!({"stream": {"container": "tikv", "instance": "main-tikv-0"}, "values": values});
    json!({"status": "success", "data": {"resultType": "streams", "result": [stream]}})
}

/// One minute of one statement.
fn top_sql(number: u64) -> Value {
    let digest = format!("{number:064x}");
    json!({
        "labels": {
            "__name__": "topsql_cpu_time_ms", "instance": "10.0.1.1:20160", "instance_type": "tikv",
            "sql_digest": digest, "plan_digest": digest, "tag_label": "row",
        },
        "timestamps": (0..60).map(|second| json!(Timestamp::from_millis(AT + second * 1000))).collect::<Value>(),
        "values": (0..60).map(|second| 10 + second + number).collect::<Value>(),
    })
}

fn alert(number: u64) -> Value {
    let labels =
        json!({"alertname": "TiKV_write_stall", "cluster": "prod-1", "instance": format!("10.0.1.{number}:20180")});
    let annotations = json!({"summary": "TiKV write stall"});
    json!({
        "receiver": "sigtag", "status": "firing", "version": "4", "groupLabels": {"alertname": "TiKV_write_stall"},
        "alerts": [{
            "status": "firing", "labels": labels, "annotations": annotations, "startsAt": Timestamp::from_millis(AT),
            "endsAt": "0001-01-01T00:00:00Z", "fingerprint": format!("{number:016x}"),
        }],
        "commonLabels": labels, "commonAnnotations": annotations, "truncatedAlerts": 0,
    })
}

fn event(number: u64) -> Value {
    let time = Timestamp::from_millis(AT);
    match number % 2 {
        0 => json!({"time": time, "cluster": "prod-1", "event": "BackupCluster", "detail": "the nightly backup began"}),
        _ => {
            json!({"time": time, "cluster": "prod-1", "tool": "clinic", "source": "metrics", "status": "failed", "code": 502})
        }
    }
}
