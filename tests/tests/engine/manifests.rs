//! A user's mistakes in manifests and settings are all reported, each with its place.

use sigtag_tagger::{Manifest, Settings};

use sigtag_tests::*;

#[test]
fn every_mistake_is_reported_with_its_line_and_the_nearest_name() {
    let text = "\
signals:
  busy:
    expr: sum(rate(work_total[2m]))
  top:
    expr: topk(3, work_total)
    unitt: ratio
tags:
  too_busy:
    symptom: saturation
    when:
      - {signal: bussy, above: 1}
  stuck: {symptom: stal, when: [{signal: busy, above: 1}]}
clases: {}
";
    let problems = Manifest::from_files([("mine.yaml", text)]).err().expect("mistakes");
    let expected = [
        (3, "the result has no label `instance`"),
        (5, "topk"),
        (6, "did you mean `unit`?"),
        (11, "there is no signal `bussy`; did you mean `busy`?"),
        (12, "did you mean `stall`?"),
        (13, "did you mean `classes`?"),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, (line, words)) in problems.iter().zip(expected) {
        let shown = problem.to_string();
        assert!(shown.starts_with(&format!("mine.yaml:{line}: ")) && shown.contains(words), "{shown}");
    }
}

#[test]
fn one_mistake_in_an_entry_does_not_hide_its_others() {
    let text = "signals: {a: {component: tikvv, unit: secs, records: {from: slow_query, field: query_tim, take: max}}}";
    let problems = Manifest::from_files([("mine.yaml", text)]).err().expect("mistakes");
    let mut advice: Vec<_> =
        problems.iter().filter_map(|own| Some(own.message.split_once("did you mean ")?.1)).collect();
    advice.sort_unstable();
    assert_eq!(advice, ["`query_time`?", "`seconds`?", "`tikv`?"]);
}

#[test]
fn a_silence_for_a_tag_that_cannot_exist_is_a_mistake() {
    let manifest = manifest(MANIFEST);
    assert_eq!(manifest.unknown_tag("stald").as_deref(), Some("there is no tag `stald`; did you mean `stalled`?"));
    assert_eq!(["stalled", "no_*", "tool_loki_partial_404"].map(|id| manifest.unknown_tag(id)), [None, None, None]);
}

#[test]
fn a_cluster_can_have_thresholds_of_its_own() {
    let settings = |yaml: &str| Settings { repeat_reports: true, ..serde_saphyr::from_str(yaml).unwrap() };
    let is_hot = |pattern: &str| {
        let yaml = format!("clusters: [{{id: '{pattern}', thresholds: {{hot: {{limit: 0.1}}}}}}]");
        let mut rig = Rig::with(manifest(MANIFEST), settings(&yaml));
        rig.stream(&scrapes(6, |_, _| false));
        tag(&rig.present(), "hot").is_some()
    };
    assert_eq!((is_hot("pro*"), is_hot("test-*")), (true, false));

    let wrong = settings("timezone: Mars/Base\nclusters: [{id: prod, thresholds: {hott: {limit: 1}}}]");
    let mistakes = wrong.validate(&manifest(MANIFEST)).unwrap_err();
    assert!(mistakes[0].contains("Mars/Base") && mistakes[1].ends_with("did you mean `hot`?"), "{mistakes:?}");
}
