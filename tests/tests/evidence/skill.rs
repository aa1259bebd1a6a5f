//! The skill pack names only what exists, and reports route to it and to the specialists.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};
use sigtag_cases::simulated::SimulatedRun;
use sigtag_evidence::archive::NoArchive;
use sigtag_evidence::query::{self, Request, Status};
use sigtag_evidence::skill::{self, DEFAULT_NAME, Pack, is_skill_name};
use sigtag_evidence::verify::{Conclusion, Rule, verify};
use sigtag_proto::{FaultClassification, HOUR};
use sigtag_simulator::Scenario::{self, *};
use sigtag_tagger::routes::Routes;
use sigtag_tagger::{Engine, Manifest, Settings};
use sigtag_testing::honest_conclusion;

use crate::verify::{HOT, WATCHED};

const OWN: &str = "
classes:
  leader_imbalance: {about: Leaders gather., family: pd, guidance: Ask PD., requires: [{name: tikv_leader_skew}]}
specialists:
  scheduling: {about: PD's schedulers., family: pd}
guards:
  network: {must_not_claim: Do not blame the network., claims: [network fault], classes: [leader_imbalance]}
";

fn pack(manifest: &Manifest) -> Pack {
    skill::pack(Routes::new(manifest, &Settings::default()), DEFAULT_NAME)
}

fn on_top_of_tidb(text: &str) -> Option<Manifest> {
    Manifest::extending([("own.yaml", text)], &[("tidb", sigtag_tidb::catalogue().collect())]).ok()
}

fn matches<'t>(pattern: &str, text: &'t str) -> Vec<&'t str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[test]
fn the_pack_is_an_agent_skill_with_a_short_page_for_each_class() {
    let (manifest, settings) = (HOT.cluster.manifest(), Settings::default());
    let pack = pack(manifest);
    let head: Value =
        serde_saphyr::from_str(pack["SKILL.md"].strip_prefix("---\n").unwrap().split("\n---\n").next().unwrap())
            .unwrap();
    assert_eq!(head.as_object().unwrap().keys().collect::<Vec<_>>(), ["name", "description"]);
    assert!(is_skill_name(head["name"].as_str().unwrap()) && head["description"].as_str().unwrap().len() <= 1024);
    assert!(!["", "-a", "a--b", "A", "a_b"].into_iter().any(is_skill_name));
    for class in manifest.classes.keys().map(|class| class.as_str()).chain(["unknown"]) {
        let page = &pack[&Routes::new(manifest, &settings).page(class)];
        for part in ["Entry conditions", "Required evidence", "Exclusions", "Root-cause patterns", "Safe mitigations"] {
            assert!(page.contains(&format!("\n## {part}\n")), "{class} lacks {part}");
        }
    }
    for (path, text) in &pack {
        assert!(text.len() < 5_000 || path.starts_with("manifest/"), "{path} has {} bytes", text.len());
        assert!(!path.ends_with(".yaml") || serde_saphyr::from_str::<Value>(text).unwrap().is_object());
    }
}

#[test]
fn every_path_name_and_query_on_a_page_exists() {
    let manifest = HOT.cluster.manifest();
    let pack = pack(manifest);
    let mut known: BTreeSet<&str> = matches("`([^`]+)`", &pack["references/tidb-names.md"]).into_iter().collect();
    known.extend(manifest.tags.iter().flat_map(|(id, tag)| tag.variants.ids().chain([id])).map(|id| id.as_str()));
    known.extend(manifest.signals.iter().map(|signal| signal.name.as_str()));
    known.extend(manifest.classes.keys().map(|class| class.as_str()));
    known.extend(manifest.guards.keys().chain(manifest.specialists.keys()).map(String::as_str));
    known.extend(manifest.classes.values().flat_map(|class| &class.requires).map(|required| required.name.as_str()));
    // The fields and values of reports, conclusions and tools.
    let interface =
        [include_str!("../../../proto/schema/sigtag/v1/report.proto"), include_str!("../../../docs/agents.md")];
    known.extend(interface.iter().flat_map(|text| matches(r"(\w+)", text)).chain(["partial_with_error", "operators"]));

    let run = |request: &Request| query::run(&HOT.cluster, &NoArchive, request);
    let is_reference =
        |name: &str| Request::from_value(json!({ "evidence_ref": name })).is_ok_and(|request| run(&request).is_ok());
    let first =
        |item: &str, field: &str| HOT.workspace.items[item].rows[0].fields()[field].as_str().unwrap().to_owned();
    let names = [
        ("INSTANCE", first("metrics/tikv_cpu", "instance_id")),
        ("DIGEST", first("slow_query/statements", "sql_digest")),
        ("CHANGEFEED", first("topology/changefeeds", "changefeed_id")),
    ];
    let (mut unknown, mut queries) = (Vec::new(), 0);
    for (path, text) in &pack {
        let mut paths =
            matches(r"((?:diagnoses|guards|workflow|manifest|nutshells|references)/[\w.-]+\.(?:md|yaml))", text);
        for link in matches(r"\]\(([^)]+)\)", text) {
            assert_eq!(link.starts_with("../"), Path::new(path).parent() != Some(Path::new("")), "{path}: {link}");
            paths.push(link.trim_start_matches("../"));
        }
        unknown.extend(paths.into_iter().filter(|named| !pack.contains_key(*named)).map(|named| (path, named)));
        let prose = text.split("```").step_by(2).flat_map(|part| matches("`([^`]+)`", part));
        unknown.extend(
            prose
                .filter(|name| {
                    !known.contains(name)
                        && manifest.unknown_tag(name).is_some()
                        && !name.starts_with("sigtag ")
                        && !name.starts_with('#')
                        && !is_reference(name)
                })
                .map(|name| (path, name)),
        );
        for query in text.lines().filter(|line| line.starts_with("{\"operator\"")) {
            let query = &names.iter().fold(query.to_owned(), |query, (word, name)| query.replace(word, name));
            let request = Request::parse(query).unwrap_or_else(|error| panic!("{path}: {query}: {error}"));
            let reply = run(&request).unwrap_or_else(|error| panic!("{path}: {query}: {error}"));
            assert_ne!(reply.status(), Status::Failed, "{path}: {query}");
            queries += 1;
        }
    }
    assert!(unknown.is_empty(), "{unknown:?}");
    assert!(queries >= 25);
}

#[test]
fn the_example_conclusions_pass_on_a_hot_store() {
    let pack = pack(HOT.cluster.manifest());
    for page in [&pack["workflow/crosscheck-and-report.md"], include_str!("../../../docs/agents.md")] {
        let mut example: Value = serde_saphyr::from_str(matches("(?s)```yaml\n(.*?)```", page)[0]).unwrap();
        let drafted = honest_conclusion(&HOT.workspace.report);
        (example["cluster"], example["time_window"]) = (drafted["cluster"].clone(), drafted["time_window"].clone());
        assert_eq!(HOT.verify(&Conclusion::parse(&example.to_string()).unwrap(), &HOT.workspace).failures, []);
    }
}

#[test]
fn a_users_own_class_specialist_and_guard_reach_the_pack_and_verify() {
    let manifest = on_top_of_tidb(OWN).unwrap();
    let pack = pack(&manifest);
    let page = &pack["diagnoses/leader-imbalance.md"];
    assert!(
        ["`tikv_leader_skew`", "Ask PD.", "`scheduling`", "blame the network"].iter().all(|words| page.contains(words)),
        "{page}"
    );
    assert!(["SKILL.md", "manifest/fault-classes.yaml"].iter().all(|path| pack[*path].contains("leader_imbalance")));

    let mut conclusion = honest_conclusion(&HOT.workspace.report);
    conclusion["root_cause"] = json!("A Network-Fault.");
    let conclusion = Conclusion::parse(&conclusion.to_string()).unwrap();
    let verdict = verify(&manifest, &Settings::default(), &conclusion, &HOT.workspace, None);
    assert_eq!(verdict.failures.iter().map(|failure| failure.rule).collect::<Vec<_>>(), [Rule::Guard]);

    for (right, wrong) in [("family: pd, guidance", "skill: ../../x.md, guidance"), ("[network fault]", "['(']")] {
        assert!(on_top_of_tidb(&OWN.replace(right, wrong)).is_none(), "{wrong}");
    }
}

#[test]
fn a_class_routes_to_its_specialists_and_an_absent_one_is_a_gap() {
    let routed = |faults: &[Scenario]| WATCHED.trial(faults, 3).verdict.fault_classification;
    let required = |routed: &FaultClassification| -> Vec<String> {
        let required = routed.specialists.iter().filter(|specialist| specialist.required);
        required.map(|specialist| format!("{}/{}", specialist.family, specialist.name)).collect()
    };
    let expected: [(&[Scenario], &[&str]); 5] = [
        (&[PlanRegression], &["sql/autox"]),
        (&[SlowSinkCatchUp], &["cdc/ticdc-health-inspection"]),
        (&[ResolvedTsStuck], &["cdc/ticdc-health-inspection", "cdc/tikv-cdc"]),
        (&[PdDiskStall], &[]),
        (&[PdDiskStall, Deadlocks], &["transaction/transaction-handbook"]),
    ];
    let pack = pack(HOT.cluster.manifest());
    for (faults, names) in expected {
        let routed = routed(faults);
        assert_eq!(required(&routed), names, "{faults:?}");
        assert!(routed.loading_gaps.iter().eq(names.iter().map(|name| name.split_once('/').unwrap().1)));
        assert!(routed.next_skill.iter().all(|path| pack.contains_key(path)));
    }

    let settings: Settings =
        serde_saphyr::from_str("specialists: {autox: {location: /skills/sql, name: tuner}}").unwrap();
    let engine = Engine::new(sigtag_tests::tidb(), settings);
    let mut run = SimulatedRun::starting(WATCHED.cluster.spec().clone(), WATCHED.cluster.now(), &engine);
    run.live_until(WATCHED.cluster.now() + HOUR);
    let routed = run.trial(&[PlanRegression], 3).verdict.fault_classification;
    assert_eq!((required(&routed), routed.loading_gaps), (vec!["sql/tuner".to_owned()], Vec::new()));
    assert_eq!(routed.specialists[0].location.as_deref(), Some("/skills/sql"));
}
