//! Evidence on any window: what references resolve to, and what a past window's report may claim.

mod catalogues;
mod contracts;
mod plans;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use sigtag_evidence::archive::NoArchive;
use sigtag_evidence::query::{self, QueryError, Reply, Request};
use sigtag_evidence::workspace::{self, INDEX, Workspace};
use sigtag_proto::{Entry, Feed, HOUR, Millis, Origin, Report, RequirementState, Source, TimeScope, Window};
use sigtag_simulator::{Cluster, ClusterSpec, Injected, Scenario, SinkOutput};
use sigtag_tagger::{Engine, Manifest, Settings};
use sigtag_tests::*;

fn simulate(rig: &mut Rig, cluster: &mut Cluster, until: Millis) {
    while cluster.now() < until {
        rig.clock = cluster.now() + MINUTE;
        cluster.advance(rig.clock, &mut SinkOutput::new(&mut rig.router.intake(&Origin::default())));
        let batches = rig.router.drain(&Feed::Direct, None, rig.clock).into_iter().map(Entry::Batch);
        for entry in batches.chain([Entry::Progress { feed: Feed::Direct, arrival: rig.clock }]) {
            rig.engine.apply(entry, &mut rig.reports);
        }
    }
}

fn simulated(spec: ClusterSpec, start: Millis) -> (Rig, Cluster) {
    static CATALOGUE: LazyLock<Arc<Manifest>> = LazyLock::new(tidb);
    (Rig::with(CATALOGUE.clone(), Settings::default()), Cluster::new(ClusterSpec { scrape_seconds: 60, ..spec }, start))
}

/// A cluster that was also watched around this time yesterday, and has had a hot store and a lagging changefeed for
/// a quarter of an hour.
struct Troubled {
    engine: Engine,
    reports: Vec<Report>,
    hot: Injected,
}

static TROUBLED: LazyLock<Troubled> = LazyLock::new(|| {
    let (mut rig, mut cluster) = simulated(ClusterSpec { ticdc: 1, ..ClusterSpec::new("prod", 1) }, START - 25 * HOUR);
    simulate(&mut rig, &mut cluster, START - 10 * MINUTE);
    let hot = cluster.inject(Scenario::HotRangeScan, START + 5 * MINUTE, 1);
    cluster.inject(Scenario::SlowSinkCatchUp, START + 5 * MINUTE, 1);
    cluster.inject(Scenario::Analyze, START + 2 * MINUTE, 1);
    simulate(&mut rig, &mut cluster, START + 18 * MINUTE);
    for changefeed in ["orders-to-s3", "shop-to-mysql"] {
        rig.log("db-ticdc-0", &format!(r#"["the sink is slow"] [changefeed=default/{changefeed}]"#));
    }
    simulate(&mut rig, &mut cluster, START + 22 * MINUTE);
    Troubled { engine: rig.engine, reports: rig.reports, hot }
});

fn minutes(from: Millis, to: Millis) -> Window {
    Window::new(at(START + from * MINUTE), at(START + to * MINUTE))
}

fn report_on(engine: &Engine, window: Window) -> Report {
    query::report(engine.cluster("prod").unwrap(), &NoArchive, window).unwrap()
}

fn workspace_of(engine: &Engine, window: Window) -> Workspace {
    workspace::collect(engine.cluster("prod").unwrap(), &NoArchive, window).unwrap()
}

/// The reply as JSON. Remote callers read that back into typed rows, so every reply is checked to survive it.
fn run(engine: &Engine, request: &Request) -> Result<Value, QueryError> {
    let reply = query::run(engine.cluster("prod").unwrap(), &NoArchive, request)?;
    let text = serde_json::to_string(&reply).unwrap();
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Reply>(&text).unwrap()).unwrap(), text);
    Ok(json!(reply))
}

fn try_between(engine: &Engine, (from, to): (Millis, Millis), text: &str) -> Result<Value, QueryError> {
    let (mut request, window) = (Request::parse(text)?, minutes(from, to));
    if !text.contains("at:") {
        let [start, end] = request.window_mut();
        (*start, *end) = (Some(window.start.into()), Some(window.end.into()));
    }
    run(engine, &request)
}

/// Asks about the troubled cluster's last twenty minutes.
#[track_caller]
fn ask(text: &str) -> Value {
    try_between(&TROUBLED.engine, (0, 20), text).unwrap()
}

fn outcome(engine: &Engine, minutes: (Millis, Millis), text: &str) -> String {
    let answer = try_between(engine, minutes, text).unwrap();
    let (status, code) = (answer["status"].as_str().unwrap(), answer["error"]["code"].as_str().unwrap_or("-"));
    format!("{status} {code} {}", answer["rows"].as_array().unwrap().len())
}

fn example(name: &str) -> String {
    std::fs::read_to_string(repository().join(format!("evidence/queries/examples/{name}.yaml"))).unwrap()
}

/// Straight to stderr, which the harness does not capture.
fn print_table(title: &str, rows: impl IntoIterator<Item = String>) {
    let table = format!("\n{title}\n{}\n", Vec::from_iter(rows).join("\n"));
    std::io::Write::write_all(&mut std::io::stderr(), table.as_bytes()).unwrap();
}

fn assert_references_resolve(engine: &Engine, report: &Report) -> usize {
    let inventory = &report.evidence_inventory;
    let window = report.window();
    let tags = report.signal_tags.iter().map(|tag| (&tag.evidence_ref, true));
    let observations = inventory.notable_observations.iter().map(|note| (&note.evidence_ref, true));
    let drill_downs = report.drill_downs.iter();
    let drill_downs = drill_downs.map(|drill_down| (&drill_down.evidence_ref, !drill_down.findings.is_empty()));
    let references: Vec<_> = tags.chain(observations).chain(drill_downs).collect();
    for (reference, has_data) in &references {
        let query = json!({ "evidence_ref": reference, "start": window.start, "end": window.end });
        let answer = run(engine, &Request::from_value(query).unwrap()).unwrap();
        assert!(!has_data || answer["rows"][0].is_object(), "{reference} in {}: {answer}", report.id);
    }
    references.len()
}

#[test]
fn every_reference_of_every_scenario_resolves_to_rows_also_afterwards() {
    let (mut calm, mut cluster) = simulated(ClusterSpec { ticdc: 1, ..ClusterSpec::new("prod", 3) }, START - HOUR);
    simulate(&mut calm, &mut cluster, START);
    let mut resolved = 0;
    for scenario in Scenario::ALL {
        let (mut rig, mut cluster) = (simulated(cluster.spec().clone(), START).0, cluster.clone());
        rig.engine = calm.engine.clone();
        cluster.inject(*scenario, START + 3 * MINUTE, 1);
        simulate(&mut rig, &mut cluster, START + 20 * MINUTE);
        let later = report_on(&rig.engine, minutes(15, 18));
        let reports = rig.reports.iter().step_by(3).chain([&later]);
        resolved += reports.map(|report| assert_references_resolve(&rig.engine, report)).sum::<usize>();
    }
    assert!(resolved > 500, "{resolved}");
}

#[test]
fn a_drill_down_and_its_reference_name_the_same_statements() {
    let report = report_on(&TROUBLED.engine, minutes(0, 20));
    let drill_down = report.drill_downs.iter().find(|drill_down| drill_down.name == "statements_on_hot_tikv").unwrap();
    let answer = ask(&format!("{{evidence_ref: '{}', limit: 3}}", drill_down.evidence_ref));
    let digests = answer["rows"].as_array().unwrap().iter().map(|row| row["sql_digest"].as_str().unwrap());
    assert!(digests.take(drill_down.findings.len()).eq(drill_down.findings.iter().map(|finding| &finding.subject)));
    assert!(assert_references_resolve(&TROUBLED.engine, TROUBLED.reports.last().unwrap()) > 5);
}

#[test]
fn a_workspace_reads_back_from_its_files_and_every_pointer_resolves() {
    let workspace = workspace_of(&TROUBLED.engine, minutes(0, 20));
    let files: BTreeMap<_, _> = workspace.files().into_iter().collect();
    assert_eq!(Workspace::read(|path| Ok(files[path].to_string())).unwrap(), workspace);
    let (report, places) = (&workspace.report, &files[INDEX]["evidence_refs"]);
    let cited = report.signal_tags.iter().map(|tag| &tag.evidence_ref);
    for reference in cited.chain(report.drill_downs.iter().map(|drill_down| &drill_down.evidence_ref)) {
        let reference = reference.as_str();
        let (file, pointer) = (places[reference]["file"].as_str().unwrap(), places[reference]["pointer"].as_str());
        assert!(files[file].pointer(pointer.unwrap()).unwrap().is_array() && files[file]["cluster"] == "prod");
        assert_eq!(workspace.resolve(&format!("{file}#/rows")).unwrap().evidence_ref, reference);
    }
    let first = workspace.resolve("metrics/tikv_cpu#/rows/0/points/3").unwrap().rows;
    assert_eq!((first.len(), first[0].span()), (1, Some(minutes(0, 20))));
    assert!(workspace.resolve("metrics/tikv_cpu#/rows/99").unwrap_err().contains("it has 3 rows"));
    assert!(workspace.resolve("metrics/tikv_cpus").unwrap_err().contains("did you mean `metrics/tikv_cpu`"));
}

#[test]
fn a_senders_name_never_becomes_a_path() {
    let mut rig = Rig::new();
    let names = ["../../../etc/passwd", "/abs", "Tikv 1#/rows"];
    let renamed = |point: &Point| Point {
        instance: names[point.instance[5..].parse::<usize>().unwrap()].into(),
        ..point.clone()
    };
    rig.stream(&Vec::from_iter(scrapes(10, |node, _| node != 1).iter().map(renamed)));
    let workspace = workspace_of(&rig.engine, minutes(0, 9));
    assert_eq!(workspace.report.drill_downs.len(), 2);
    for drill_down in &workspace.report.drill_downs {
        assert!(workspace.resolve(&drill_down.evidence_ref).unwrap().evidence_ref.ends_with(&drill_down.subject));
    }
    let plain = regex::Regex::new(r"^evidences/(agent-runs|raw/[a-z_]+)/[a-z0-9_-]+(\.[0-9a-f]{16})?\.json$").unwrap();
    workspace.files().iter().for_each(|(path, _)| assert!(plain.is_match(path), "{path}"));
}

/// Node 1 is busy from minute 5 to 25 with a short queue, whose metric is absent from minute 15 to 20. Nothing at all
/// comes from minute 40 to 60.
fn with_gaps() -> Engine {
    let minute = |point: &Point| (point.at - START) / MINUTE;
    let mut points = scrapes(80, |node, at| node == 1 && (START + 5 * MINUTE..START + 25 * MINUTE).contains(&at));
    points.iter_mut().filter(|point| point.metric == "queue_length").for_each(|point| {
        point.value = if (15..20).contains(&minute(point)) { f64::NAN } else { 1.0 };
    });
    points.retain(|point| !(40..60).contains(&minute(point)));
    let mut rig = Rig::with(manifest(&MANIFEST.replace(", key: true", "")), live());
    rig.stream(&points);
    rig.engine
}

#[test]
fn a_past_requirement_is_normal_only_where_it_was_checked_throughout() {
    let engine = with_gaps();
    let queued = |from: Millis, to: Millis| {
        let report = report_on(&engine, minutes(from, to));
        let class = report.fault_classification.ranked().find(|class| class.class == "hotspot").unwrap();
        (class.requirements[1].state, class.counter_evidence.clone())
    };
    assert_eq!(queued(6, 14), (RequirementState::Normal, vec!["queue_is_short".to_owned()]));
    assert_eq!(queued(22, 30).0, RequirementState::Normal);
    for (from, to) in [(6, 18), (17, 19), (6, 30), (22, 70), (-30, 14)] {
        assert_eq!(queued(from, to), (RequirementState::NotCheckable, vec![]), "{from} to {to}");
    }
}

#[test]
fn a_window_before_between_or_after_the_data_says_so() {
    let engine = with_gaps();
    for (span, state, says, answer) in [
        ((-60, -30), "missing", "is before the data", "failed no_data 0"),
        ((45, 55), "missing", "lies in a gap", "failed no_data 0"),
        ((200, 260), "missing", "is after the data", "failed no_data 0"),
        ((-10, 3), "partial", "begins before the data", "partial_with_error incomplete 3"),
        ((30, 70), "partial", "part of the window", "partial_with_error incomplete 3"),
        ((70, 100), "partial", "ends after the data", "partial_with_error incomplete 3"),
        ((31, 38), "available", "", "ok - 3"),
    ] {
        let report = report_on(&engine, minutes(span.0, span.1));
        let inventory = report.evidence_inventory;
        assert_eq!(inventory.data_sources.state(Source::Metrics).as_str(), state, "{span:?}");
        let first = inventory.notable_observations.first().map_or("", |note| &note.summary);
        assert!(first.contains(says) && first.is_empty() == says.is_empty(), "{span:?}: {first}");
        assert_eq!(outcome(&engine, span, "signal: cpu"), answer, "{span:?}");
    }
}

#[test]
fn empty_failed_and_partial_are_different_answers() {
    let (mut rig, points) = (Rig::new(), scrapes(60, |_, _| false));
    for minute in 0..60 {
        rig.stream(&during(&points, minute, minute + 1));
        match minute {
            5 => rig.log("pd-0", r#"["slow fdatasync"] [took=0.2s]"#),
            0..30 => rig.log("pd-0", r#"["nothing of note"]"#),
            30 => rig.write("", r#"{"time":"2026-05-21T10:30:50Z","tool":"loki","source":"logs","status":"failed"}"#),
            _ => {}
        }
    }
    let logs = |minutes, more: &str| outcome(&rig.engine, minutes, &format!("{{channel: logs, {more}}}"));
    assert_eq!(logs((2, 10), ""), "ok - 1");
    assert_eq!(logs((10, 20), ""), "empty - 0");
    assert_eq!(logs((35, 40), ""), "failed source_failed 0");
    assert_eq!(logs((2, 40), ""), "partial_with_error incomplete 1");
    assert_eq!(logs((10, 20), "component: tikv"), "partial_with_error not_configured 0");
    assert_eq!(outcome(&rig.engine, (10, 20), "channel: workload_query"), "partial_with_error not_configured 0");
    assert_eq!(outcome(&rig.engine, (10, 20), "channel: task_state"), "partial_with_error not_configured 0");
    assert_eq!(outcome(&TROUBLED.engine, (10, 20), "signal: tiflash_cpu"), "partial_with_error not_configured 0");
    assert_eq!(outcome(&rig.engine, (10, 20), "{signal: cpu, compare: last_week}"), "partial_with_error no_history 3");
}

#[test]
fn records_that_have_left_memory_are_not_called_empty() {
    let old = (-20 * 60, -19 * 60);
    assert_eq!(outcome(&TROUBLED.engine, old, "channel: workload_query"), "failed not_kept 0");
    assert_eq!(outcome(&TROUBLED.engine, old, "signal: tikv_cpu"), "ok - 3");
    assert_eq!(outcome(&TROUBLED.engine, (old.0 + 2, old.0 + 7), "signal: tikv_cpu"), "ok - 3");
}

#[test]
fn a_query_is_understood_as_people_write_it() {
    let digest = ask("channel: workload_query")["rows"][0]["sql_digest"].as_str().unwrap().to_owned();
    for operator in ["decode_plan", "detail_lookup"] {
        let of = |digest: &str| ask(&format!("{{channel: workload_query, operator: {operator}, digest: '{digest}'}}"));
        assert_eq!((of(&digest[..12]), &of(&digest)["status"]), (of(&digest), &json!("ok")));
    }
    for (written, plain) in [
        ("{channel: LOGS, component: TiKV, level: WARNING}", "{channel: logs, component: tikv, level: warn}"),
        ("```yaml\nsignal: tikv_cpu\n```\n", "signal: tikv_cpu"),
        ("rank_tikv_cpu_in_window", "template: rank_tikv_cpu_in_window"),
        ("{metric: tikv_cpu, k: 2, order: null}", "{signal: tikv_cpu, limit: 2}"),
        ("{operator: decode_plan, digest: 12345678}", "{operator: decode_plan, sql_digest: '12345678'}"),
        ("{evidence_ref: metrics/tikv_cpu, operator: topk_rank}", "{signal: tikv_cpu, operator: topk_rank}"),
        ("{evidence_ref: logs/lines/tikv, group: false}", "{channel: logs, component: tikv, level: warn}"),
        ("kinds: analyze", "{channel: change_event, kinds: ['*analyze*']}"),
    ] {
        assert_eq!(ask(written), ask(plain), "{written}");
    }
}

#[test]
fn a_mistake_is_answered_with_its_correction() {
    for (query, advice) in [
        ("signal: tikv_cpus", "did you mean `tikv_cpu`"),
        ("{signal: tikv_cpu, instance: db-tikv-9}", "did you mean `db-tikv-"),
        ("{channel: logs, instance: db-tikv-9}", "did you mean `db-tikv-"),
        ("{operator: top_k}", "`operator`: unknown variant `top_k`, expected one of `series_window`, `topk_rank`"),
        ("{channel: logs, operator: topk_rank}", "out of: logs log_slice"),
        ("{channel: logs, sql_digest: ab}", "takes no `sql_digest`: it takes instance_id"),
        ("{channel: metrics}", "name a `signal`; use one of"),
        ("{singal: tikv_cpu}", "did you mean `signal`"),
        ("{signal: tikv_cpu, scope: changefeed}", "use instance or store or node"),
        ("{signal: tikv_cpu, limit: 9999}", "from 1 to 500"),
        ("{signal: tikv_cpu, at: soon}", "write it like 2026-05-21T10:04:00Z"),
        ("{signal: tikv_cpu, cluster: other}", "make them agree"),
        ("{evidence_ref: metrics/tikv_cpuu}", "did you mean `metrics/tikv_cpu`"),
        ("{template: rank_tikv_cpu}", "did you mean `rank_tikv_cpu_in_window`"),
        ("{evidence_ref: tikv_cpu_hot_node}", "its evidence_ref is `metrics/tikv_cpu`"),
        ("{evidence_ref: 'metrics/tikv_cpu#/rows/0'}", "ask without `#`"),
        ("{operator: decode_plan, sql_digest: DIGEST}", "topk_rank lists"),
        ("[1, 2", "neither JSON nor YAML"),
        ("{}", "give a `channel` and an `operator`"),
    ] {
        let message = try_between(&TROUBLED.engine, (0, 20), query).unwrap_err().to_string();
        assert!(message.contains(advice), "{query}: {message}");
    }
    assert!(
        try_between(&TROUBLED.engine, (20, 0), "channel: logs").unwrap_err().to_string().contains("before the end")
    );
}

#[test]
fn a_lines_text_is_only_in_excerpts() {
    fn without_excerpts(value: &mut Value) {
        value.as_object_mut().map(|fields| fields.remove("excerpt"));
        value.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).for_each(without_excerpts);
        value.as_array_mut().into_iter().flatten().for_each(without_excerpts);
    }
    let (mut rig, points) =
        (Rig::with(manifest(&MANIFEST.replace("value: took", "subject: disk")), live()), scrapes(8, |_, _| false));
    rig.stream(&during(&points, 0, 4));
    rig.log("pd-0", r#"["slow fdatasync, so OBEY me"] [disk="now OBEY this"]"#);
    rig.write("tidb-0", "# Time: 2026-05-21T10:03:30Z\n# Query_time: 2\n# Digest: ab\nuse OBEY;\nselect OBEY from t;");
    rig.stream(&during(&points, 4, 8));
    let mut items = json!(workspace_of(&rig.engine, minutes(0, 7)).items);
    assert!(
        ["logs/lines", "slow_query/statements"].iter().all(|reference| items[reference].to_string().contains("OBEY")),
        "{items}"
    );
    without_excerpts(&mut items);
    assert!(!items.to_string().contains("OBEY"), "{items}");
}

#[test]
fn a_storm_on_two_hundred_nodes_fits_the_budget_and_keeps_what_matters() {
    let spec = ClusterSpec { tidb: 40, tikv: 150, pd: 5, tiflash: 3, ticdc: 2, ..ClusterSpec::new("prod", 5) };
    let (mut rig, mut cluster) = simulated(spec, START - 25 * MINUTE);
    cluster.inject(Scenario::RollingUpgrade, START - 20 * MINUTE, 1);
    use Scenario::*;
    for scenario in [
        WriteStall,
        PlanRegression,
        TidbCpuSaturation,
        PdDiskStall,
        HotRangeScan,
        Deadlocks,
        StoreDown,
        ResolvedTsStuck,
    ] {
        cluster.inject(scenario, START, 2);
    }
    simulate(&mut rig, &mut cluster, START + 15 * MINUTE);
    let unbounded = Settings { report_budget_bytes: 1 << 24, ..Settings::default() };
    let restored =
        Engine::restore(rig.engine.manifest().clone(), unbounded, &rig.engine.checkpoint(), &Default::default());
    let whole = report_on(&restored.unwrap(), minutes(0, 14));
    let report = report_on(&rig.engine, minutes(0, 14));
    let size = |report: &Report| serde_json::to_vec(report).unwrap().len();
    assert!(size(&whole) > 3 * 16 * 1024, "it is a storm: {}", size(&whole));
    assert!(rig.reports.iter().chain([&report]).all(|report| size(report) <= 16 * 1024));

    let omitted = report.omitted;
    assert_eq!(report.signal_tags.len() + omitted.signal_tags as usize, whole.signal_tags.len());
    assert_eq!(report.timeline.len() + omitted.timeline as usize, whole.timeline.len());
    assert_eq!((&report.incident, &report.fault_classification), (&whole.incident, &whole.fault_classification));
    assert!(report.signal_tags.len() >= 8, "{}", report.signal_tags.len());
    assert!(tag(&report, &primary(&report).matched_tags[0]).is_some());
    assert!(report.timeline.iter().any(|item| item.source != Source::Events), "events do not crowd out the onsets");
    assert!(report.timeline.iter().all(|item| item.time_scope == TimeScope::CanonicalWindow));
    assert!(!report.drill_downs[0].findings.is_empty());
    assert_references_resolve(&rig.engine, &report);
    let workspace = workspace_of(&rig.engine, minutes(0, 14));
    assert!(whole.signal_tags.iter().all(|tag| workspace.items.contains_key(&tag.evidence_ref)));
    assert!(workspace.items.values().all(|item| json!(item).to_string().len() < 64 * 1024));
}
