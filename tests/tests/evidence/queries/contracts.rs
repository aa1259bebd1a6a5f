//! One independent query for each contract, and the table of those that are covered.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sigtag_evidence::query::OPERATORS;

use super::{TROUBLED, ask, example, print_table};

const FACETS: [&str; 5] = ["channel", "scope", "operator", "time_contract", "return_shape"];

struct Case {
    query: String,
    /// The facets, in their order.
    contract: &'static str,
    theme: &'static str,
    holds: Box<dyn Fn(&Value) -> bool>,
}

fn case(
    query: impl Into<String>,
    contract: &'static str,
    theme: &'static str,
    holds: impl Fn(&Value) -> bool + 'static,
) -> Case {
    Case { query: query.into(), contract, theme, holds: Box::new(holds) }
}

fn count(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}

fn all(answer: &Value, holds: impl Fn(&Value) -> bool) -> bool {
    count(&answer["rows"]) > 0 && answer["rows"].as_array().unwrap().iter().all(holds)
}

fn first(answer: &Value, field: &str) -> f64 {
    answer["rows"][0][field].as_f64().unwrap_or(f64::NAN)
}

fn cases() -> Vec<Case> {
    let hot: &'static str = &TROUBLED.hot.instances[0];
    let digest: &'static str = TROUBLED.hot.subject.as_deref().unwrap();
    let is_hot = move |answer: &Value| answer["rows"][0]["instance_id"] == hot;
    let is_heavy = move |answer: &Value| answer["rows"][0]["sql_digest"] == digest;
    let is_lacking = |answer: &Value| answer["error"]["code"] == "channel_unavailable" && answer["rows"] == json!([]);
    vec![
        case(example("hottest-tikv"), "metrics instance topk_rank window table_rows", "hotspots", move |answer| {
            is_hot(answer)
                && all(answer, |row| {
                    row["metric_name"] == "tikv_cpu" && row["value"].is_f64() && row["points"].is_null()
                })
        }),
        case(
            "{signal: tikv_cpu, operator: topk_rank, order: lowest, limit: 2}",
            "metrics instance topk_rank window table_rows",
            "metrics",
            move |answer| answer["omitted"] == 1 && all(answer, |row| row["instance_id"] != hot),
        ),
        case(
            "{signal: tikv_cpu, operator: topk_rank, at: '2026-05-21 10:17:20'}",
            "metrics instance topk_rank point table_rows",
            "hotspots",
            move |answer| {
                is_hot(answer) && all(answer, |row| row["start"] == "2026-05-21T10:18:00Z" && row["min"] == row["max"])
            },
        ),
        case(
            format!("{{signal: tikv_cpu, instance: {hot}}}"),
            "metrics instance series_window window timeseries",
            "metrics",
            |answer| {
                count(&answer["rows"]) == 1
                    && count(&answer["rows"][0]["points"]) == 21
                    && first(answer, "max") > 2.0 * first(answer, "min")
            },
        ),
        case(
            "{signal: tikv_cpu, compare: yesterday}",
            "metrics instance series_window aligned_compare timeseries",
            "metrics",
            |answer| {
                let earlier = &answer["rows"][0]["baseline_points"];
                first(answer, "ratio") > 1.5
                    && earlier[0][0] == "2026-05-20T10:00:00Z"
                    && answer["rows"][2]["ratio"].as_f64() < Some(first(answer, "ratio"))
            },
        ),
        case(
            "{signal: tikv_cpu, operator: topk_rank, time_contract: aligned_compare}",
            "metrics instance topk_rank aligned_compare table_rows",
            "hotspots",
            move |answer| is_hot(answer) && first(answer, "value") > 1.5 * first(answer, "baseline_value"),
        ),
        case(
            "{signal: tikv_cpu, event: analyze, before: 1m, after: 3m}",
            "metrics instance series_window event_window timeseries",
            "changes",
            |answer| all(answer, |row| (4..=5).contains(&count(&row["points"]))),
        ),
        case("{signal: ticdc_owners}", "metrics cluster series_window window timeseries", "replication", |answer| {
            count(&answer["rows"]) == 1 && answer["rows"][0]["instance_id"].is_null()
        }),
        case(
            format!("{{channel: workload_query, instance: {hot}}}"),
            "workload_query instance topk_rank window table_rows",
            "SQL and plans",
            is_heavy,
        ),
        case(
            "{operator: topk_rank, limit: 1}",
            "workload_query sql_digest topk_rank window table_rows",
            "SQL and plans",
            |answer| answer["omitted"] != 0 && answer["rows"][0]["excerpt"].is_string(),
        ),
        case(
            format!("{{operator: detail_lookup, digest: '{digest}'}}"),
            "workload_query sql_digest detail_lookup window table_rows",
            "SQL and plans",
            move |answer| {
                is_heavy(answer)
                    && count(&answer["rows"]) == 1
                    && answer["rows"][0]["slowest_run"]["total_keys"].as_f64() > Some(1e4)
            },
        ),
        case(
            format!("{}sql_digest: '{digest}'", example("statement-plan")),
            "workload_query plan_digest decode_plan window structured_blob",
            "SQL and plans",
            move |answer| {
                let root = &answer["rows"][0]["operators"][0];
                all(answer, |row| row["sql_digest"] == digest)
                    && root["estimated_rows"].is_number()
                    && root["actual_rows"].is_number()
            },
        ),
        case(
            format!("{{channel: logs, instance: {hot}, limit: 5}}"),
            "logs instance log_slice window log_records",
            "logs and systems",
            move |answer| {
                all(answer, |row| row["instance_id"] == hot && row["excerpt"].is_string() && row["at"].is_string())
            },
        ),
        case(
            "{channel: logs, group: true, pattern: slow_read}",
            "logs cluster log_slice window log_records",
            "logs and systems",
            |answer| first(answer, "count") > 1.0 && all(answer, |row| row["pattern"] == "slow_read"),
        ),
        case(example("schema-changes"), "change_event cluster event_list window table_rows", "changes", |answer| {
            all(answer, |row| row["kind"] == "analyze")
        }),
        case(
            "template: list_restarts_in_window",
            "system_infra cluster event_list window table_rows",
            "logs and systems",
            |answer| answer["status"] == "empty",
        ),
        case(
            "{channel: system_infra, scope: node, signal: tikv_cpu}",
            "system_infra node series_window window timeseries",
            "logs and systems",
            is_hot,
        ),
        case(
            "{channel: system_infra, operator: topk_rank, signal: tikv_cpu}",
            "system_infra instance topk_rank window table_rows",
            "logs and systems",
            is_hot,
        ),
        case(
            "{channel: topology_state, component: tikv}",
            "topology_state cluster detail_lookup window table_rows",
            "hotspots",
            move |answer| {
                count(&answer["rows"]) == 3
                    && is_hot(answer)
                    && answer["rows"][0]["tags"].to_string().contains("tikv_cpu_hot_node")
            },
        ),
        case("channel: task_state", "task_state changefeed detail_lookup window table_rows", "replication", |answer| {
            let row = &answer["rows"][0];
            row["tags"].to_string().contains("ticdc_checkpoint_lag_high")
                && row["signals"]["ticdc_checkpoint_lag"]["max"].as_f64() > Some(120.0)
        }),
        case(
            "template: rank_changefeed_lag_in_window",
            "task_state changefeed topk_rank window table_rows",
            "replication",
            |answer| first(answer, "value") > 120.0 && answer["rows"][0]["changefeed_id"].is_string(),
        ),
        case(
            "channel: collection_state",
            "collection_state cluster detail_lookup window table_rows",
            "logs and systems",
            |answer| answer["rows"][0]["source"] == "metrics" && answer["rows"][0]["state"] == "available",
        ),
        case(
            "{operator: profile_snapshot}",
            "profile instance profile_snapshot window partial_with_error",
            "logs and systems",
            is_lacking,
        ),
        case(
            "{channel: metrics, operator: topk_rank, scope: region}",
            "metrics region topk_rank window partial_with_error",
            "hotspots",
            is_lacking,
        ),
    ]
}

#[test]
fn every_contract_has_a_query_that_gives_its_data() {
    let line = |facets: [&str; 5], status: &str, theme: &str| {
        let [channel, scope, operator, time, shape] = facets;
        format!("{channel:17}{scope:12}{operator:17}{time:16}{shape:19}{status:19}{theme}")
    };
    let (mut table, mut covered) = (vec![line(FACETS, "status", "theme")], BTreeSet::new());
    for Case { query, contract, theme, holds } in cases() {
        let answer = ask(&query);
        let facets = FACETS.map(|facet| answer["query_contract"][facet].as_str().unwrap());
        assert_eq!(facets.join(" "), contract, "{query}");
        let status = answer["status"].as_str().unwrap();
        assert_eq!(answer["error"].is_null(), facets[4] != "partial_with_error", "{query}: {answer}");
        assert!(answer["cluster"] == "prod" && holds(&answer), "{query}: {answer}");
        covered.insert(format!("{} {}", facets[0], facets[2]));
        table.push(line(facets, status, theme));
    }
    print_table("atomic coverage", table);
    assert_eq!(covered, OPERATORS.iter().map(|spec| format!("{} {}", spec.channel, spec.operator)).collect());
}

#[test]
fn a_query_with_labels_in_another_language_reads_as_the_plain_one() {
    let labelled = "name: rank\nintent: rank\nobject: tikv\nprompt_shape: CPU\n\
        coverage_tags: [热点]\nsub_query_template:\n  id: rank_tikv_cpu_in_window\n  intent: rank_entities\n  \
        prompt_shape: 查 CPU\nquery_contract: {channel: metrics, operator: topk_rank, required_fields: [value]}";
    assert_eq!(ask(&format!("\u{feff}{labelled}")), ask(&example("hottest-tikv")));
}

#[test]
fn a_long_series_is_thinned_without_losing_its_peak() {
    let hot = &TROUBLED.hot.instances[0];
    let answer =
        super::try_between(&TROUBLED.engine, (-24 * 60, 20), &format!("{{signal: tikv_cpu, instance: {hot}}}"));
    let row = &answer.unwrap()["rows"][0];
    assert!(count(&row["points"]) <= 360 && row["omitted_points"].as_u64() > Some(0));
    assert!(row["points"].as_array().unwrap().iter().any(|point| point[1] == row["max"]));
}
