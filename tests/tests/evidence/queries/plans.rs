//! How plans wire their steps, and the table of what is covered.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{TROUBLED, ask, example, print_table, try_between};

const RANK: &str = "{id: rank, template: rank_tikv_cpu_in_window}";
const EACH: &str = "depends_on: rank, relation: fanout, bindings: {instance: '${rank.rows[*].instance_id}'}";

fn plan(steps: &[&str]) -> String {
    format!("steps: [{}]", steps.join(", "))
}

fn steps(trace: &Value) -> &[Value] {
    trace["steps"].as_array().unwrap()
}

fn call(trace: &Value, step: usize) -> &Value {
    &trace["steps"][step]["calls"][0]
}

fn statuses(trace: &Value) -> String {
    let of_steps: Vec<_> = steps(trace).iter().map(|step| step["status"].as_str().unwrap()).collect();
    format!("{} = {}", of_steps.join(" "), trace["status"].as_str().unwrap())
}

#[test]
fn every_relation_wires_its_steps() {
    let (hot, digest) = (TROUBLED.hot.instances[0].as_str(), TROUBLED.hot.subject.as_deref().unwrap());
    let (mut table, mut relations) =
        (vec![format!("{:34}{:17}{:50}{}", "plan", "relations", "wiring", "steps = plan")], BTreeSet::new());
    let mut run = |name: &str, text: &str, expected: &str| {
        let trace = ask(text);
        assert_eq!(statuses(&trace), expected, "{name}: {trace}");
        let used: Vec<_> =
            steps(&trace).iter().filter_map(|step| step["relation"].as_str().map(String::from)).collect();
        let channel = |step| call(&trace, step)["answer"]["query_contract"]["channel"].as_str().unwrap_or("-");
        let wiring = Vec::from_iter((0..steps(&trace).len()).map(channel)).join(" > ");
        table.push(format!("{name:34}{:17}{wiring:50}{expected}", used.join(" ")));
        relations.extend(used);
        trace
    };

    let trace = run("hot store, statement, plan", &example("hot-tikv-statement-plan"), "ok ok ok = ok");
    assert!(call(&trace, 1)["query"]["instance_id"] == hot && call(&trace, 2)["query"]["sql_digest"] == digest);
    assert!(call(&trace, 2)["answer"]["rows"][0]["operators"][0]["actual_rows"].is_number());
    assert_eq!(call(&trace, 2)["answer"]["start"], trace["start"]);
    assert_eq!(ask(&call(&trace, 2)["query"].to_string()), call(&trace, 2)["answer"], "a call can be asked alone");

    let trace = run("lagging changefeed, its logs", &example("lagging-changefeed-logs"), "ok ok = ok");
    assert_eq!(call(&trace, 1)["query"]["changefeed_id"], call(&trace, 0)["answer"]["rows"][0]["changefeed_id"]);
    let lines = call(&trace, 1)["answer"]["rows"].as_array().unwrap();
    assert!(lines.iter().map(|line| &line["subject"]).eq(["default/orders-to-s3"]), "{lines:?}");

    let fanout = plan(&[RANK, &format!("{{id: each, channel: workload_query, fanout_limit: 2, {EACH}}}")]);
    let trace = run("fan-out limit", &fanout, "ok ok = ok");
    let (each, ranked) = (&trace["steps"][1], &call(&trace, 0)["answer"]["rows"]);
    assert!(each["omitted"] == 1 && each["calls"][2].is_null());
    assert_eq!(each["calls"][1]["query"]["instance_id"], ranked[1]["instance_id"]);

    let selected = format!("{{id: each, channel: logs, selector: {{instance_id: {hot}}}, {EACH}}}");
    assert!(run("selector", &plan(&[RANK, &selected]), "ok ok = ok")["steps"][1]["calls"][1].is_null());

    let around = "{id: then, channel: workload_query, depends_on: event, relation: refine, time_propagation: anchor, before: 0s, after: 4m}";
    let detail = "{id: detail, operator: detail_lookup, depends_on: then, relation: enrich, bindings: {digest: '${then.rows[0].sql_digest}'}}";
    let trace = run(
        "event, anchored window",
        &plan(&["{id: event, template: list_schema_changes_in_window}", around, detail]),
        "ok ok ok = ok",
    );
    let began = &call(&trace, 0)["answer"]["rows"][0]["at"];
    assert!(call(&trace, 1)["answer"]["start"] == *began && call(&trace, 2)["answer"]["start"] == *began);
    assert_eq!(call(&trace, 1)["answer"]["query_contract"]["time_contract"], "event_window");

    let instead = "{id: instead, channel: workload_query, depends_on: first, relation: fallback}";
    let after = "{id: plan, operator: decode_plan, depends_on: first, relation: enrich, bindings: {digest: '${first.rows[0].sql_digest}'}}";
    run("fallback taken", &plan(&["{id: first, channel: profile}", instead, after]), "partial_with_error ok ok = ok");
    run("fallback not needed", &plan(&["{id: first, channel: workload_query}", instead, after]), "ok skipped ok = ok");

    let profiles = |more: &str| plan(&[RANK, &format!("{{id: each, channel: profile, {EACH}, {more}}}")]);
    run("partial result", &profiles(""), "ok partial_with_error = partial_with_error");
    run("partial result refused", &profiles("allow_partial: false"), "ok failed = failed");
    run("optional step", &profiles("allow_partial: false, required: false"), "ok failed = partial_with_error");
    run("nothing to bind", &plan(&["{id: first, template: list_restarts_in_window}", after]), "empty skipped = empty");
    let trace = run("failed step", &plan(&["{id: first, signal: tikv_cpus}", after]), "failed skipped = failed");
    assert!(trace["steps"][0]["reason"].as_str().unwrap().contains("did you mean `tikv_cpu`"));

    print_table("orchestration coverage", table);
    assert!(relations.iter().eq(["enrich", "fallback", "fanout", "refine"]));
}

#[test]
fn a_plan_that_is_wired_wrongly_is_refused_before_it_runs() {
    for (step, advice) in [
        ("{id: rank, channel: logs}", "another step has this id"),
        ("{id: b, channel: logs, depends_on: b, relation: refine}", "no earlier step"),
        ("{id: b, channel: logs, depends_on: rank}", "`relation`"),
        ("{id: b, channel: logs, depends_on: rank, relation: join}", "expected one of `refine`"),
        ("{id: b, channel: logs, depends_on: rank, relation: fanout}", "binds `rows[*]`"),
        (
            "{id: b, channel: logs, depends_on: rank, relation: refine, bindings: {instance: '${rank.x}'}}",
            "${step.rows[0].field}",
        ),
        (&format!("{{id: b, channel: logs, fanout_limit: 999, {EACH}}}"), "from 1 to 20"),
    ] {
        let message = try_between(&TROUBLED.engine, (0, 20), &plan(&[RANK, step])).unwrap_err().to_string();
        assert!(message.contains(advice), "{step}: {message}");
    }
}
