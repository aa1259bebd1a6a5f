//! Cuts a recording down to what a case needs, and checks that it still gives what the engine said at the time.

use std::collections::BTreeSet;
use std::sync::Arc;

use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::Component;

use super::{Recording, TagVerdict, Verdicts};
use crate::engine::Engine;
use crate::manifest::Manifest;
use crate::settings::Settings;

const HOUR: Millis = 3_600_000;
/// For ten nodes or fewer.
const BUDGET_BYTES: usize = 1_950_000;
/// A slot takes at least this much, so an attempt with too many is not even encoded.
const BYTES_PER_SLOT: usize = 4;
/// A tag that began this few steps before the end may have opened only after it.
const OPENING_STEPS: Millis = 5;
const MENDING_ROUNDS: usize = 2;

/// How much of a signal's history stays.
#[derive(Clone, Copy)]
struct Detail {
    is_thin: bool,
    digits: i32,
}

const EXACT: Detail = Detail { is_thin: false, digits: 6 };
const WHOLE: Detail = Detail { is_thin: false, digits: 3 };
const THIN: Detail = Detail { is_thin: true, digits: 3 };
const ROUGH: Detail = Detail { is_thin: true, digits: 2 };

/// The detail of the signals that had a tag, that of the others, and how many records of a kind stay.
type Cut = (Detail, Detail, usize);
const CUTS: [Cut; 6] = [
    (EXACT, EXACT, usize::MAX),
    (WHOLE, WHOLE, usize::MAX),
    (WHOLE, THIN, usize::MAX),
    (THIN, ROUGH, usize::MAX),
    (THIN, ROUGH, 1_000),
    (ROUGH, ROUGH, 200),
];

/// What an engine made of a recording.
pub struct Played {
    pub engine: Engine,
    /// The report on the window's incident, or on the window if it has none.
    pub report: Report,
    /// Every report from the window's start on.
    pub reports: Vec<Report>,
}

pub struct Fixture {
    pub recording: Recording,
    pub bytes: Vec<u8>,
    pub is_within_budget: bool,
    /// The tags in the window, as they were at the time.
    pub original_tags: Vec<TagVerdict>,
    pub original_class: Option<String>,
    /// Original tags that the fixture does not give, and tags that only it gives.
    pub lost: Vec<TagVerdict>,
    pub gained: Vec<TagVerdict>,
    pub played: Played,
}

fn confidence(report: &Report) -> Option<usize> {
    let primary = report.fault_classification.as_ref()?.primary.as_ref().filter(|own| own.class != "unknown")?;
    ["low", "medium", "high"].iter().position(|word| *word == primary.confidence)
}

impl Played {
    pub fn class(&self) -> Option<&str> {
        Some(&self.report.fault_classification.as_ref()?.primary.as_ref()?.class)
    }
}

impl Verdicts {
    /// The latest episode of each tag in the window. Rates lag their cause, as in a report.
    fn tags_from(&self, start: Millis, step: Millis) -> Vec<TagVerdict> {
        let mut seen = BTreeSet::new();
        let inside = self.tags.iter().rev().filter(|tag| tag.last_seen >= start - 2 * step && seen.insert(&tag.id));
        let mut tags: Vec<_> = inside.cloned().collect();
        tags.reverse();
        tags
    }
}

impl Recording {
    /// The steps that a fixture needs before its window: a series without history is judged by its last three hours.
    pub const LEAD: Millis = 3 * HOUR;

    /// Plays the recording, and gives the verdict on its part from `start` on.
    pub fn judge(&self, manifest: Arc<Manifest>, settings: &Settings, start: Millis) -> Played {
        let (mut reports, from) = (Vec::new(), rfc3339(start));
        let engine = self.play(manifest, settings, &mut |report| reports.extend((report.at >= from).then_some(report)));
        let present = engine.report(&self.cluster).filter(|report| report.incident.is_some());
        let closed = || {
            let last = reports.iter().rfind(|report| report.incident.is_some())?;
            let id = |report: &Report| report.incident.as_ref().map(|incident| incident.id.clone());
            // Evidence fades as a fault ends, so a closed incident has its class from when it was surest.
            let surest = reports.iter().filter(|report| id(report) == id(last)).max_by_key(|own| confidence(own))?;
            Some(Report { fault_classification: surest.fault_classification.clone(), ..last.clone() })
        };
        let report = present.or_else(closed).or_else(|| engine.window_report(&self.cluster, start, self.end));
        Played { report: report.expect("the engine has played this cluster"), engine, reports }
    }

    fn cut(&self, (tagged, others, records): Cut, exact: &BTreeSet<String>, start: Millis) -> Self {
        let (calendar, mut cut) = (self.calendar(), self.clone());
        cut.records.forget_through(start - HOUR - HOUR / 4);
        cut.records.sample(records.min(usize::MAX / 4));
        for signal in &mut cut.signals {
            let has_tag = self.original.tags.iter().any(|tag| tag.signal == signal.name);
            let detail = if has_tag { tagged } else { others };
            let Detail { is_thin, digits } = if exact.contains(&signal.name) { EXACT } else { detail };
            for subject in &mut signal.subjects {
                if is_thin {
                    subject.thin(&calendar, self.start / 1000, self.end / 1000);
                }
                subject.round(digits);
            }
        }
        cut
    }

    fn slot_count(&self) -> usize {
        self.signals.iter().flat_map(|signal| &signal.subjects).map(|subject| subject.slot_count()).sum()
    }

    /// Without the exporters of their hosts.
    pub fn node_count(&self) -> usize {
        let servers = self.nodes.iter().filter(|node| Component::SERVERS.contains(&node.component)).count();
        if servers == 0 { self.nodes.len() } else { servers }
    }

    fn budget(&self) -> usize {
        BUDGET_BYTES * self.node_count().max(10) / 10
    }

    fn checked(self, bytes: Vec<u8>, manifest: &Arc<Manifest>, settings: &Settings, start: Millis) -> Fixture {
        let (played, step) = (self.judge(manifest.clone(), settings, start), self.step());
        let replayed = played.engine.verdicts(&self.cluster, start - 2 * step, self.end).tags_from(start, step);
        let lacks = |tags: &[TagVerdict], tag: &TagVerdict| tags.iter().all(|own| own.id != tag.id);
        let mut original_tags = self.original.tags_from(start, step);
        original_tags.retain(|tag| tag.started_at <= self.end - OPENING_STEPS * step || !lacks(&replayed, tag));
        let incident = self.original.incidents.last().filter(|own| own.ended_at.is_none_or(|at| at >= start));
        Fixture {
            is_within_budget: bytes.len() <= self.budget(),
            original_class: incident.and_then(|incident| incident.class.clone()),
            lost: original_tags.iter().filter(|tag| lacks(&replayed, tag)).cloned().collect(),
            gained: replayed.iter().filter(|tag| lacks(&original_tags, tag)).cloned().collect(),
            recording: self,
            bytes,
            original_tags,
            played,
        }
    }

    /// Takes the recording as it is for the fixture of the window from `start` on.
    pub fn into_fixture(self, manifest: &Arc<Manifest>, settings: &Settings, start: Millis) -> Fixture {
        let bytes = self.encode_at(flate2::Compression::default());
        self.checked(bytes, manifest, settings, start)
    }

    /// The fullest fixture within the budget for the window from `start` on. A signal whose tags it gets wrong has
    /// its whole history put back, while that fits and helps.
    pub fn fixture(&self, manifest: &Arc<Manifest>, settings: &Settings, start: Millis) -> Fixture {
        let attempt = |cut: Cut, exact: &BTreeSet<String>| {
            let recording =
                Some(self.cut(cut, exact, start)).filter(|own| own.slot_count() * BYTES_PER_SLOT < self.budget())?;
            let bytes = recording.encode_at(flate2::Compression::default());
            (bytes.len() <= self.budget()).then(|| recording.checked(bytes, manifest, settings, start))
        };
        let mut exact = BTreeSet::new();
        let Some((position, mut best)) = (0..CUTS.len()).find_map(|own| Some((own, attempt(CUTS[own], &exact)?)))
        else {
            return self.cut(CUTS[CUTS.len() - 1], &exact, start).into_fixture(manifest, settings, start);
        };
        for _ in 0..MENDING_ROUNDS {
            let known = exact.len();
            for tag in best.lost.iter().chain(&best.gained) {
                let conditions = manifest.tags.get(&tag.id).into_iter().flat_map(|spec| &spec.when);
                exact.extend(conditions.map(|condition| condition.signal.clone()).chain([tag.signal.clone()]));
            }
            let mended = (exact.len() > known && position > 0)
                .then(|| CUTS[position..].iter().find_map(|cut| attempt(*cut, &exact)));
            match mended.flatten() {
                Some(mended) if mended.lost.len() + mended.gained.len() < best.lost.len() + best.gained.len() => {
                    best = mended
                }
                _ => break,
            }
        }
        best
    }
}
