//! Makes a draft case of a fixture. What the engine said becomes candidate expectations; what only a person can say
//! stays empty.

mod corrections;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sigtag_proto::Millis;
use sigtag_proto::report::{FaultClass, Report, SignalTag};
use sigtag_proto::vocabulary::{Source, SourceState};
use sigtag_tagger::Manifest;
use sigtag_tagger::recording::Fixture;
use sigtag_tagger::verify::Conclusion;

pub use self::corrections::Corrections;
use crate::case::{
    self, Case, Cost, Criterion, Entities, ExpectedClass, ExpectedTag, GroundTruth, Input, NO_CLASS, Notes, Status,
    Tier, Time, Window,
};
use crate::folder::{CASE, EXPECTED, FIXTURE};
use crate::names;
use crate::review::UNWRITTEN;
pub use crate::run::without_budget;
use crate::run::{classes, tags_inside, window_tags};

const TRACE: &str = "intervention_trace.json";
const HEAD: &str = "\
# A draft. The expectations are what the engine said at the time: keep those that are right, and correct the rest.
# Set `owner` and `ground_truth`, then run `sigtag case promote` on this folder. Whoever reviews it adds
# `review: {reviewer: NAME, notes: ...}`. docs/cases.md explains each field.
";

/// What a draft is made of.
pub struct Material<'a> {
    pub id: String,
    pub owner: Option<String>,
    pub source: Notes,
    pub fixture: &'a Fixture,
    /// Of the window, which ends with the fixture.
    pub start: Millis,
    pub is_false_alarm: bool,
    pub conclusion: Option<Conclusion>,
    pub corrections: Corrections,
}

pub struct Draft {
    pub case: Case,
    files: Vec<(&'static str, Vec<u8>)>,
}

pub(crate) fn raises_alarm(tag: &SignalTag, manifest: &Manifest) -> bool {
    let is_news = tag.silenced_by.is_none() && !["same_as_baseline", "periodic_pattern"].contains(&tag.change.as_str());
    let may_open = |spec: &sigtag_tagger::manifest::spec::Tag| {
        spec.opens_incident || spec.when.iter().any(|condition| condition.opens_incident == Some(true))
    };
    is_news && names::definition(&tag.id, manifest).is_none_or(|(_, spec)| may_open(spec))
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    names.into_iter().filter(|name| !name.is_empty() && seen.insert(*name)).cloned().collect()
}

fn entities(report: &Report, evidence: &[&SignalTag]) -> Entities {
    let leads = report.drill_downs.iter().filter_map(|own| Some(&own.findings.first()?.subject));
    let is_digest = |name: &String| name.len() >= 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let named = leads.filter(|name| is_digest(name)).chain(evidence.iter().flat_map(|tag| &tag.subjects));
    let (digests, subjects) = distinct(named).into_iter().partition(is_digest);
    let measured = evidence.iter().filter(|tag| tag.source == Source::Metrics.as_str());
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

fn naming(id: &str, name: Option<&String>) -> Option<Criterion> {
    Some(Criterion { id: id.into(), names: vec![name?.clone()], ..Criterion::default() })
}

impl Material<'_> {
    fn report(&self) -> &Report {
        &self.fixture.played.report
    }

    fn primary(&self) -> &str {
        let class = self.corrections.class.as_ref().or(self.fixture.original_class.as_ref());
        class.filter(|_| !self.is_false_alarm).map_or(NO_CLASS, String::as_str)
    }

    /// The primary class as the engine gave it, unless a person has said that it was wrong.
    fn confirmed(&self) -> Option<&FaultClass> {
        classes(self.report()).into_iter().next().filter(|class| class.class == self.primary())
    }

    fn sources(&self) -> Vec<String> {
        let inventory = json!(self.report().evidence_inventory);
        let is_whole = |source: &&Source| inventory["data_sources"][source.as_str()] == SourceState::Available.as_str();
        Source::ALL.iter().filter(is_whole).map(Source::to_string).collect()
    }

    fn expect(&self, case: &mut Case, manifest: &Manifest) {
        let (report, primary) = (self.report(), self.primary());
        case.expected_fault_class.primary = Some(primary.into());
        case.must_collect = self.sources();
        if self.is_false_alarm {
            return;
        }
        // A tag that began before the window, and ended before its incident, is background.
        let scored = window_tags(report, &self.fixture.played.reports, self.start);
        let counts =
            |id: &String| scored.iter().any(|own| own.id == *id) || self.fixture.lost.iter().any(|own| own.id == *id);
        let tags = self.fixture.original_tags.iter().filter(|tag| counts(&tag.id));
        case.expected_signal_tags.must_include =
            tags.map(|tag| ExpectedTag { tag: tag.id.clone(), ..Default::default() }).collect();
        if primary == NO_CLASS {
            return;
        }
        case.expected_skill_reads
            .extend(manifest.classes.contains_key(primary).then(|| names::page(primary, manifest)));
        let others = classes(report).into_iter().map(|class| class.class.clone()).filter(|name| name != primary);
        let matched = self.confirmed().into_iter().flat_map(|class| &class.matched_tags);
        let is_original = |id: &&String| self.fixture.original_tags.iter().any(|tag| tag.id == **id);
        case.expected_fault_class = ExpectedClass {
            primary: Some(primary.into()),
            acceptable_secondary: Some(others.collect()),
            matched_tags: matched.filter(is_original).cloned().collect(),
            ..ExpectedClass::default()
        };
        // What speaks against the class, and was not there, must stay away.
        let against = manifest.classes.get(primary).into_iter().flat_map(|class| &class.against);
        case.expected_signal_tags.must_not_include =
            against.filter(|id| !is_original(id) && scored.iter().all(|tag| tag.id != **id)).cloned().collect();
    }

    fn judge(&self, case: &mut Case, manifest: &Manifest) {
        let (report, primary) = (self.report(), self.primary());
        let matched = self.confirmed().into_iter().flat_map(|class| &class.matched_tags);
        let mut evidence: Vec<_> = matched.filter_map(|id| tags_inside(report).find(|tag| tag.id == *id)).collect();
        let is_confirmed = !evidence.is_empty();
        if !is_confirmed {
            evidence.extend(tags_inside(report).filter(|tag| raises_alarm(tag, manifest)));
        }
        case.rubric_entities = entities(report, &evidence);
        if self.is_false_alarm {
            case.rubric_entities.alarm_tags = distinct(evidence.iter().map(|tag| &tag.id));
        }

        let (critical, major) = (&mut case.rubric.critical, &mut case.rubric.major);
        let id = if primary == NO_CLASS { "find_no_fault".into() } else { format!("identify_{primary}") };
        critical.push(about_class(id, primary));
        let corrections = &self.corrections.corrections;
        critical.extend(citing("cite_what_was_missed", distinct(corrections.iter().flat_map(|own| &own.missed))));
        if is_confirmed {
            let only = |tag: &&SignalTag| (tag.instances.len() == 1).then(|| tag.instances[0].clone());
            critical.extend(naming("name_the_instance", evidence.first().and_then(only).as_ref()));
            major.extend(naming("name_the_statement", case.rubric_entities.digests.first()));
            major.extend(citing(
                "cite_the_main_evidence",
                distinct(evidence.iter().take(2).map(|tag| &tag.evidence_ref)),
            ));
        }

        let agents = self.conclusion.as_ref().and_then(crate::score::primary_class);
        let rivals = agents.into_iter().chain(classes(report).into_iter().map(|class| &class.class));
        let mut rivals = distinct(rivals.chain(&self.fixture.original_class).filter(|name| *name != primary));
        rivals.retain(|name| manifest.classes.contains_key(name));
        if rivals.is_empty() && ![names::UNKNOWN_CLASS, NO_CLASS].contains(&primary) {
            rivals.push(names::UNKNOWN_CLASS.into());
        }
        case.negative_assertions =
            rivals.iter().map(|name| about_class(format!("{name}_as_primary_root_cause"), name)).collect();
        if rivals.is_empty() && primary == NO_CLASS {
            case.negative_assertions.push(Criterion { id: "claims_a_fault".into(), ..Criterion::default() });
        }
        case.must_not_claim = distinct(corrections.iter().flat_map(|own| &own.wrong_claim));
    }

    fn case(&self, manifest: &Manifest) -> Case {
        let (recording, report) = (&self.fixture.recording, self.report());
        let mut nodes = std::collections::BTreeMap::<_, usize>::new();
        recording.nodes.iter().for_each(|node| *nodes.entry(node.component).or_default() += 1);
        let environment = json!({
            "cluster": recording.cluster, "cluster_type": recording.cluster_type.as_deref().unwrap_or("unknown"),
            "nodes": nodes, "timezone": recording.timezone, "step_seconds": recording.step_seconds,
            "manifest": recording.manifest,
        });
        let severity = recording.original.incidents.last().map(|incident| incident.severity.as_str());
        let reads_text =
            tags_inside(report).any(|tag| [Source::Logs, Source::Events].iter().any(|own| own.as_str() == tag.source));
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
                Some("critical") => Tier::P0,
                Some("major") => Tier::P1,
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
            time_window: Some(Window {
                start: Time(self.start.min(recording.end - recording.step())),
                end: Time(recording.end),
            }),
            input: Input { fixture: Some(FIXTURE.into()), ..Input::default() },
            ground_truth: GroundTruth { root_cause: self.corrections.root_cause.clone(), why_not: None },
            ..Case::default()
        };
        self.expect(&mut case, manifest);
        self.judge(&mut case, manifest);
        case
    }

    fn trace(&self) -> Option<serde_json::Value> {
        let Corrections { root_cause, class, corrections } = &self.corrections;
        let has_any = self.conclusion.is_some() || !corrections.is_empty() || root_cause.is_some() || class.is_some();
        let agent = self.conclusion.as_ref().map(|own| {
            json!({
                "class": crate::score::primary_class(own), "root_cause": own.root_cause,
                "skills": own.selected_diagnosis_skills, "evidence": crate::score::citations(own).collect::<Vec<_>>(),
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
    pub fn of(material: &Material, manifest: &Manifest) -> Result<Self> {
        let (case, fixture) = (material.case(manifest), material.fixture);
        let cluster = &fixture.recording.cluster;
        if let Some(other) = material.conclusion.as_ref().and_then(|own| own.cluster.as_ref()) {
            ensure!(other == cluster, "the conclusion is about the cluster {other:?}: give the one about {cluster:?}");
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
            (EXPECTED, crate::render::templates().render_str(include_str!("expected.md"), context)?.into_bytes()),
            (FIXTURE, fixture.bytes.clone()),
        ];
        files.extend(material.trace().map(|trace| (TRACE, format!("{trace:#}\n").into_bytes())));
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
