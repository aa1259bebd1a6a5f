//! A span of one cluster's life, with the history before it, that any manifest can judge again.
//!
//! A recording holds signals' values and redacted records, and nothing of what the detector made of them. It is
//! gzipped JSON. Cases keep theirs for years, so a field may be added with a default, and none may change its meaning
//! without a new [`VERSION`] and a reader for the old one.

mod fixture;
mod gaps;
mod playback;
mod stored;
mod verdicts;

use std::io::{Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_baselines::{Calendar, Recorded};
use sigtag_proto::Millis;
use sigtag_proto::journal::Silence;
use sigtag_proto::report::Report;
use sigtag_proto::vocabulary::Component;

pub use self::fixture::{Fixture, Played};
pub use self::gaps::Unjudged;
pub use self::stored::collect;
pub use self::verdicts::{IncidentVerdict, TagVerdict, Verdicts};
use crate::cluster::sources::Health;
use crate::cluster::{Cluster, View};
use crate::engine::Engine;
use crate::manifest::Manifest;
use crate::manifest::spec::{self, Fact};
use crate::records::{self};
use crate::settings::Setup;
use crate::settings::{ClusterSettings, Profile, Settings};
use crate::time::step_end;
use crate::time::{LONGEST_WINDOW, RETENTION};

const VERSION: u64 = 1;
/// History is summarised by the quarter of an hour, and a recording begins where a summary ends.
const SLOT: Millis = 15 * 60_000;
const MAX_JSON_BYTES: u64 = 1 << 30;
/// Enough for the retention at steps of a second.
const MAX_STEPS: Millis = 4_000_000;
const LATEST: Millis = 1 << 48;

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("it has format version {0}, and this sigtag reads up to {VERSION}: use a newer sigtag")]
    Newer(u64),
    #[error("it is damaged, or is no recording ({0}): restore it, or draft the case again")]
    Damaged(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recording {
    version: u64,
    pub cluster: String,
    pub cluster_type: Option<String>,
    /// The hash of the manifest that the cluster ran under.
    pub manifest: String,
    pub step_seconds: i64,
    pub timezone: String,
    /// The steps after `start` and up to `end` are played.
    pub start: Millis,
    pub end: Millis,
    /// The cluster's own node groups, thresholds and zone.
    settings: Vec<ClusterSettings>,
    pub nodes: Vec<Node>,
    pub(crate) silences: Vec<Silence>,
    pub(crate) sources: Health,
    /// What the engine said at the time. Playing does not read it.
    pub original: Verdicts,
    pub(crate) records: records::Recorded,
    /// The log patterns that were looked for.
    patterns: std::collections::BTreeMap<String, String>,
    signals: Vec<Signal>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Node {
    pub instance: Arc<str>,
    pub component: Component,
    pub(crate) is_measured: bool,
    pub(crate) logged_until: Option<Millis>,
    pub(crate) in_conflict_at: Option<Millis>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Signal {
    name: String,
    /// What gave the values. It finds a signal that has been renamed.
    definition: String,
    subjects: Vec<Recorded>,
}

fn definition(spec: &spec::Signal) -> String {
    let expr = spec.expr.as_ref().map(|expr| expr.split_whitespace().collect::<String>());
    let measure = spec.records.as_ref().and_then(|measure| serde_json::to_string(measure).ok());
    format!("{} by {}", expr.or(measure).unwrap_or_else(|| "every metric".into()), spec.by)
}

/// What decides which lines a pattern takes, and what it reads from them.
fn pattern_definition(pattern: &spec::Pattern) -> String {
    let spec::Pattern { contains, also, component, level, value, subject, event, ignore } = pattern;
    serde_json::json!([contains, also, component, level, value, subject, event, ignore]).to_string()
}

impl View<'_> {
    fn recording(&self, start: Millis, end: Millis) -> Option<Recording> {
        let (cluster, step, calendar) = (self.cluster, self.step(), &self.setup.profile.calendar);
        let now = step_end(cluster.now?, step);
        let end = step_end(end.clamp(1, now), step);
        let aligned = |at: Millis| at.div_euclid(SLOT) * SLOT / step * step;
        let start = aligned(start.clamp(end - RETENTION, end - 1));
        let signals = cluster.signals.iter().map(|state| Signal {
            name: state.name.to_string(),
            definition: definition(&self.definition(state).spec),
            subjects: state.watch.recorded(calendar, start / 1000, end / 1000),
        });
        let signals: Vec<Signal> = signals.collect();

        let closed = || cluster.tags.since(start).filter_map(|tag| Some((tag, tag.ended_at?)));
        let silent = closed().filter(|(tag, _)| tag.signal == Fact::SourceSilent.as_str());
        let mut gaps: Vec<_> = silent.map(|(tag, ended_at)| (tag.source, tag.started_at, ended_at)).collect();
        gaps.sort_unstable();
        let sources = cluster.sources.recorded(&gaps, start, end);
        // A silence that has ended is known only by the tags that it covered.
        let ended = closed().filter_map(|(tag, end)| {
            let id = tag.silenced_by.as_ref().filter(|id| !self.setup.manifest.tags.contains_key(*id))?;
            let (id, tags) = (format!("{id}/{}/{end}", tag.id), vec![tag.id.clone()]);
            Some(Silence { id, start: tag.started_at, end, tags, instances: Vec::new(), comment: String::new() })
        });
        let running = cluster.silences.values().map(|own| Silence { comment: String::new(), ..own.clone() });

        let subjects = signals.iter().flat_map(|signal| &signal.subjects);
        let first = subjects.filter_map(|own| Some(own.start(calendar)? * 1000)).chain(sources.first_seen()).min();
        let entries = self.setup.settings.clusters.iter();
        let own_entries = entries.filter(|entry| wildmatch::WildMatch::new(&entry.id).matches(&cluster.id));
        let node = |(instance, node): (&Arc<str>, &crate::nodes::Node)| Node {
            instance: instance.clone(),
            component: node.component,
            is_measured: node.measured_at.is_some(),
            logged_until: node.logged_at,
            in_conflict_at: cluster.nodes.conflicts.get(instance).copied(),
        };
        let patterns = self.setup.manifest.patterns.iter();
        Some(Recording {
            version: VERSION,
            cluster: cluster.id.clone(),
            cluster_type: self.setup.profile.cluster_type.clone().or(cluster.declared_type.clone()),
            manifest: self.setup.manifest.hash().into(),
            step_seconds: step / 1000,
            timezone: calendar.zone().iana_name().unwrap_or("UTC").into(),
            start: start.max(aligned(first.filter(|first| *first < end)?)),
            end,
            settings: own_entries.map(|own| ClusterSettings { id: "*".into(), tenant: None, ..own.clone() }).collect(),
            nodes: cluster.nodes.iter().map(node).collect(),
            silences: running.chain(ended).collect(),
            sources,
            original: self.verdicts(start, end),
            records: cluster.records.recorded(now, start - LONGEST_WINDOW, end),
            patterns: patterns.map(|(name, pattern)| (name.clone(), pattern_definition(pattern))).collect(),
            signals,
        })
    }
}

impl Engine {
    /// All that memory holds of the cluster from `start` to `end`. `None` if it had sent nothing by then.
    pub fn recording(&self, cluster: &str, start: Millis, end: Millis) -> Option<Recording> {
        self.view(cluster)?.recording(start, end)
    }
}

impl Recording {
    pub fn encode(&self) -> Vec<u8> {
        self.encode_at(flate2::Compression::fast())
    }

    fn encode_at(&self, level: flate2::Compression) -> Vec<u8> {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), level);
        let json = serde_json::to_vec(self).expect("a recording has only text keys");
        gzip.write_all(&json).and_then(|()| gzip.finish()).expect("memory takes any write")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, RecordingError> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let damaged = |cause: &dyn ToString| RecordingError::Damaged(cause.to_string());
        let mut json = Vec::new();
        flate2::read::GzDecoder::new(bytes).take(MAX_JSON_BYTES).read_to_end(&mut json).map_err(|own| damaged(&own))?;
        let Head { version } = serde_json::from_slice(&json).map_err(|error| damaged(&error))?;
        if version > VERSION {
            return Err(RecordingError::Newer(version));
        }
        let recording: Self = serde_json::from_slice(&json).map_err(|error| damaged(&error))?;
        let Self { start, end, step_seconds, .. } = recording;
        let is_playable = (1..=86_400).contains(&step_seconds)
            && (0..end).contains(&start)
            && end < LATEST
            && (end - start) / recording.step() <= MAX_STEPS;
        if is_playable { Ok(recording) } else { Err(damaged(&"its span or its step is impossible")) }
    }

    pub fn step(&self) -> Millis {
        self.step_seconds * 1000
    }

    fn calendar(&self) -> Calendar {
        Calendar::new(self.step_seconds, jiff::tz::TimeZone::get(&self.timezone).unwrap_or(jiff::tz::TimeZone::UTC))
    }

    /// The last step for which a quarter-hour mean stands in, if one does.
    pub fn summarised_until(&self) -> Option<Millis> {
        let (calendar, subjects) = (self.calendar(), self.signals.iter().flat_map(|signal| &signal.subjects));
        let until = subjects.filter_map(|own| own.summarised_until(&calendar, self.end / 1000)).max()? * 1000;
        (until > self.start && self.step() < SLOT).then_some(until)
    }

    /// Each signal's values under its name in `manifest`: those of the same definition, or else of the same name.
    pub(crate) fn subjects_under<'a>(&'a self, manifest: &'a Manifest) -> Vec<(&'a str, &'a [Recorded])> {
        if manifest.is_generic() {
            return self.signals.iter().map(|own| (own.name.as_str(), &own.subjects[..])).collect();
        }
        let of = |signal: &'a crate::manifest::Signal| {
            let wanted = definition(&signal.spec);
            let rank = |own: &&Signal| (own.definition == wanted, own.name == signal.name);
            let best = self.signals.iter().max_by_key(rank).filter(|own| rank(own) != (false, false))?;
            Some((signal.name.as_str(), &best.subjects[..]))
        };
        manifest.signals.iter().filter_map(of).collect()
    }

    /// An engine that has lived through the recording. `settings` add to the cluster's own.
    pub fn play(&self, manifest: Arc<Manifest>, settings: &Settings, publish: &mut dyn FnMut(Report)) -> Engine {
        let settings = Settings {
            step_seconds: self.step_seconds,
            timezone: self.timezone.clone(),
            clusters: self.settings.iter().chain(&settings.clusters).cloned().collect(),
            repeat_reports: false,
            ..settings.clone()
        };
        let profile = Profile::new(&self.cluster, &manifest, &settings);
        let mut cluster = Cluster::new(&self.cluster, &manifest);
        cluster.play(Setup { manifest: &manifest, settings: &settings, profile: &profile }, self, publish);
        let mut engine = Engine::new(manifest, settings);
        engine.clusters.insert(self.cluster.clone(), (profile, cluster));
        engine
    }
}
