//! The output of real TiDB software, read where it lies.

use sigtag_formats::spelling::number;
use sigtag_tidb::{ClusterFile, plan};

use super::*;

fn real(path: &str) -> Option<String> {
    Some(std::fs::read_to_string(sigtag_testing::shared("data/tidb")?.join(path)).unwrap())
}

fn real_json(path: &str) -> Option<Collected> {
    real(path).map(|text| clean(text.replace('\n', "")))
}

#[test]
fn every_real_log_line_is_read() {
    let nodes = ["pd0", "pd1", "pd2", "tikv0", "tikv1", "tikv2"].map(|node| format!("compose-a/{node}"));
    let mut slowest_sync = (0.0, 0);
    for name in nodes.into_iter().chain(["pd-single/pd-v5.2-alpha".into(), "doc-lines/mixed".into()]) {
        let Some(text) = real(&format!("logs/{name}.log")) else { return };
        let sink = clean(&text);
        assert_eq!(sink.logs.len(), text.lines().count(), "{name}");
        for (_, line) in &sink.logs {
            assert!(!excerpt(line).contains("7480000"), "{line:?}");
            let took = line.field("took").filter(|_| line.message == "slow fdatasync").and_then(|took| number(&took));
            slowest_sync = took.filter(|took| *took > slowest_sync.0).map_or(slowest_sync, |took| (took, line.at));
        }
    }
    assert_eq!((slowest_sync.0.round(), slowest_sync.1 / 1000), (5.0, at("2024-07-29T22:09:42Z") / 1000));
}

#[test]
fn real_slow_logs_are_read_and_both_plan_encodings_agree() {
    let (Some(old), Some(new)) = (real("slowlog/v5.2-k8s.log"), real("slowlog/v8.5-disk-full-excerpt.log")) else {
        return;
    };
    let old = clean(old);
    let operators: Vec<Vec<&str>> =
        slow_queries(&old).iter().map(|query| query.plan.iter().map(|step| &*step.operator).collect()).collect();
    assert_eq!(operators, [["Projection", "TableDual"]; 5]);

    let without = |key: &str| clean(new.lines().filter(|line| !line.starts_with(key)).collect::<Vec<_>>().join("\n"));
    let (text, binary) = (without("# Binary_plan:"), without("# Plan:"));
    let (text, binary) = (slow_queries(&text), slow_queries(&binary));
    assert!(has_failed(text[0]) && text[0].is_internal && text[0].excerpt.starts_with("INSERT"));
    assert_eq!(text[0].list(BACKOFF_TYPES).collect::<Vec<_>>(), ["tikvDiskFull", "regionMiss"]);
    assert_eq!(text[0].amount("write_keys"), 3.0);
    let shape = |query: &Record| -> Vec<_> {
        query
            .plan
            .iter()
            .map(|step| (step.depth, step.operator.to_string(), step.task.to_string(), step.info.clone()))
            .collect()
    };
    assert_eq!((shape(text[1]), shape(text[2])), (shape(binary[1]), shape(binary[2])));
    let redacted = redacted(text[1].clone());
    assert_eq!(redacted.plan[2].info, "gt(mysql.tidb_runaway_watch.start_time, ?)");
    assert_eq!(redacted.plan[3].info, "table:tidb_runaway_watch, keep order:false, stats:pseudo");
}

#[test]
fn a_real_dashboard_row_and_printed_plan_are_read() {
    let (Some(sink), Some(printed)) = (real_json("api/slow-query-detail.json"), real("api/decoded-plan.txt")) else {
        return;
    };
    let (from, time, _) = &sink.records[0];
    assert_eq!((from.instance.as_deref(), *time), (Some("127.0.0.1:10080"), 1690272708823));
    let query = redacted(slow_queries(&sink)[0].clone());
    assert_eq!((query.amount("mem_max"), has_failed(&query), query.plan.len()), (220680.0, false, 5));
    assert!(!["memory", "cpu", "tiflash"].iter().any(|literal| format!("{query:?}").contains(literal)), "{query:?}");
    let scan = plan::decode(&printed).unwrap().pop().unwrap();
    assert_eq!((scan.depth, &*scan.operator, scan.actual_rows), (9, "TableFullScan", Some(190474.0)));
}

#[test]
fn real_top_sql_summaries_keep_every_millisecond() {
    for name in ["topsql/summary-window1s.json", "topsql/summary-window123s.json"] {
        let (Some(text), Some(sink)) = (real(name), real_json(name)) else { return };
        let answer: serde_json::Value = serde_json::from_str(&text).unwrap();
        let stated: f64 =
            answer["data"].as_array().unwrap().iter().map(|row| row["cpu_time_ms"].as_f64().unwrap()).sum();
        assert_eq!(records(&sink).filter(|point| point.source == TOP_SQL).count(), sink.records.len());
        assert_eq!(records(&sink).map(|point| point.amount("cpu_ms")).sum::<f64>(), stated);
    }
}

#[test]
fn a_real_cluster_file_names_the_cluster_and_nodes_as_the_metrics_do() {
    let Some(text) = real("diag/cluster.json") else { return };
    let file = ClusterFile::parse(text.as_bytes(), &options()).unwrap();
    assert_eq!((&*file.cluster, file.begin, file.end), ("diag-m31", None, Some(at("2021-11-10T08:45:51Z"))));
    let node = file.topology.nodes.iter().find(|node| node.instance == "m31-tikv-1").unwrap();
    assert_eq!(node.aliases, ["10.35.0.1:20180", "10.35.0.1:20160", "4"]);
    assert_eq!(file.topology.nodes.len(), 9);
}
