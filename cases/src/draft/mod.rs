//! Makes a draft case of a fixture. What the engine said becomes candidate expectations; what only a person can say
//! stays empty.

mod corrections;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::json;
use sigtag_evidence::verify::Conclusion;
use sigtag_proto::{ClassId, Report, Severity, SignalTag, Source, SourceState, Timestamp, UNKNOWN_CLASS};
use sigtag_tagger::Manifest;
use sigtag_tagger::recording::Fixture;

pub use self::corrections::Corrections;
use crate::case::{
    self, Case, Cost, Criterion, Entities, ExpectedClass, ExpectedTag, GroundTruth, Input, NO_CLASS, Notes, Status,
    Tier, TimeWindow,
};
use crate::folder::{CASE, EXPECTED, FIXTURE};
use crate::review::UNWRITTEN;
use crate::run::{alarm_tags, tags_inside, window_tags};
use crate::{names, render};

const TRACE: &str = "intervention_trace.json";
const HEAD: &str = "\
# A draft. The expectations are what the engine said at the time: keep those that are right, and correct the rest.
# Set `owner` and `ground_truth`, then run `sigtag case promote` on this folder. Whoever reviews it adds
# `review: {reviewer: NAME, notes: ...}`. docs/cases.md explains each field.
";

/// What a draft is made of.
pub struct DraftInput<'a> {
    pub id: String,
    pub owner: Option<String>,
    pub source: Notes,
    pub fixture: &'a Fixture,
    /// Of the window, which ends with the fixture.
    pub start: Timestamp,
    pub is_false_alarm: bool,
    pub conclusion: Option<Conclusion>,
    pub corrections: Corrections,
}

pub struct Draft {
    pub case: Case,
    files: Vec<(&'static str, Vec<u8>)>,
}

/// The names that are not empty, each once, in their order.
fn distinct<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).filter(|name| !name.is_empty()).unique().collect()
}

fn entities(report: &Report, evidence: &[&SignalTag]) -> Entities {
    let leads = report.drill_downs.iter().filter_map(|drill_down| Some(&*drill_down.findings.first()?.subject));
    let is_digest = |name: &str| name.len() >= 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let subjects = evidence.iter().flat_map(|tag| &tag.subjects).map(|subject| &**subject);
    let named = distinct(leads.filter(|name| is_digest(name)).chain(subjects));
    let (digests, subjects) = named.into_iter().partition(|name| is_digest(name));
    let measured = evidence.iter().filter(|tag| tag.source == Source::Metrics);
    Entities {
        instances: distinct(evidence.iter().flat_map(|tag| &tag.instances)),
        metrics: distinct(measured.map(|tag| &tag.signal)),
        digests,
        subjects,
        alarm_tags: Vec::new(),
    }
}

fn about_class(id: String, class: &str) -> Criterion {
    Criterion { id, class: Some(class.into()), ..Criterion::default() }
}

fn citing(id: &str, cites: Vec<String>) -> Option<Criterion> {
    (!cites.is_empty()).then(|| Criterion { id: id.into(), cites, ..Criterion::default() })
}

fn naming(id: &str, name: &str) -> Criterion {
    Criterion { id: id.into(), names: vec![name.into()], ..Criterion::default() }
}

impl DraftInput<'_> {
    fn report(&self) -> &Report {
        &self.fixture.played.report
    }

    fn primary(&self) -> &str {
        match self.corrections.class.as_ref().or(self.fixture.original_class.as_ref()) {
            Some(class) if !self.is_false_alarm => class,
            _ => NO_CLASS,
        }
    }

    fn ranked(&self) -> impl Iterator<Item = &ClassId> {
        self.report().fault_classification.ranked().map(|class| &class.class)
    }

    /// The tags that the primary class matched, unless a person has said that the class was wrong.
    fn confirmed_tags(&self) -> impl Iterator<Item = &String> {
        let confirmed = self.report().primary().filter(|class| class.class == self.primary());
        confirmed.into_iter().flat_map(|class| &class.matched_tags)
    }

    fn add_expectations(&self, case: &mut Case, manifest: &Manifest) {
        let (report, primary, fixture) = (self.report(), self.primary(), self.fixture);
        case.expected_fault_class.primary = Some(primary.into());
        let is_whole =
            |source: &Source| report.evidence_inventory.data_sources.state(*source) == SourceState::Available;
        case.must_collect = manifest.sources().into_iter().filter(is_whole).map(|source| source.to_string()).collect();
        if self.is_false_alarm {
            return;
        }
        // A tag that began before the window, and ended before its incident, is background.
        let scored = window_tags(report, &fixture.played.reports, self.start);
        let is_scored = |id: &str| scored.iter().any(|tag| tag.id == id);
        let original = fixture.original_tags.iter().map(|tag| tag.id.as_str());
        let expected = original.filter(|id| is_scored(id) || fixture.lost.iter().any(|tag| tag.id == *id));
        let expected = expected.map(|id| ExpectedTag { tag: id.into(), ..ExpectedTag::default() });
        case.expected_signal_tags.must_include = expected.collect();
        if primary == NO_CLASS {
            return;
        }
        let is_original = |id: &str| fixture.original_tags.iter().any(|tag| tag.id == id);
        case.expected_fault_class = ExpectedClass {
            primary: Some(primary.into()),
            acceptable_secondary: Some(self.ranked().filter(|name| *name != primary).cloned().collect()),
            matched_tags: self.confirmed_tags().filter(|id| is_original(id)).cloned().collect(),
            ..ExpectedClass::default()
        };
        if let Some(class) = manifest.classes.get(primary) {
            case.expected_skill_reads.push(names::page(primary, manifest));
            // A tag that speaks against the class, and was absent, must stay absent.
            let absent = class.against.iter().filter(|id| !is_original(id) && !is_scored(id));
            case.expected_signal_tags.must_not_include = absent.map(ToString::to_string).collect();
        }
    }

    fn add_rubric(&self, case: &mut Case, manifest: &Manifest) {
        let (report, primary) = (self.report(), self.primary());
        let confirmed: Vec<_> =
            self.confirmed_tags().filter_map(|id| tags_inside(report).find(|tag| tag.id == *id)).collect();
        let evidence = if confirmed.is_empty() { alarm_tags(report, manifest).collect() } else { confirmed.clone() };
        case.rubric_entities = entities(report, &evidence);
        if self.is_false_alarm {
            case.rubric_entities.alarm_tags = distinct(evidence.iter().map(|tag| &tag.id));
        }

        let (critical, major) = (&mut case.rubric.critical, &mut case.rubric.major);
        let id = if primary == NO_CLASS { "find_no_fault".into() } else { format!("identify_{primary}") };
        critical.push(about_class(id, primary));
        let corrections = &self.corrections.corrections;
        let missed = distinct(corrections.iter().flat_map(|correction| &correction.missed));
        critical.extend(citing("cite_what_was_missed", missed));
        if let Some(first) = confirmed.first() {
            if let [instance] = &first.instances[..] {
                critical.push(naming("name_the_instance", instance));
            }
            major.extend(case.rubric_entities.digests.first().map(|digest| naming("name_the_statement", digest)));
            let main_evidence = distinct(confirmed.iter().take(2).map(|tag| &tag.evidence_ref));
            major.extend(citing("cite_the_main_evidence", main_evidence));
        }

        let by_agent = self.conclusion.as_ref().and_then(Conclusion::primary_class);
        let by_engine = self.ranked().chain(&self.fixture.original_class).map(ClassId::as_str);
        let mut rivals = distinct(by_agent.into_iter().chain(by_engine));
        rivals.retain(|name| name != primary && manifest.classes.contains_key(name.as_str()));
        if rivals.is_empty() && ![UNKNOWN_CLASS, NO_CLASS].contains(&primary) {
            rivals.push(UNKNOWN_CLASS.into());
        }
        case.negative_assertions =
            rivals.iter().map(|name| about_class(format!("{name}_as_primary_root_cause"), name)).collect();
        if rivals.is_empty() && primary == NO_CLASS {
            case.negative_assertions.push(Criterion { id: "claims_a_fault".into(), ..Criterion::default() });
        }
        case.must_not_claim = distinct(corrections.iter().flat_map(|correction| &correction.wrong_claim));
    }

    fn case(&self, manifest: &Manifest) -> Case {
        let (recording, report) = (&self.fixture.recording, self.report());
        let counts = recording.nodes.iter().counts_by(|node| node.component).into_iter();
        let counts = counts.sorted_by_key(|&(component, _)| (manifest.components.rank(component), component));
        let nodes: Notes = counts.map(|(component, count)| (component.to_string(), count.into())).collect();
        let environment = json!({
            "cluster": recording.cluster, "cluster_type": recording.cluster_type.as_deref().unwrap_or("unknown"),
            "nodes": nodes, "timezone": recording.timezone, "step_seconds": recording.step_seconds,
            "manifest": recording.manifest,
        });
        let severity = recording.original.incidents.last().map(|incident| incident.severity);
        let reads_text = tags_inside(report).any(|tag| matches!(tag.source, Source::Logs | Source::Events));
        let title = match self.primary() {
            _ if self.is_false_alarm => "A false alarm".into(),
            NO_CLASS => "No incident".into(),
            class => class.replace('_', " "),
        };
        let mut case = Case {
            version: Some(case::VERSION),
            id: self.id.clone(),
            title: format!("{title} on {}", recording.cluster),
            status: Some(Status::Draft),
            owner: self.owner.clone(),
            case_tier: Some(match severity {
                Some(Severity::Critical) => Tier::P0,
                Some(Severity::Major) => Tier::P1,
                // A false alarm has cost somebody's night, however mild it looked.
                _ if self.is_false_alarm => Tier::P1,
                _ => Tier::P2,
            }),
            cost_tier: Some(match self.corrections.corrections.len() {
                4.. => Cost::High,
                0 if !reads_text => Cost::Low,
                _ => Cost::Medium,
            }),
            tags: vec!["recorded".into()],
            source: self.source.clone(),
            environment: environment.as_object().cloned().unwrap_or_default(),
            time_window: Some(TimeWindow {
                start: self.start.min(recording.end - recording.step()),
                end: recording.end,
            }),
            input: Input { fixture: Some(FIXTURE.into()), ..Input::default() },
            ground_truth: GroundTruth { root_cause: self.corrections.root_cause.clone(), why_not: None },
            ..Case::default()
        };
        self.add_expectations(&mut case, manifest);
        self.add_rubric(&mut case, manifest);
        case
    }

    fn trace(&self) -> Option<serde_json::Value> {
        let Corrections { root_cause, class, corrections } = &self.corrections;
        let has_any = self.conclusion.is_some() || !corrections.is_empty() || root_cause.is_some() || class.is_some();
        let agent = self.conclusion.as_ref().map(|conclusion| {
            let evidence = conclusion.supporting_evidence.iter().map(|citation| &citation.evidence_ref).collect_vec();
            json!({
                "class": conclusion.primary_class(), "root_cause": conclusion.root_cause,
                "skills": conclusion.selected_diagnosis_skills, "evidence": evidence,
            })
        });
        has_any.then(|| {
            json!({
                "version": case::VERSION, "engine": { "class": self.fixture.original_class }, "agent": agent,
                "interventions": corrections, "confirmed": { "class": class, "root_cause": root_cause },
            })
        })
    }
}

impl Draft {
    pub fn of(input: &DraftInput, manifest: &Manifest) -> Result<Self> {
        let (case, fixture) = (input.case(manifest), input.fixture);
        let cluster = &fixture.recording.cluster;
        if let Some(other) = input.conclusion.as_ref().and_then(|conclusion| conclusion.cluster.as_deref()) {
            ensure!(cluster == other, "the conclusion is about the cluster {other:?}: give the one about {cluster:?}");
        }
        let mistakes = names::mistakes(&case, manifest);
        ensure!(
            mistakes.is_empty(),
            "check the corrections, and give the --manifest that the cluster ran under:\n{}",
            mistakes.join("\n")
        );
        let context = minijinja::context! {
            case, cluster, tags => fixture.original_tags, unwritten => UNWRITTEN,
        };
        let mut files = vec![
            (CASE, format!("{HEAD}{}", serde_saphyr::to_string(&case)?).into_bytes()),
            (EXPECTED, render::templates().render_str(include_str!("expected.md"), context)?.into_bytes()),
            (FIXTURE, fixture.bytes.clone()),
        ];
        files.extend(input.trace().map(|trace| (TRACE, format!("{trace:#}\n").into_bytes())));
        Ok(Self { case, files })
    }

    pub fn check_free(folder: &Path) -> Result<()> {
        let is_free = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} exists and is not empty: choose another --out, or remove it", folder.display());
        Ok(())
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        Self::check_free(folder)?;
        let write = |(name, bytes): &(&str, Vec<u8>)| {
            std::io::Write::write_all(&mut std::fs::File::create_new(folder.join(name))?, bytes)
        };
        let written = std::fs::create_dir_all(folder).and_then(|()| self.files.iter().try_for_each(write));
        written.with_context(|| format!("cannot write to {}: choose another --out", folder.display()))
    }
}
