//! Cuts a recording down to what a case needs, and checks that it still gives what the engine said at the time.

use std::collections::BTreeSet;
use std::sync::Arc;

use sigtag_proto::{ClassId, HOUR, LONGEST_WINDOW, Millis, Report, SLOT, SignalId, Timestamp, Window, incident_lead};

use super::{Recording, TagVerdict, Verdicts};
use crate::lookup::Archived;
use crate::manifest::Manifest;
use crate::report;
use crate::settings::Settings;
use crate::snapshot::Snapshot;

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

/// How much of a recording stays.
#[derive(Clone, Copy)]
struct Cut {
    /// For the signals that had a tag.
    tagged: Detail,
    others: Detail,
    records_per_kind: usize,
}

/// From the fullest to the smallest.
const CUTS: [Cut; 6] = [
    Cut { tagged: EXACT, others: EXACT, records_per_kind: usize::MAX },
    Cut { tagged: WHOLE, others: WHOLE, records_per_kind: usize::MAX },
    Cut { tagged: WHOLE, others: THIN, records_per_kind: usize::MAX },
    Cut { tagged: THIN, others: ROUGH, records_per_kind: usize::MAX },
    Cut { tagged: THIN, others: ROUGH, records_per_kind: 1_000 },
    Cut { tagged: ROUGH, others: ROUGH, records_per_kind: 200 },
];

/// What an engine made of a recording.
pub struct Played {
    pub cluster: Snapshot,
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
    pub original_class: Option<ClassId>,
    /// Original tags that the fixture does not give, and tags that only it gives.
    pub lost: Vec<TagVerdict>,
    pub gained: Vec<TagVerdict>,
    pub played: Played,
}

impl Played {
    pub fn class(&self) -> Option<&ClassId> {
        self.report.primary().map(|primary| &primary.class)
    }
}

impl Fixture {
    fn wrong_tags(&self) -> impl Iterator<Item = &TagVerdict> {
        self.lost.iter().chain(&self.gained)
    }
}

/// The last report on the last incident, with the classes of the report that tells that incident best.
fn closing_report(reports: &[Report]) -> Option<Report> {
    let id = |report: &Report| report.incident.as_ref().map(|incident| incident.id.clone());
    let last = reports.iter().rfind(|report| report.incident.is_some())?;
    let best = Report::best(reports.iter().filter(|report| id(report) == id(last)))?;
    Some(Report { fault_classification: best.fault_classification.clone(), ..last.clone() })
}

impl Recording {
    /// The steps that a fixture needs before its window: a series without history is judged by its last three hours.
    pub const LEAD: Millis = 3 * HOUR;

    /// Plays the recording, and gives the verdict on its part from `start` on.
    pub fn judge(&self, manifest: Arc<Manifest>, settings: &Settings, start: Timestamp) -> Played {
        let mut reports = Vec::new();
        let cluster = self.play(manifest, settings, &mut |report| {
            if report.at >= start {
                reports.push(report);
            }
        });
        let report = report::present(&cluster)
            .filter(|report| report.incident.is_some())
            .or_else(|| closing_report(&reports))
            .unwrap_or_else(|| report::on_window(&cluster, Window::new(start, self.end), &Archived::default()));
        Played { cluster, report, reports }
    }

    /// The signals in `exact` keep their whole history, whatever the cut.
    fn cut(&self, cut: Cut, exact: &BTreeSet<SignalId>, manifest: &Manifest, start: Timestamp) -> Self {
        let (calendar, mut smaller) = (self.calendar(), self.clone());
        smaller.records.thin(start - LONGEST_WINDOW - SLOT, cut.records_per_kind, manifest);
        for signal in &mut smaller.signals {
            let detail = match self.original.tags.iter().any(|tag| tag.signal == signal.name) {
                _ if exact.contains(&signal.name) => EXACT,
                true => cut.tagged,
                false => cut.others,
            };
            for series in &mut signal.subjects {
                if detail.is_thin {
                    series.thin(&calendar, Window::new(self.start, self.end));
                }
                series.round(detail.digits);
            }
        }
        smaller
    }

    /// Without the exporters of their hosts.
    pub fn node_count(&self, manifest: &Manifest) -> usize {
        let servers = self.nodes.iter().filter(|node| manifest.components.is_server(node.component)).count();
        if servers == 0 { self.nodes.len() } else { servers }
    }

    fn budget(&self, manifest: &Manifest) -> usize {
        BUDGET_BYTES * self.node_count(manifest).max(10) / 10
    }

    /// Plays it, and compares its tags from `start` on with the original ones. `bytes` is its encoding.
    fn checked(self, bytes: Vec<u8>, manifest: &Arc<Manifest>, settings: &Settings, start: Timestamp) -> Fixture {
        let (played, inside_from) = (self.judge(manifest.clone(), settings, start), start - incident_lead(self.step()));
        let replayed = Verdicts::of(&played.cluster, Window::new(inside_from, self.end)).latest_tags(inside_from);
        let lacks = |tags: &[TagVerdict], wanted: &TagVerdict| tags.iter().all(|tag| tag.id != wanted.id);
        let mut original_tags = self.original.latest_tags(inside_from);
        let surely_open_by = (self.end - OPENING_STEPS * self.step()).millis();
        original_tags.retain(|tag| tag.started_at <= surely_open_by || !lacks(&replayed, tag));
        let incident =
            self.original.incidents.last().filter(|last| last.ended_at.is_none_or(|at| at >= start.millis()));
        Fixture {
            is_within_budget: bytes.len() <= self.budget(manifest),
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
    pub fn into_fixture(self, manifest: &Arc<Manifest>, settings: &Settings, start: Timestamp) -> Fixture {
        let bytes = self.encode_at(flate2::Compression::default());
        self.checked(bytes, manifest, settings, start)
    }

    /// The fullest fixture within the budget for the window from `start` on. A signal whose tags it gets wrong has
    /// its whole history put back, while that fits and helps.
    pub fn fixture(&self, manifest: &Arc<Manifest>, settings: &Settings, start: Timestamp) -> Fixture {
        let budget = self.budget(manifest);
        let attempt = |cut: Cut, exact: &BTreeSet<SignalId>| {
            let smaller = self.cut(cut, exact, manifest, start);
            if smaller.all_series().map(|series| series.slot_count()).sum::<usize>() * BYTES_PER_SLOT >= budget {
                return None;
            }
            let bytes = smaller.encode_at(flate2::Compression::default());
            (bytes.len() <= budget).then(|| smaller.checked(bytes, manifest, settings, start))
        };
        let mut exact = BTreeSet::new();
        let fitting = CUTS.iter().enumerate().find_map(|(position, cut)| Some((position, attempt(*cut, &exact)?)));
        let Some((position, mut best)) = fitting else {
            return self.cut(CUTS[CUTS.len() - 1], &exact, manifest, start).into_fixture(manifest, settings, start);
        };
        for _ in 0..MENDING_ROUNDS {
            let known = exact.len();
            for tag in best.wrong_tags() {
                let conditions = manifest.tags.get(&tag.id).into_iter().flat_map(|spec| &spec.when);
                exact.extend(conditions.map(|condition| condition.signal.clone()).chain([tag.signal.clone()]));
            }
            // The first cut has every history whole already.
            if exact.len() == known || position == 0 {
                break;
            }
            match CUTS[position..].iter().find_map(|cut| attempt(*cut, &exact)) {
                Some(mended) if mended.wrong_tags().count() < best.wrong_tags().count() => best = mended,
                _ => break,
            }
        }
        best
    }
}
